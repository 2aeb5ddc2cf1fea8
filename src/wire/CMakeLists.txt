stepscope_module(wire stepscope_base dep::zlib dep::jansson)
