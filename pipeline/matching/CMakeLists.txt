target_sources(latchpipe PRIVATE geometry.c guided.c stereo.c frames.c match_job.c matcher.c pairs.c parallel.c similar.c)
