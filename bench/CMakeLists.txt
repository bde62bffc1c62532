add_executable(bench_decode decode.c)
target_link_libraries(bench_decode PRIVATE latchpipe)
