#include "train/pictures.h"

#include "common/errors.h"
#include "pipeline/decode/for_each_frame.h"
#include "pipeline/extractor/cpu_frame.h"

#include <libavutil/imgutils.h>
#include <stdlib.h>

typedef struct reading {
    lp_plane *planes;
    int max_size;
} reading;

/* Keeps a copy of level 0. */
static latchpipe_status keep(void *user, lp_pending_picture *picture, latchpipe_error *error) {
    static const lp_config no_keypoints;
    const reading *into = user;
    const latchpipe_frame *frame = &picture->result->frame;
    lp_layout layout;
    lp_layout_init(&layout, frame->width, frame->height, into->max_size);
    const lp_level *size = &layout.level[0];
    lp_plane *plane = &into->planes[frame->index];
    *plane = (lp_plane){malloc((size_t)size->pitch * size->height), size->pitch, size->width, size->height};
    lp_cpu_frame loaded = {.functions = lp_best_cpu_functions(), .config = &no_keypoints};
    latchpipe_status status =
        plane->pixels ? lp_cpu_frame_load(&loaded, &picture->image, &layout, error) : lp_out_of_memory(error);
    lp_plane level = loaded.maps.image;
    if (status == LATCHPIPE_OK)
        av_image_copy_plane(plane->pixels, size->pitch, level.pixels, (int)level.pitch, size->width,
                            size->height);
    lp_cpu_frame_free(&loaded);
    return status;
}

static void name_fault(void *user, const char *message) {
    ((lp_pictures *)user)->faults++;
    fprintf(stderr, "latchpipe: %s\n", message);
}

latchpipe_status lp_pictures_read(const char *input, int limit, int max_size, lp_pictures *pictures,
                                  latchpipe_error *error) {
    *pictures = (lp_pictures){calloc(limit, sizeof *pictures->planes), 0, 0};
    int64_t *indices = malloc(limit * sizeof *indices);
    if (!pictures->planes || !indices) {
        free(indices);
        return lp_out_of_memory(error);
    }
    for (int i = 0; i < limit; i++)
        indices[i] = i;
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    settings.inputs = &input;
    settings.input_count = 1;
    settings.user = pictures;
    settings.on_fault = name_fault;
    lp_frame_visitor visit = {&settings, indices, limit, .visit = keep,
                              .user = &(reading){pictures->planes, max_size}};
    latchpipe_status status = lp_for_each_frame(&visit, error);
    for (int i = 0; i < limit; i++)
        if (pictures->planes[i].pixels)
            pictures->planes[pictures->count++] = pictures->planes[i];
    free(indices);
    return status;
}

void lp_pictures_free(lp_pictures *pictures) {
    for (int i = 0; i < pictures->count; i++)
        free(pictures->planes[i].pixels);
    free(pictures->planes);
}
