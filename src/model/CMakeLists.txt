stepscope_module(model stepscope_base Threads::Threads m)
