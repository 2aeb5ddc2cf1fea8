stepscope_module(query stepscope_render dep::sqlite m ${CMAKE_DL_LIBS})
