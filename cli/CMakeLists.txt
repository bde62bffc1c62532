add_executable(latchpipe_cli
  draw.c
  export.c
  extract.c
  fields.c
  inspect.c
  job_options.c
  main.c
  match.c
  options.c
  progress.c
  report.c
)
set_target_properties(latchpipe_cli PROPERTIES OUTPUT_NAME latchpipe)
pkg_check_modules(AVUTIL REQUIRED IMPORTED_TARGET libavutil)
target_link_libraries(latchpipe_cli PRIVATE latchpipe PkgConfig::AVUTIL)
