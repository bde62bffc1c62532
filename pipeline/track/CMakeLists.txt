target_sources(latchpipe PRIVATE held_pictures.c tracking.c)
