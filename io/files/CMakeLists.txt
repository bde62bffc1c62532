target_sources(latchpipe PRIVATE
  atomic_output.c
  find_source.c
  fingerprint.c
  image_fingerprint.c
  mapping.c
  overwrite_guard.c
  paths.c
  read_file.c
)
