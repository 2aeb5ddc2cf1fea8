file(GLOB sources CONFIGURE_DEPENDS mnist/*.c)
add_executable(mnist ${sources})
target_link_libraries(mnist PRIVATE stepscope dep::jansson dep::zlib m)
# Vectorises the sums, and flushes the tiny numbers that would slow Adam down.
target_compile_options(mnist PRIVATE -O3 -ffast-math)
target_link_options(mnist PRIVATE -ffast-math)
set_target_properties(mnist PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(mnist stepscope_program)
