stepscope_module(analysis stepscope_model)
stepscope_layers(ledger summary common verdict tools)
