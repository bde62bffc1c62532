#include "bench/workload.h"

#include "common/pixels.h"

#include <libavutil/lfg.h>
#include <stdlib.h>

#ifdef LATCHPIPE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { FRAME_STEP = 10, MAX_PIXELS = 1 << 26 };

lp_pictures read_footage(const char *input) {
    lp_pictures footage;
    latchpipe_error error;
    insist(lp_pictures_read(input, MAX_FRAMES * FRAME_STEP, 0, &footage, &error), &error);
    return footage;
}

static int mirrored(int i, int size) {
    return i / size % 2 ? size - 1 - i % size : i % size;
}

const void *move_to(latchpipe_memory memory, void *pixels, size_t size) {
#ifdef LATCHPIPE_CUDA
    if (memory != LATCHPIPE_MEMORY_HOST) {
        void *moved = NULL;
        bool failed =
            memory == LATCHPIPE_MEMORY_CUDA ? cudaMalloc(&moved, size) : cudaMallocHost(&moved, size);
        failed = failed || cudaMemcpy(moved, pixels, size, cudaMemcpyDefault);
        insist(failed ? LATCHPIPE_ERROR_MEMORY : LATCHPIPE_OK, NULL);
        free(pixels);
        return moved;
    }
#endif
    (void)memory, (void)size;
    return pixels;
}

workload make_workload(const lp_pictures *footage, content kind, int width, int height,
                       latchpipe_format format, latchpipe_memory memory) {
    int samples = lp_samples_in(format), stride = width * samples;
    size_t size = (size_t)stride * height;
    workload work = {.count = lp_clamp(MAX_PIXELS / (width * height), 1, MAX_FRAMES)};
    AVLFG random;
    av_lfg_init(&random, 1);
    for (int i = 0; i < work.count; i++) {
        lp_plane source = footage->planes[i * footage->count / work.count];
        uint8_t *pixels = allocate(size, 1);
        for (int y = 0; y < height && kind != FLAT; y++) {
            const uint8_t *row = source.pixels + mirrored(y, source.height) * source.pitch;
            for (int x = 0; x < stride; x++)
                pixels[y * stride + x] =
                    kind == NOISE ? av_lfg_get(&random) >> 24 : row[mirrored(x / samples, source.width)];
        }
        work.frames[i] =
            (latchpipe_image){move_to(memory, pixels, size), width, height, stride, format, .memory = memory};
    }
    return work;
}

void free_workload(workload *work) {
    for (int i = 0; i < work->count; i++) {
        void *pixels = (void *)work->frames[i].pixels;
        if (work->frames[i].memory == LATCHPIPE_MEMORY_HOST)
            free(pixels);
#ifdef LATCHPIPE_CUDA
        else
            (void)(work->frames[i].memory == LATCHPIPE_MEMORY_CUDA ? cudaFree(pixels) : cudaFreeHost(pixels));
#endif
    }
}
