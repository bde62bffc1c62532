target_sources(latchpipe PRIVATE motion.c pair.c)
latchpipe_vector_sources(search.c)
