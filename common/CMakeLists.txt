target_sources(latchpipe PRIVATE hdr.c threads.c)
