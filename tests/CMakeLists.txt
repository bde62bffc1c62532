pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(test_support STATIC support/support.c support/support_gpu.c)
target_link_libraries(test_support PUBLIC latchpipe PkgConfig::CMOCKA)

# Tests find the program on PATH, and the repository's files through LATCHPIPE_SOURCE.
set(test_environment
  "PATH=path_list_prepend:${PROJECT_BINARY_DIR}"
  "PYTHONPATH=path_list_append:${CMAKE_CURRENT_SOURCE_DIR}/support"
  "LATCHPIPE_SOURCE=set:${PROJECT_SOURCE_DIR}"
  "TSAN_OPTIONS=set:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp"
  "LATCHPIPE_TEST_DATA=set:${LATCHPIPE_TEST_DATA}"
)

# latchpipe_command_test(NAME COMMAND...) adds any command as a test. One that exits with 77 shows as skipped.
function(latchpipe_command_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT_MODIFICATION "${test_environment}")
endfunction()

# latchpipe_test(NAME SOURCES...) adds a cmocka program, with the helpers of support/support.h.
function(latchpipe_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  latchpipe_command_test(${name} test_${name})
endfunction()

# latchpipe_fuzzer(NAME SOURCES...) adds a libFuzzer target, and a short, seeded run of it as a test.
# It starts from the files in fuzz/seeds/NAME, if that folder exists.
function(latchpipe_fuzzer name)
  if(NOT LATCHPIPE_FUZZ)
    add_library(fuzz_${name} OBJECT ${ARGN}) # compiled all the same, so that it is linted and cannot rot
    target_link_libraries(fuzz_${name} PRIVATE latchpipe)
    return()
  endif()
  add_executable(fuzz_${name} ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE latchpipe)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus/${name})
  file(MAKE_DIRECTORY ${corpus})
  file(GLOB seeds ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds/${name})
  latchpipe_command_test(fuzz_${name} fuzz_${name} -seed=1 -runs=200000 -max_total_time=10 ${corpus} ${seeds})
endfunction()

latchpipe_test(command_line cli/command_line.c)
latchpipe_test(feature_file format/feature_file.c support/sample_frames.c)
latchpipe_test(keyframes job/keyframes.c)
latchpipe_test(misuse package/misuse.c)
latchpipe_test(pair_list matching/pair_list.c)
latchpipe_test(resume job/resume.c)
latchpipe_test(old_versions format/old_versions.c)
latchpipe_command_test(exports python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/exports.py)
latchpipe_fuzzer(files fuzz/fuzz_files.c)
latchpipe_fuzzer(pair_list fuzz/fuzz_pair_list.c)

latchpipe_test(matching matching/matching.c support/sample_frames.c)
latchpipe_command_test(matching_cuda test_matching cuda)
foreach(set baseline avx2)
  latchpipe_command_test(matching_${set} env LATCHPIPE_ISA=${set} $<TARGET_FILE:test_matching>)
endforeach()

add_executable(render_sample ${PROJECT_SOURCE_DIR}/data/render_sample.c)
target_link_libraries(render_sample PRIVATE m)

# Frames in, and the job.
add_library(test_footage STATIC support/footage.c)
target_link_libraries(test_footage PUBLIC test_support)
foreach(name decoding images input_faults nvdec real_inputs scheduler sessions video)
  latchpipe_test(${name} decode/${name}.c)
  target_link_libraries(test_${name} PRIVATE test_footage)
endforeach()
latchpipe_test(streaming job/streaming.c)
target_link_libraries(test_streaming PRIVATE test_footage)
latchpipe_test(golden features/golden.c)
target_sources(test_sessions PRIVATE support/mock_nvdec.c)
latchpipe_command_test(golden_cuda test_golden cuda)
latchpipe_fuzzer(headers fuzz/fuzz_headers.c)
latchpipe_fuzzer(splitter fuzz/fuzz_splitter.c)

# Datasets.
latchpipe_test(dataset batch/dataset.c)
latchpipe_test(batch batch/batch.c)
latchpipe_test(multi_gpu batch/multi_gpu.c support/mock_nvdec.c)
target_link_libraries(test_batch PRIVATE test_footage)
target_link_libraries(test_multi_gpu PRIVATE test_footage)
target_link_options(test_multi_gpu PRIVATE LINKER:--wrap=lp_count_gpus,--wrap=lp_cuda_backend_open,--wrap=writev,--wrap=read)

foreach(tool colmap pycolmap)
  latchpipe_command_test(reconstruction_${tool}
    python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/reconstruction.py ${tool} $<TARGET_FILE:render_sample>)
  set_tests_properties(reconstruction_${tool} PROPERTIES LABELS external)
endforeach()

# The extractor.
add_library(test_reference STATIC support/cases.c support/reference.c)
target_link_libraries(test_reference PUBLIC test_support)
latchpipe_test(cpu_functions features/cpu_functions.c)
target_link_libraries(test_cpu_functions PRIVATE test_reference)
foreach(name cuda_guest cuda_stages cuda_textures)
  if(LATCHPIPE_CUDA)
    latchpipe_test(${name} features/${name}.cu)
    target_link_libraries(test_${name} PRIVATE test_reference)
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON) # one of them fills the GPU
  endif()
endforeach()
latchpipe_test(arrangement features/arrangement.c)
set_tests_properties(arrangement PROPERTIES TIMEOUT 1800) # it trains twice, which takes minutes under ThreadSanitizer
latchpipe_fuzzer(arrangement fuzz/fuzz_arrangement.c)
add_library(test_scene STATIC support/scene.c)
target_link_libraries(test_scene PUBLIC test_support pictures)
foreach(name extractor user_keypoints properties)
  latchpipe_test(${name} features/${name}.c)
  target_link_libraries(test_${name} PRIVATE test_scene)
endforeach()
latchpipe_command_test(extractor_cuda test_extractor cuda)
latchpipe_command_test(user_keypoints_cuda test_user_keypoints cuda)

# The public headers, alone. The example is compiled here so that it is linted.
add_library(public_users OBJECT package/abi.c ${PROJECT_SOURCE_DIR}/examples/track.c)
target_link_libraries(public_users PRIVATE latchpipe::latchpipe)
set(strict -Wall -Wextra -pedantic -Werror -fsyntax-only -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/package/abi.c)
latchpipe_command_test(headers_c ${CMAKE_C_COMPILER} -std=c11 ${strict})
latchpipe_command_test(headers_cxx ${CMAKE_C_COMPILER} -xc++ -std=c++11 ${strict})

# The installed product, the installed Python package, and the examples on each page of the manual.
latchpipe_command_test(installed python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/package/installed.py ${PROJECT_BINARY_DIR})
latchpipe_command_test(python sh -c "(python3 -m pip show --quiet latchpipe || exit 77) &&
  python3 -B -m pytest -ra -p no:cacheprovider \"$LATCHPIPE_SOURCE/python/tests\"")
set_tests_properties(installed python PROPERTIES LABELS external TIMEOUT 1200)
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page README.md ${pages})
  cmake_path(GET page STEM name)
  latchpipe_command_test(docs_${name} python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/package/docs.py ${PROJECT_BINARY_DIR} ${page})
  set_tests_properties(docs_${name} PROPERTIES LABELS external)
endforeach()
