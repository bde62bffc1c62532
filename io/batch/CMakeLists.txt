target_sources(latchpipe PRIVATE done_marker.c report.c)
