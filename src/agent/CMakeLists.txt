stepscope_module(agent stepscope_capture stepscope_ring stepscope_formats stepscope_model
                 stepscope_sampler stepscope_history dep::demangler)
stepscope_layers(core process sources capture job trigger journal api)
