target_sources(latchpipe PRIVATE cameras.c colmap.c draw.c images.c masks.c match_table.c source_pictures.c)
