/* The kernels for detect/ingest.h. */
#include "detect/ingest.h"
#include "kernels/frame.cuh"

enum {
    RUN = sizeof(uint4),
    THREADS = 128,
    URGENT = -1, /* ahead of the default priority, which is 0 */
    TONE_THREADS = 1024,
    SAMPLES_EACH = LP_TONE_SAMPLES / TONE_THREADS
};

/* The block's sample that has `rank` others before it in ascending order, found bit by bit. */
static __device__ __forceinline__ int sample_of_rank(const int *samples, int rank) {
    int value = 0;
    for (int bit = 15; bit >= 0; bit--) {
        int trial = value | 1 << bit, below = 0;
        for (int i = 0; i < SAMPLES_EACH; i++)
            below += __syncthreads_count(samples[i] < trial);
        value = below <= rank ? trial : value;
    }
    return value;
}

static __global__ void __launch_bounds__(TONE_THREADS) tone_kernel(latchpipe_image image, lp_tone *tone) {
    int samples[SAMPLES_EACH];
    for (int i = 0; i < SAMPLES_EACH; i++)
        samples[i] = lp_tone_sample(&image, i * TONE_THREADS + threadIdx.x);
    int low = sample_of_rank(samples, LP_TONE_OUTLIERS);
    int high = sample_of_rank(samples, LP_TONE_SAMPLES - 1 - LP_TONE_OUTLIERS);
    if (threadIdx.x == 0)
        *tone = lp_measured_tone(&image, low, high);
}

/* A thread makes one run of an upright row. Neighbouring threads read neighbouring parts of a stored row. */
template <bool colour>
static __global__ void ingest_kernel(latchpipe_image image, lp_tone tone, const lp_tone *measured,
                                     lp_turn turn, lp_plane upright) {
    int runs = lp_divide_up(upright.width, RUN), index = blockIdx.x * THREADS + threadIdx.x;
    if (index >= runs * upright.height)
        return;
    if (lp_tone_is_measured(&image))
        tone = *measured;
    int x = (turn.transpose ? index / upright.height : index % runs) * RUN;
    int y = turn.transpose ? index % upright.height : index / runs;

    latchpipe_format format = colour ? image.format : LATCHPIPE_FORMAT_GREY;
    int bytes = lp_pixel_bytes(&image), column = turn.transpose ? y : x, row = turn.transpose ? x : y;
    ptrdiff_t across = turn.mirror_x ? -bytes : bytes, down = turn.mirror_y ? -image.stride : image.stride;
    const uint8_t *source = (const uint8_t *)image.pixels +
                            (turn.mirror_y ? image.height - 1 - row : row) * image.stride +
                            (turn.mirror_x ? image.width - 1 - column : column) * bytes;
    uint4 *run = (uint4 *)(upright.pixels + y * upright.pitch + x);
    if (lp_image_is_plain(&image) && (uintptr_t)source % RUN == 0 && x + RUN <= upright.width) {
        *run = *(const uint4 *)source;
        return;
    }
    uint32_t words[RUN / 4] = {};
#pragma unroll
    for (int i = 0; i < RUN; i++) {
        const uint8_t *pixel = source + lp_min(i, upright.width - 1 - x) * (turn.transpose ? down : across);
        words[i / 4] |= (uint32_t)lp_luma(tone, lp_grey_at(pixel, 0, format, lp_sample_bytes(&image) == 2))
                        << i % 4 * 8;
    }
    *run = make_uint4(words[0], words[1], words[2], words[3]);
}

cudaError_t lp_launch_ingest(const latchpipe_image *image, const lp_device_frame *frame,
                             cudaStream_t stream) {
    const void *tone_arguments[] = {image, &frame->tone};
    if (lp_tone_is_measured(image))
        LP_TRY(lp_launch((const void *)tone_kernel, 1, TONE_THREADS, tone_arguments, stream));
    lp_plane upright = frame->upright;
    int blocks = lp_divide_up(lp_divide_up(upright.width, RUN) * upright.height, THREADS);
    lp_tone tone = lp_tone_of(image);
    lp_turn turn = lp_turn_of(image->orientation);
    const void *arguments[] = {image, &tone, &frame->tone, &turn, &upright};
    auto kernel = image->format == LATCHPIPE_FORMAT_GREY ? ingest_kernel<false> : ingest_kernel<true>;
    /* A stream's frames are read one after another, so none may queue behind the earlier frames' blocks. */
    cudaLaunchAttribute urgent = {cudaLaunchAttributePriority};
    urgent.val.priority = URGENT;
    return lp_launch_with(urgent, (const void *)kernel, blocks, THREADS, arguments, stream);
}

static __global__ void shrink_kernel(const __grid_constant__ lp_batch batch) {
    const lp_plane from = batch.frames[blockIdx.z].upright, to = batch.frames[blockIdx.z].maps.image;
    int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y;
    if (x >= to.width)
        return;
    int first = lp_area_first(x, from.width, to.width), end = lp_area_end(x, from.width, to.width);
    int64_t sum = 0;
    for (int row = lp_area_first(y, from.height, to.height); row < lp_area_end(y, from.height, to.height);
         row++) {
        uint32_t row_sum = 0;
        for (int column = first; column < end; column++)
            row_sum +=
                lp_area_overlap(x, column, from.width, to.width) * from.pixels[row * from.pitch + column];
        sum += (int64_t)row_sum * lp_area_overlap(y, row, from.height, to.height);
    }
    to.pixels[y * to.pitch + x] = lp_area_mean(sum, from.width, from.height);
}

void lp_graph_shrink(lp_graph *graph, const lp_batch *batch, const lp_config *) {
    const lp_plane *to = &batch->frames->maps.image;
    const void *arguments[] = {batch};
    if (lp_layout_shrinks(&batch->frames->maps.layout))
        lp_graph_kernel(graph, (const void *)shrink_kernel,
                        dim3(lp_divide_up(to->width, THREADS), to->height, batch->count), THREADS, 0,
                        arguments);
}
