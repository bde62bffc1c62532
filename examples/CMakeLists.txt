cmake_minimum_required(VERSION 3.22)
project(latchpipe_examples LANGUAGES C)

find_package(latchpipe REQUIRED)

add_executable(track track.c)
target_link_libraries(track PRIVATE latchpipe::latchpipe)
