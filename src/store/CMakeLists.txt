stepscope_module(store stepscope_base dep::zlib)
