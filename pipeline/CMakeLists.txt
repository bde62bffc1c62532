target_sources(latchpipe PRIVATE
  output.c
  provenance.c
  version.c
)

# The job and its stages.
target_sources(latchpipe PRIVATE
  cores.c
  decoder.c
  decoding.c
  demuxer.c
  extraction.c
  job.c
  runs.c
  schedule.c
  source.c
  stages.c
  trace.c
  visit.c
)
