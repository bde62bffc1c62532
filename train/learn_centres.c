/* The centres of signatures, for the built-in arrangement. Other arrangements get theirs from each match job.
 */
#include "pipeline/extractor/cpu_dispatch.h"
#include "train/learn.h"
#include "train/work.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_SIZE = LP_MAX_BITS / 8, PICTURE_ROWS = 128 /* taken from a photograph, and as many upright */ };

/* Adds evenly spread descriptors of each photograph to `rows`, and returns how many. */
static int gather(const training *self, latchpipe_settings settings, uint8_t *rows) {
    latchpipe_error error;
    latchpipe_extractor *extractor = NULL;
    insist(latchpipe_extractor_open(&settings, &extractor, &error), &error);
    int count = 0;
    for (int i = 0; i < self->photographs.count; i++) {
        const lp_plane *plane = &self->photographs.planes[i];
        const latchpipe_image image = {plane->pixels, plane->width, plane->height,
                                       .stride = (size_t)plane->pitch};
        latchpipe_features features;
        insist(latchpipe_extractor_extract(extractor, &image, &features, &error), &error);
        int taken = features.count < PICTURE_ROWS ? features.count : PICTURE_ROWS;
        for (int k = 0; k < taken; k++)
            memcpy(rows + count++ * ROW_SIZE, features.descriptors + k * features.count / taken * ROW_SIZE,
                   ROW_SIZE);
    }
    latchpipe_extractor_close(extractor);
    return count;
}

latchpipe_status learn_centres(const training *self, char *text, latchpipe_error *error) {
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CPU;
    uint64_t arrangement = 0;
    insist(latchpipe_check_settings(&settings, &arrangement, error), error);
    uint8_t *rows = allocate((size_t)self->photographs.count * 2 * PICTURE_ROWS, ROW_SIZE);
    int count = gather(self, settings, rows);
    settings.upright = true;
    count += gather(self, settings, rows + count * ROW_SIZE);
    lp_centres centres;
    lp_best_cpu_functions()->learn_centres((lp_descriptor_set){rows, count}, LP_MAX_BITS, &centres);
    free(rows);
    if (count < LP_CENTRES)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "the photographs have too few keypoints to learn from");
    text += sprintf(text, CENTRES_SIGNATURE " for arrangement %016" PRIx64 "\n", arrangement);
    for (int centre = 0; centre < LP_CENTRES; centre++) {
        for (int bit = 0; bit < LP_MAX_BITS; bit++)
            text += sprintf(text, "%02x", centres.means[centre][bit]);
        text += sprintf(text, "\n");
    }
    return LATCHPIPE_OK;
}
