add_executable(bench_decode decode.c)
target_link_libraries(bench_decode PRIVATE latchpipe)

add_executable(bench_match match.c)
target_link_libraries(bench_match PRIVATE latchpipe)

add_executable(bench_similar similar.c)
target_link_libraries(bench_similar PRIVATE pictures)

add_executable(bench_read read.c)
target_link_libraries(bench_read PRIVATE latchpipe)

add_executable(bench_refine refine.c)
target_link_libraries(bench_refine PRIVATE pictures)

add_library(workload STATIC workload.c)
target_link_libraries(workload PUBLIC pictures)
add_executable(bench_extract extract.c)
target_link_libraries(bench_extract PRIVATE workload)
add_executable(bench_track track.c)
target_link_libraries(bench_track PRIVATE workload)
if(LATCHPIPE_CUDA)
  target_compile_definitions(workload PRIVATE LATCHPIPE_CUDA)
  target_include_directories(workload SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  add_executable(bench_kernels kernels.cu)
  target_link_libraries(bench_kernels PRIVATE workload)
endif()

add_library(bench_call MODULE call.c)
target_link_libraries(bench_call PRIVATE latchpipe::latchpipe)
set_target_properties(bench_call PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
