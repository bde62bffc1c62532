target_sources(latchpipe PRIVATE absent.c)
