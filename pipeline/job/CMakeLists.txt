target_sources(latchpipe PRIVATE
  device_summary.c
  early_pictures.c
  extractor_pool.c
  extractor_worker.c
  gpu_head_start.c
  header.c
  job.c
  keyframe_choice.c
  keyframes.c
  mask_list.c
  output.c
  pixels.c
  preparation.c
  settings.c
  workers.c
)
