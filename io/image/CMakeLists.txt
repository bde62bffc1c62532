pkg_check_modules(IMAGE_CODECS REQUIRED IMPORTED_TARGET libdeflate libjpeg libpng libtiff-4 libheif zlib)
target_link_libraries(latchpipe PUBLIC PkgConfig::IMAGE_CODECS)
target_sources(latchpipe PRIVATE exif.c ifd.c mask.c metadata.c overlay.c read.c rgb.c stretch.c write.c)
target_sources(latchpipe PRIVATE
  formats/camera_raw.c
  formats/ffmpeg.c
  formats/heif.c
  formats/heif_boxes.c
  formats/jpeg.c
  formats/png.c
  formats/png_grey.c
  formats/pnm.c
  formats/tiff.c
  formats/tiff_pixels.c
)
