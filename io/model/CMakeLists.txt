target_sources(latchpipe PRIVATE match_graph.c plot.c point_cloud.c sparse_model.c transforms.c)
