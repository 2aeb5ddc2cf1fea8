stepscope_module(net stepscope_wire dep::nghttp2 dep::event Threads::Threads)
