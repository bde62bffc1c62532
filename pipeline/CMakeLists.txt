target_sources(latchpipe PRIVATE
  output.c
  provenance.c
  version.c
)
