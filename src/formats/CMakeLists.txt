stepscope_module(formats stepscope_wire stepscope_model dep::jansson dep::sqlite)
stepscope_layers(. hlo xspace chrome nsight legacy export table)
