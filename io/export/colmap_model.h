/* The models that COLMAP's mapper has left in a project's sparse/, or in its numbered sub-folders. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_MODEL_H
#define LATCHPIPE_IO_EXPORT_COLMAP_MODEL_H

#include "io/files/paths.h"

/* Adds the models' files to `models`, each folder after its files. */
latchpipe_status lp_colmap_models_find(lp_paths *models, const char *sparse, latchpipe_error *error);

/* Files that are no part of a model stay, and so do their folders. */
latchpipe_status lp_colmap_models_remove(const lp_paths *models, latchpipe_error *error);

#endif
