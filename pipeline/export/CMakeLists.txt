target_sources(latchpipe PRIVATE colmap.c draw.c source_check.c source_pictures.c)
