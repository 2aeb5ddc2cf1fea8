file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(stepscope SHARED ${sources})
target_link_libraries(stepscope PRIVATE stepscope_ring Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(stepscope INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Never unloaded: threads that end later still run its destructor.
target_link_options(stepscope PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions)
if(NOT SKBUILD)
  set_target_properties(stepscope PROPERTIES SOVERSION 0)
endif()
