/* A model in the forms that other tools and people take. */
#ifndef LATCHPIPE_IO_MODEL_MODEL_FORMATS_H
#define LATCHPIPE_IO_MODEL_MODEL_FORMATS_H

#include "io/model/sparse_model.h"

#include <libavutil/bprint.h>

/* The coloured points, as binary PLY. */
latchpipe_status lp_save_point_cloud(const lp_sparse_model *model, const char *path, latchpipe_error *error);

/* Whether transforms.json can describe the model's cameras: it has one kind of lens for all, with few terms.
 */
bool lp_fits_transforms(const lp_sparse_model *model);

/* Appends nerfstudio's transforms.json, in the model's own world. It names images/NAME and the PLY file
 * `points`. `masks` is NULL, or has a name within masks/ for each of the model's places. */
void lp_print_transforms(AVBPrint *text, const lp_sparse_model *model, char *const *masks,
                         const char *points);

/* A PNG of the cameras and the points, from above and behind. */
latchpipe_status lp_save_plot(const lp_sparse_model *model, const char *path, latchpipe_error *error);

#endif
