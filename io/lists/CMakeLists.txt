target_sources(latchpipe PRIVATE image_list.c lines.c pair_list.c video_list.c)
