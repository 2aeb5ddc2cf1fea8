stepscope_module(cluster stepscope_base dep::jansson)
