target_sources(latchpipe PRIVATE atomic_output.c find_source.c fingerprint.c paths.c read_file.c)
