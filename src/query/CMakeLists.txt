stepscope_module(query stepscope_render dep::sqlite)
