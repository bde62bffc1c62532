target_sources(latchpipe PRIVATE layout.c mask.c pose_model.c)
latchpipe_vector_sources(ingest.c peaks.c pose.c pyramid.c response.c sample.c select.c)
