file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(stepscope_cupti MODULE ${sources})
target_link_libraries(stepscope_cupti PRIVATE stepscope_ring Threads::Threads ${CMAKE_DL_LIBS})
# Never unloaded: CUPTI keeps its callbacks.
target_link_options(stepscope_cupti PRIVATE -Wl,-z,nodelete)
