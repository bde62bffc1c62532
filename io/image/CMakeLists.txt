pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)
target_link_libraries(latchpipe PUBLIC PkgConfig::JPEG)
target_sources(latchpipe PRIVATE exif.c ffmpeg.c jpeg.c mask.c overlay.c read.c rgb.c write.c)
