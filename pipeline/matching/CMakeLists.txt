target_sources(latchpipe PRIVATE fit_geometry.c frames.c match_job.c matcher.c pairs.c parallel.c similar.c)
