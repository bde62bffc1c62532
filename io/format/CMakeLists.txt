target_sources(latchpipe PRIVATE
  block_reader.c
  block_writer.c
  checksum.c
  columns.c
  feature_reader.c
  feature_writer.c
  match_file.c
)
