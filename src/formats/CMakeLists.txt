stepscope_module(formats stepscope_wire stepscope_model dep::jansson)
