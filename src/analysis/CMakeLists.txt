stepscope_module(analysis stepscope_model)
stepscope_layers(summary common verdict tools)
