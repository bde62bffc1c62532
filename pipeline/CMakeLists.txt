target_sources(latchpipe PRIVATE
  version.c
)
