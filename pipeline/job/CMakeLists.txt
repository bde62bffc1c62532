target_sources(latchpipe PRIVATE
  device_summary.c
  extractor_pool.c
  header.c
  job.c
  keyframes.c
  output.c
  settings.c
  workers.c
)
