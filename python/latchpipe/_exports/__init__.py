"""Results in the forms that COLMAP, hloc and nerfstudio take."""
