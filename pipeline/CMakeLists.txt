target_sources(latchpipe PRIVATE
  keyframes.c
  names.c
  output.c
  provenance.c
  version.c
)

# What is done with a feature file.
target_sources(latchpipe PRIVATE colmap.c draw.c likeness.c match_job.c matcher.c originals.c pairing.c)

# The job and its stages.
target_sources(latchpipe PRIVATE
  cores.c
  decoder.c
  decoding.c
  demuxer.c
  extraction.c
  flow.c
  job.c
  pruning.c
  runs.c
  schedule.c
  setup.c
  source.c
  stages.c
  trace.c
  usage.c
  visit.c
)

# Datasets.
target_sources(latchpipe PRIVATE batch.c dataset.c stations.c task.c)

# The extractor and its CPU back end.
target_sources(latchpipe PRIVATE cpu_backend.c cpu_frame.c cpu_stages.c extractor.c)
latchpipe_vector_sources(cpu_table.c)
