target_sources(latchpipe PRIVATE path_length.c pair.c zoom.c)
latchpipe_vector_sources(regions.c search.c verify.c)
add_subdirectory(retrieval)
