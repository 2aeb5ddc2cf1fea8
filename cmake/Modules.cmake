# Makes the static library stepscope_<name> from the folder's C files. The other arguments are
# what it may use.
function(stepscope_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(stepscope_${name} STATIC ${sources})
  target_link_libraries(stepscope_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY STEPSCOPE_MODULES stepscope_${name})
endfunction()

# Declares the order of a folder's subfolders, lowest first: each may include only those before it.
# "." stands for the folder's own files, which come last unless it is listed. scripts/lint-includes
# reads the declaration and checks the includes.
function(stepscope_layers)
  foreach(layer ${ARGN})
    if(NOT IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${layer})
      message(FATAL_ERROR "The layer '${layer}' is not a folder in ${CMAKE_CURRENT_SOURCE_DIR}")
    endif()
  endforeach()
endfunction()
