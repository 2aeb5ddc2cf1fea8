stepscope_module(formats stepscope_wire stepscope_model dep::jansson)
stepscope_layers(. hlo xspace chrome legacy export table)
