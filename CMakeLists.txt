cmake_minimum_required(VERSION 3.22)
project(latchpipe VERSION 0.1.0 LANGUAGES C)

include(CheckLanguage)
include(CTest)

if(NOT DEFINED LATCHPIPE_CUDA)
  check_language(CUDA)
endif()
string(COMPARE NOTEQUAL "${CMAKE_CUDA_COMPILER}" NOTFOUND has_nvcc)
option(LATCHPIPE_CUDA "Build the CUDA back end" ${has_nvcc})
set(LATCHPIPE_TEST_DATA "" CACHE PATH "Folder of public test data; tests that need it are skipped without it")
set(LATCHPIPE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
option(LATCHPIPE_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(LATCHPIPE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Contraction into fused multiply-adds would make results depend on the instruction set.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-ffp-contract=off;-fno-math-errno>")
add_compile_definitions(_GNU_SOURCE)
if(LATCHPIPE_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Werror>")
endif()
if(LATCHPIPE_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=${LATCHPIPE_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${LATCHPIPE_SANITIZE})
endif()
if(LATCHPIPE_FUZZ)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Each folder adds its own sources and libraries to this target.
add_library(latchpipe STATIC)
target_include_directories(latchpipe PUBLIC include ${PROJECT_SOURCE_DIR})
target_compile_definitions(latchpipe PRIVATE LATCHPIPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(latchpipe PUBLIC Threads::Threads m)

add_subdirectory(io)
add_subdirectory(pipeline)

if(EXISTS ${PROJECT_SOURCE_DIR}/pipeline/extractor.c)
  add_subdirectory(cli)
endif()

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
