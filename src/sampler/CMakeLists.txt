stepscope_module(sampler stepscope_model stepscope_ring Threads::Threads)
