# Makes the static library stepscope_<name> from the folder's C files. The other arguments are
# what it may use.
function(stepscope_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(stepscope_${name} STATIC ${sources})
  target_link_libraries(stepscope_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY STEPSCOPE_MODULES stepscope_${name})
endfunction()
