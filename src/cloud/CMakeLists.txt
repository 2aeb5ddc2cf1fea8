stepscope_module(cloud stepscope_wire dep::curl dep::openssl dep::expat dep::event Threads::Threads
                 ${CMAKE_DL_LIBS})
