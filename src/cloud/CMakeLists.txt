stepscope_module(cloud stepscope_wire dep::curl dep::openssl Threads::Threads
                 ${CMAKE_DL_LIBS})
