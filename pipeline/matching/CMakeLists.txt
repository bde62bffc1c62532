target_sources(latchpipe PRIVATE match_job.c matcher.c pairs.c)
