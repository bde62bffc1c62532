pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(latchpipe PUBLIC PkgConfig::SQLITE)
target_sources(latchpipe PRIVATE colmap_camera.c colmap_database.c colmap_geometry.c colmap_images.c colmap_manifest.c colmap_model.c
  colmap_priors.c csv.c image_names.c scaling.c)
