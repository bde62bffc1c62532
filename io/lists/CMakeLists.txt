target_sources(latchpipe PRIVATE image_folder.c image_list.c lines.c name_order.c pair_list.c video_list.c)
