target_sources(latchpipe PRIVATE match_job.c matcher.c fit_geometry.c pairs.c)
