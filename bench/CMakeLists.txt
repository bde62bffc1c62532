add_executable(bench_decode decode.c)
target_link_libraries(bench_decode PRIVATE latchpipe)

add_executable(bench_match match.c)
target_link_libraries(bench_match PRIVATE latchpipe)
