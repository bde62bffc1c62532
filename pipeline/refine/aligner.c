#include "pipeline/refine/aligner.h"

#include "common/errors.h"
#include "common/pixels.h"
#include "detect/ingest.h"
#include "kernels/refine/aligner.h"
#include "pipeline/extractor/cpu_dispatch.h"
#include "pipeline/extractor/extractor.h"

#include <stdlib.h>

struct lp_aligner {
    lp_gpu_aligner *gpu; /* NULL on the CPU */
    bool may_fall_back;
    const lp_patch_picture *picture;

    const lp_cpu_functions *functions;
    uint16_t *stacked;
    int capacity; /* of `stacked` */
};

latchpipe_status lp_settle_picture_of(const latchpipe_frame *frame, latchpipe_image *image,
                                      latchpipe_error *error) {
    if (image->memory == LATCHPIPE_MEMORY_CUDA)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "an image that patches are taken from must be in host memory");
    latchpipe_status status = lp_settle_image(image, error);
    lp_size size = lp_upright_size(image->width, image->height, image->orientation);
    if (!status && (size.width != frame->width || size.height != frame->height))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the upright image is %dx%d, but its features are of %dx%d", size.width,
                              size.height, frame->width, frame->height);
    return status;
}

void lp_patch_picture_fill(const lp_patch_picture *picture, const latchpipe_image *image) {
    const lp_cpu_functions *functions = lp_best_cpu_functions();
    const lp_layout *layout = &picture->layout;
    lp_plane base = lp_plane_of(picture->levels, &layout->level[0]), upright = base;
    if (lp_image_is_plain(image))
        upright = (lp_plane){(uint8_t *)image->pixels, (ptrdiff_t)image->stride, base.width, base.height};
    else
        functions->ingest(image, base);
    functions->stretch(upright, base);
    for (const lp_level *level = layout->level + 1; level < layout->level + layout->levels; level++)
        functions->halve(lp_plane_of(picture->levels, level - 1), lp_plane_of(picture->levels, level),
                         (lp_gain){0});
}

static latchpipe_status load_on_cpu(lp_aligner *self, latchpipe_error *error) {
    const lp_layout *layout = &self->picture->layout;
    if (layout->elements > self->capacity) {
        free(self->stacked);
        self->stacked = calloc((size_t)layout->elements, sizeof *self->stacked);
        self->capacity = self->stacked ? layout->elements : 0;
    }
    if (!self->stacked)
        return lp_out_of_memory(error);
    for (const lp_level *level = layout->level; level < layout->level + layout->levels; level++)
        self->functions->stack_rows(lp_plane_of(self->picture->levels, level), self->stacked + level->offset);
    return LATCHPIPE_OK;
}

/* Takes the outcome of a call on the GPU. If this succeeds and leaves no GPU, the CPU is to repeat the call.
 */
static latchpipe_status after_gpu(lp_aligner *self, latchpipe_status status, latchpipe_error *error) {
    if (status != LATCHPIPE_ERROR_DEVICE || !self->may_fall_back)
        return status;
    lp_gpu_aligner_close(self->gpu);
    self->gpu = NULL;
    return self->picture ? load_on_cpu(self, error) : LATCHPIPE_OK;
}

latchpipe_status lp_aligner_open(latchpipe_device device, int device_index, lp_aligner **aligner,
                                 latchpipe_error *error) {
    lp_aligner *self = *aligner = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->functions = lp_best_cpu_functions();
    self->may_fall_back = device == LATCHPIPE_DEVICE_AUTO;
    if (device == LATCHPIPE_DEVICE_CPU)
        return LATCHPIPE_OK;
    return after_gpu(self, lp_gpu_aligner_open(device_index, &self->gpu, error), error);
}

latchpipe_status lp_aligner_load(lp_aligner *self, const lp_patch_picture *picture, latchpipe_error *error) {
    self->picture = picture;
    return self->gpu ? after_gpu(self, lp_gpu_aligner_load(self->gpu, picture, error), error)
                     : load_on_cpu(self, error);
}

latchpipe_status lp_aligner_cut(lp_aligner *self, const lp_warp *warps, int count, lp_patch *patches,
                                latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    if (self->gpu && count > 0)
        status = after_gpu(self, lp_gpu_aligner_cut(self->gpu, warps, count, patches, error), error);
    if (!self->gpu && !status)
        self->functions->cut_patches(&self->picture->layout, self->stacked, warps, count, patches);
    return status;
}

latchpipe_status lp_aligner_align(lp_aligner *self, const lp_patch *const *patches, int count,
                                  lp_alignment *alignments, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    if (self->gpu && count > 0)
        status = after_gpu(self, lp_gpu_aligner_align(self->gpu, patches, count, alignments, error), error);
    if (!self->gpu && !status)
        self->functions->align_patches(&self->picture->layout, self->stacked, patches, count, alignments);
    return status;
}

void lp_aligner_close(lp_aligner *self) {
    if (!self)
        return;
    lp_gpu_aligner_close(self->gpu);
    free(self->stacked);
    free(self);
}
