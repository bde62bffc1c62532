target_sources(latchpipe PRIVATE
  decode_thread.c
  decoder_pool.c
  demux_thread.c
  for_each_frame.c
  input.c
  packet_skipping.c
  scheduler.c
  segment_queue.c
  source.c
)
