pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET libavformat libavcodec libswscale libavutil)
pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)
target_link_libraries(latchpipe PUBLIC PkgConfig::FFMPEG PkgConfig::JPEG)

# Features and matches, in and out.
target_sources(latchpipe PRIVATE
  block_reader.c
  block_writer.c
  export_csv.c
  feature_reader.c
  feature_writer.c
  outfile.c
)
