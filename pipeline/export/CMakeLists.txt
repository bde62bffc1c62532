target_sources(latchpipe PRIVATE colmap.c draw.c images.c source_pictures.c)
