target_sources(latchpipe PRIVATE threads.c)
