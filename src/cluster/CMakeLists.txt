stepscope_module(cluster stepscope_store dep::jansson)
