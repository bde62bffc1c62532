target_sources(latchpipe PRIVATE options.c trace.c)

add_subdirectory(batch)
add_subdirectory(decode)
add_subdirectory(export)
add_subdirectory(extractor)
add_subdirectory(job)
add_subdirectory(matching)
add_subdirectory(refine)
