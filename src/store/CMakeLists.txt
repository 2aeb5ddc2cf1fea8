stepscope_module(store stepscope_cloud dep::zlib)
