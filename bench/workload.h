/* What the extractor's benchmarks share: frames to work on. */
#ifndef LATCHPIPE_BENCH_WORKLOAD_H
#define LATCHPIPE_BENCH_WORKLOAD_H

#include "describe/backend.h"
#include "train/pictures.h"
#include "train/work.h"

enum { MAX_FRAMES = 12 };

typedef enum content { FOOTAGE, NOISE, FLAT } content;

/* Frames that are used in rotation, so that no cache holds them. */
typedef struct workload {
    latchpipe_image frames[MAX_FRAMES];
    int count;
} workload;

lp_pictures read_footage(const char *input);

/* Takes over pixels from malloc, and gives them in that kind of memory. */
const void *move_to(latchpipe_memory memory, void *pixels, size_t size);

/* Footage is cropped or mirrored outward to the size, which keeps its density of detail. */
workload make_workload(const lp_pictures *footage, content kind, int width, int height,
                       latchpipe_format format, latchpipe_memory memory);
void free_workload(workload *work);

#endif
