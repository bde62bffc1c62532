pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET libavformat libavcodec libswscale libavutil)
pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(latchpipe PUBLIC PkgConfig::FFMPEG PkgConfig::JPEG PkgConfig::SQLITE)

# NVDEC needs only its headers: the driver is loaded at run time.
pkg_check_modules(NVDEC REQUIRED IMPORTED_TARGET ffnvcodec>=11)
target_link_libraries(latchpipe PRIVATE PkgConfig::NVDEC ${CMAKE_DL_LIBS})

target_sources(latchpipe PRIVATE
  picture.c
)
target_sources(latchpipe PRIVATE
  batch/done_marker.c
  batch/report.c
)
target_sources(latchpipe PRIVATE
  export/colmap_camera.c
  export/colmap_database.c
  export/colmap_images.c
  export/csv.c
)
target_sources(latchpipe PRIVATE
  files/atomic_output.c
  files/find_source.c
  files/fingerprint.c
  files/paths.c
  files/read_file.c
)
target_sources(latchpipe PRIVATE
  format/block_reader.c
  format/block_writer.c
  format/checksum.c
  format/feature_reader.c
  format/feature_writer.c
  format/match_file.c
)
target_sources(latchpipe PRIVATE
  image/exif.c
  image/jpeg.c
  image/mask.c
  image/overlay.c
  image/read.c
  image/rgb.c
)
target_sources(latchpipe PRIVATE
  lists/image_list.c
  lists/lines.c
  lists/pair_list.c
  lists/video_list.c
)
target_sources(latchpipe PRIVATE
  video/byte_source.c
  video/container.c
  video/cpu_decoder.c
  video/demuxer.c
  video/nal.c
  video/nvdec_cache.c
  video/nvdec_device.c
  video/nvdec_session.c
  video/parameter_sets.c
  video/split_points.c
  video/truncation.c
)
