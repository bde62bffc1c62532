add_library(pictures STATIC pictures.c)
target_link_libraries(pictures PUBLIC latchpipe)
