target_sources(latchpipe_core PRIVATE candidates.c file.c index.c overlays.c query.c)

# What saving and loading need of io/, which a build of the core alone does not visit.
foreach(source files/atomic_output files/mapping files/paths files/write_behind
    format/block_reader format/block_writer format/checksum)
  target_sources(latchpipe_core PRIVATE ${PROJECT_SOURCE_DIR}/io/${source}.c)
endforeach()
