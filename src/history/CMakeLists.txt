stepscope_module(history stepscope_render stepscope_sampler stepscope_store stepscope_cloud dep::sqlite m
                 ${CMAKE_DL_LIBS})
