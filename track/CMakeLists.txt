target_sources(latchpipe PRIVATE state.c)
latchpipe_vector_sources(steps.c)
