target_sources(latchpipe PRIVATE
  options.c
  trace.c
)
target_sources(latchpipe PRIVATE
  batch/batch.c
  batch/dataset.c
  batch/gpu_balancer.c
  batch/task.c
)
target_sources(latchpipe PRIVATE
  decode/decode_thread.c
  decode/decoder_pool.c
  decode/demux_thread.c
  decode/for_each_frame.c
  decode/input.c
  decode/packet_skipping.c
  decode/scheduler.c
  decode/segment_queue.c
  decode/source.c
)
target_sources(latchpipe PRIVATE
  export/colmap.c
  export/draw.c
  export/source_check.c
  export/source_pictures.c
)
target_sources(latchpipe PRIVATE
  extractor/cpu_backend.c
  extractor/cpu_dispatch.c
  extractor/cpu_frame.c
  extractor/extractor.c
)
target_sources(latchpipe PRIVATE
  job/device_summary.c
  job/extractor_pool.c
  job/header.c
  job/job.c
  job/keyframes.c
  job/output.c
  job/settings.c
  job/workers.c
)
target_sources(latchpipe PRIVATE
  matching/match_job.c
  matching/matcher.c
  matching/pairs.c
)
latchpipe_vector_sources(extractor/cpu_dispatch_isa.c)
