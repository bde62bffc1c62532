pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET libavformat libavcodec libswscale libavutil)
pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)
target_link_libraries(latchpipe PUBLIC PkgConfig::FFMPEG PkgConfig::JPEG)

# Features and matches, in and out.
target_sources(latchpipe PRIVATE
  block_reader.c
  block_writer.c
  checksum.c
  colmap_camera.c
  colmap_database.c
  colmap_images.c
  export_csv.c
  feature_reader.c
  feature_writer.c
  match_file.c
  origin.c
  outfile.c
  paint.c
  pair_list.c
  rgb.c
)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(latchpipe PUBLIC PkgConfig::SQLITE)

# Frames in. NVDEC needs only its headers: the driver is loaded at run time.
pkg_check_modules(NVDEC REQUIRED IMPORTED_TARGET ffnvcodec>=11)
target_link_libraries(latchpipe PRIVATE PkgConfig::NVDEC ${CMAKE_DL_LIBS})
target_sources(latchpipe PRIVATE
  byte_source.c
  container.c
  decoded.c
  exif.c
  image_list.c
  jpeg.c
  losses.c
  mask.c
  nal.c
  nvdec.c
  nvdec_decoder.c
  nvdec_device.c
  parameter_sets.c
  software.c
  splitter.c
  still.c
  video.c
)

# Datasets.
target_sources(latchpipe PRIVATE folders.c glance.c receipt.c report.c text.c video_search.c)
