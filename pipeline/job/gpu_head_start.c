#include "pipeline/job/gpu_head_start.h"

#include "common/threads.h"
#include "io/lists/image_folder.h"

/* Listing takes 30 ms for this many. They repay a GPU on any number of cores, even if only every third is
 * wanted. */
enum { MANY_IMAGES = 10000, MOST_EVERY = 3 };

static bool has_many_images(const latchpipe_job_settings *settings) {
    int count = 0;
    for (int i = 0; settings->inputs && i < settings->input_count && count < MANY_IMAGES; i++) {
        const char *input = settings->inputs[i];
        if (input)
            count += lp_has_image_extension(input) ? 1 : lp_count_images(input, MANY_IMAGES - count);
    }
    return count >= MANY_IMAGES;
}

/* The GPU's context and the kernels that one frame loads outlast the extractor. */
static void *open_gpu(void *argument) {
    enum { SIDE = 96 };
    static const uint8_t BLACK[SIDE * SIDE];
    const lp_gpu_head_start *self = argument;
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CUDA;
    settings.device_index = self->device_index;
    latchpipe_extractor *extractor = NULL;
    if (latchpipe_extractor_open(&settings, &extractor, NULL) == LATCHPIPE_OK)
        latchpipe_extractor_extract(extractor, &(latchpipe_image){BLACK, SIDE, SIDE, .stride = SIDE},
                                    &(latchpipe_features){0}, NULL);
    latchpipe_extractor_close(extractor);
    return NULL;
}

void lp_gpu_head_start_begin(lp_gpu_head_start *self, const latchpipe_job_settings *settings) {
    self->device_index = settings->features.device_index;
    if (settings->features.device != LATCHPIPE_DEVICE_CPU && settings->every <= MOST_EVERY &&
        has_many_images(settings))
        self->begun = lp_start_thread(&self->thread, open_gpu, self, NULL) == LATCHPIPE_OK;
}

void lp_gpu_head_start_end(lp_gpu_head_start *self) {
    if (self->begun)
        pthread_join(self->thread, NULL);
    self->begun = false;
}
