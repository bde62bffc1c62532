/* The models that COLMAP's mapper has left in a project's sparse/, or in its numbered sub-folders. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_MODEL_H
#define LATCHPIPE_IO_EXPORT_COLMAP_MODEL_H

#include <latchpipe/common.h>

/* Starts at zero. */
typedef struct lp_colmap_models {
    char **paths; /* the models' files, each folder after its files; none if there is no model */
    int count;
} lp_colmap_models;

latchpipe_status lp_colmap_models_find(lp_colmap_models *models, const char *sparse, latchpipe_error *error);

/* Files that are no part of a model stay, and so do their folders. */
latchpipe_status lp_colmap_models_remove(const lp_colmap_models *models, latchpipe_error *error);

void lp_colmap_models_free(lp_colmap_models *models);

#endif
