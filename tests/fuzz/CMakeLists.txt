# latchpipe_fuzzer(NAME SOURCES...) adds a libFuzzer target, and a short, seeded run of it as a test.
# It starts from the files in seeds/NAME, if that folder exists.
function(latchpipe_fuzzer name)
  if(NOT LATCHPIPE_FUZZ)
    add_library(fuzz_${name} OBJECT ${ARGN}) # compiled all the same, so that it is linted and cannot rot
    target_link_libraries(fuzz_${name} PRIVATE latchpipe)
    return()
  endif()
  add_executable(fuzz_${name} ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE latchpipe)
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set(corpus ${PROJECT_BINARY_DIR}/tests/corpus/${name})
  file(MAKE_DIRECTORY ${corpus})
  file(GLOB seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  latchpipe_command_test(fuzz_${name} fuzz_${name} -seed=1 -runs=200000 -max_total_time=10 ${corpus} ${seeds})
endfunction()

latchpipe_fuzzer(arrangement fuzz_arrangement.c)
latchpipe_fuzzer(files fuzz_files.c)
latchpipe_fuzzer(headers fuzz_headers.c)
latchpipe_fuzzer(pair_list fuzz_pair_list.c)
latchpipe_fuzzer(splitter fuzz_splitter.c)
