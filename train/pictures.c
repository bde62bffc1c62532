#include "train/pictures.h"

#include "detect/ingest.h"
#include "io/errors.h"
#include "pipeline/cpu_stages.h"
#include "pipeline/visit.h"

#include <stdlib.h>

typedef struct reading {
    lp_plane *planes;
    int max_size;
} reading;

static lp_plane new_plane(const lp_level *size) {
    return (lp_plane){malloc((size_t)size->pitch * size->height), size->pitch, size->width, size->height};
}

static latchpipe_status keep(void *user, lp_picture *picture, latchpipe_error *error) {
    const reading *into = user;
    const latchpipe_frame *frame = &picture->result->frame;
    const lp_cpu_stages *stages = lp_best_cpu_stages();
    lp_layout layout;
    lp_layout_init(&layout, frame->width, frame->height, into->max_size);
    lp_plane *plane = &into->planes[frame->index];
    *plane = new_plane(&layout.frame);
    if (plane->pixels)
        stages->ingest(&picture->image, *plane);
    if (plane->pixels && lp_layout_shrinks(&layout)) {
        lp_plane full_size = *plane;
        *plane = new_plane(&layout.level[0]);
        if (plane->pixels)
            stages->shrink(full_size, *plane);
        free(full_size.pixels);
    }
    return plane->pixels ? LATCHPIPE_OK : lp_out_of_memory(error);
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
    lp_visit visit = {&settings, indices, limit, .visit = keep,
                      .user = &(reading){pictures->planes, max_size}};
    latchpipe_status status = lp_visit_frames(&visit, error);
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
