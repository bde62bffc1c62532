/* Sets are copied into an arena as batches need them. A full arena is emptied, and grows if it may. All work
 * is on one stream, so a copy never overtakes the kernels that read what it replaces. */
#include "kernels/matching/matcher.h"

#include "kernels/matching/hamming.cuh"
#include "kernels/matching/regions.cuh"
#include "kernels/matching/verify.cuh"

#include <stdlib.h>
#include <string.h>

static const size_t FIRST_ARENA_SIZE = 16 << 20;
enum { ARENA_GROWTH = 8, SHARE_OF_FREE_MEMORY = 4 };

struct resident {
    int64_t generation; /* of the arena, when the set was put there */
    lp_device_set set;
};

struct lp_gpu_matcher {
    lp_device device;
    int bits;
    cudaDeviceProp properties;
    lp_match_rules rules;
    cudaStream_t stream;
    lp_match_buffers buffers;
    lp_device_task *host_tasks, *device_tasks;
    bool verifying; /* in the present batch; the sets in the arena have keypoints if so */
    double max_error;
    lp_gpu_verifier verifier;
    lp_region_buffers regions;

    lp_buffer arena;
    size_t arena_used, arena_limit;
    int64_t generation;
    resident *residents; /* by the sets' numbers */
    int64_t resident_count;
};

static cudaError_t prepare(lp_gpu_matcher *matcher) {
    const size_t matches_size = LP_MAX_BATCH_ROWS * sizeof(latchpipe_match);
    lp_match_buffers *buffers = &matcher->buffers;
    size_t available, total;
    LP_TRY(cudaGetDeviceProperties(&matcher->properties, matcher->device.index));
    LP_TRY(cudaStreamCreateWithFlags(&matcher->stream, cudaStreamNonBlocking));
    LP_TRY(cudaMalloc(&buffers->nearest, matches_size));
    LP_TRY(cudaMalloc(&buffers->candidates, matches_size));
    LP_TRY(cudaMalloc(&buffers->candidate_counts, LP_MAX_BATCH_TASKS * sizeof(int)));
    LP_TRY(cudaMalloc(&matcher->device_tasks, LP_MAX_BATCH_TASKS * sizeof(lp_device_task)));
    LP_TRY(cudaMallocHost(&buffers->matches, matches_size));
    LP_TRY(cudaMallocHost(&buffers->match_counts, LP_MAX_BATCH_TASKS * sizeof(int)));
    LP_TRY(cudaMallocHost(&matcher->host_tasks, LP_MAX_BATCH_TASKS * sizeof(lp_device_task)));
    LP_TRY(cudaMemGetInfo(&available, &total));
    matcher->arena_limit = min(matcher->arena_limit, available / SHARE_OF_FREE_MEMORY);
    return cudaSuccess;
}

latchpipe_status lp_gpu_matcher_open(const latchpipe_match_settings *settings, lp_match_rules rules, int bits,
                                     lp_gpu_matcher **result, latchpipe_error *error) {
    lp_gpu_matcher *matcher = *result = (lp_gpu_matcher *)calloc(1, sizeof *matcher);
    if (!matcher)
        return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
    matcher->device.index = settings->device_index;
    matcher->bits = bits;
    matcher->rules = rules;
    matcher->max_error = settings->max_error;
    matcher->arena_limit = settings->device_memory;
    matcher->generation = 1;
    return lp_on_device(&matcher->device, error, [&] { return prepare(matcher); });
}

const char *lp_gpu_matcher_name(const lp_gpu_matcher *matcher) {
    return matcher->properties.name;
}

static size_t size_on_device(const lp_gpu_matcher *matcher, lp_descriptor_set set) {
    size_t row = matcher->bits / 8 + sizeof(uint32_t) + (matcher->verifying ? sizeof(latchpipe_keypoint) : 0);
    return lp_padded_rows(set.count) * row;
}

static bool is_resident(const lp_gpu_matcher *matcher, int64_t number) {
    return number != LP_UNNAMED_SET && matcher->residents[number].generation == matcher->generation;
}

static bool fits(const lp_gpu_matcher *matcher, const lp_match_task *task) {
    size_t needed = 0;
    for (int i = 0; i < 2; i++)
        needed += is_resident(matcher, task->numbers[i]) ? 0 : size_on_device(matcher, task->sets[i]);
    return matcher->arena_used + needed <= matcher->arena.size;
}

static void empty_arena(lp_gpu_matcher *matcher) {
    matcher->arena_used = 0;
    matcher->generation++;
}

static cudaError_t make_room(lp_gpu_matcher *matcher, const lp_match_task *task) {
    size_t needed = size_on_device(matcher, task->sets[0]) + size_on_device(matcher, task->sets[1]);
    size_t grown = max(FIRST_ARENA_SIZE, matcher->arena.size * ARENA_GROWTH);
    size_t size = max(needed, min(grown, matcher->arena_limit));
    empty_arena(matcher);
    if (size <= matcher->arena.size)
        return cudaSuccess;
    LP_TRY(cudaStreamSynchronize(matcher->stream));
    return lp_buffer_reserve(&matcher->arena, size, false);
}

static cudaError_t place(lp_gpu_matcher *matcher, const lp_match_task *task, int side,
                         lp_device_set *placed) {
    lp_descriptor_set set = task->sets[side];
    int64_t number = task->numbers[side];
    if (is_resident(matcher, number)) {
        *placed = matcher->residents[number].set;
        return cudaSuccess;
    }
    uint32_t *rows = (uint32_t *)(matcher->arena.bytes + matcher->arena_used);
    uint32_t *keys = rows + (size_t)lp_padded_rows(set.count) * (matcher->bits / 32);
    *placed = {rows, keys, (latchpipe_keypoint *)(keys + lp_padded_rows(set.count)), set.count};
    if (set.count == 0)
        return cudaSuccess;
    matcher->arena_used += size_on_device(matcher, set);
    LP_TRY(cudaMemcpyAsync(rows, set.rows, (size_t)set.count * matcher->bits / 8, cudaMemcpyHostToDevice,
                           matcher->stream));
    if (matcher->verifying)
        LP_TRY(cudaMemcpyAsync(placed->keypoints, task->views[side].keypoints,
                               set.count * sizeof(latchpipe_keypoint), cudaMemcpyHostToDevice,
                               matcher->stream));
    LP_TRY(lp_launch_match_keys(*placed, matcher->bits, matcher->stream));
    if (number != LP_UNNAMED_SET)
        matcher->residents[number] = {matcher->generation, *placed};
    return cudaSuccess;
}

static cudaError_t launch(lp_gpu_matcher *matcher, int first, int end) {
    int most_rows = 0;
    if (first == end)
        return cudaSuccess;
    for (int i = first; i < end; i++)
        most_rows = max(most_rows, matcher->host_tasks[i].sets[0].count);
    LP_TRY(cudaMemcpyAsync(matcher->device_tasks + first, matcher->host_tasks + first,
                           (end - first) * sizeof(lp_device_task), cudaMemcpyHostToDevice, matcher->stream));
    const lp_device_task *tasks = matcher->device_tasks + first;
    if (!matcher->verifying)
        return lp_launch_matching(tasks, end - first, most_rows, matcher->bits, matcher->rules,
                                  matcher->buffers, matcher->stream);
    LP_TRY(lp_launch_search(tasks, end - first, most_rows, matcher->bits, matcher->buffers, false,
                            matcher->stream));
    return lp_launch_verification(&matcher->verifier, first, end, matcher->stream);
}

static void list_verification(lp_gpu_matcher *matcher, const lp_match_task *pair,
                              const lp_device_task *placed) {
    lp_gpu_verifier *verifier = &matcher->verifier;
    lp_verify_task task =
        lp_verify_task_of(pair, matcher->bits, matcher->rules.max_distance, matcher->max_error);
    for (int side = 0; side < 2; side++) {
        task.frames[side].keypoints = placed->sets[side].keypoints;
        task.frames[side].descriptors = (const uint8_t *)placed->sets[side].rows;
    }
    task.nearest = matcher->buffers.nearest + placed->first_slot;
    task.matches = matcher->buffers.matches + placed->first_slot;
    task.geometry = verifier->geometries + placed->index;
    verifier->tasks[placed->index] = task;
}

static cudaError_t run(lp_gpu_matcher *matcher, lp_match_task *tasks, int count, bool verify) {
    if (verify != matcher->verifying || (count && tasks->numbers[0] == LP_UNNAMED_SET))
        empty_arena(matcher);
    matcher->verifying = verify;
    if (verify)
        LP_TRY(lp_gpu_verifier_prepare(&matcher->verifier, matcher->properties.multiProcessorCount));
    int launched = 0;
    for (int i = 0, slot = 0; i < count; slot += tasks[i++].sets[0].count) {
        if (!fits(matcher, &tasks[i])) {
            LP_TRY(launch(matcher, launched, i));
            LP_TRY(make_room(matcher, &tasks[i]));
            launched = i;
        }
        lp_device_task *task = &matcher->host_tasks[i];
        task->first_slot = slot;
        task->index = i;
        for (int side = 0; side < 2; side++)
            LP_TRY(place(matcher, &tasks[i], side, &task->sets[side]));
        if (verify)
            list_verification(matcher, &tasks[i], task);
    }
    LP_TRY(launch(matcher, launched, count));
    LP_TRY(cudaStreamSynchronize(matcher->stream));
    for (int i = 0; i < count; i++) {
        tasks[i].matches = matcher->buffers.matches + matcher->host_tasks[i].first_slot;
        tasks[i].geometry = verify ? &matcher->verifier.geometries[i] : NULL;
        tasks[i].count = verify ? tasks[i].geometry->inliers : matcher->buffers.match_counts[i];
    }
    return cudaSuccess;
}

static bool list_residents(lp_gpu_matcher *matcher, const lp_match_task *tasks, int count) {
    int64_t highest = LP_UNNAMED_SET;
    for (int i = 0; i < count; i++)
        highest = max(highest, max(tasks[i].numbers[0], tasks[i].numbers[1]));
    if (highest < matcher->resident_count)
        return true;
    int64_t grown_count = 2 * highest + 1;
    resident *grown = (resident *)realloc(matcher->residents, grown_count * sizeof *grown);
    if (!grown)
        return false;
    memset(grown + matcher->resident_count, 0, (grown_count - matcher->resident_count) * sizeof *grown);
    matcher->residents = grown;
    matcher->resident_count = grown_count;
    return true;
}

latchpipe_status lp_gpu_matcher_run(lp_gpu_matcher *matcher, lp_match_task *tasks, int count, bool verify,
                                    latchpipe_error *error) {
    if (!list_residents(matcher, tasks, count))
        return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
    return lp_on_device(&matcher->device, error, [&] { return run(matcher, tasks, count, verify); });
}

latchpipe_status lp_gpu_matcher_search_regions(lp_gpu_matcher *matcher, lp_region_task *task, int *count,
                                               latchpipe_error *error) {
    return lp_on_device(&matcher->device, error, [&] {
        return lp_run_region_search(&matcher->regions, task, count, matcher->stream);
    });
}

static cudaError_t release(lp_gpu_matcher *matcher) {
    cudaStreamSynchronize(matcher->stream);
    lp_buffer_free(&matcher->arena);
    lp_buffer_free(&matcher->regions.host);
    lp_buffer_free(&matcher->regions.device);
    lp_gpu_verifier_free(&matcher->verifier);
    cudaFree(matcher->buffers.nearest);
    cudaFree(matcher->buffers.candidates);
    cudaFree(matcher->buffers.candidate_counts);
    cudaFree(matcher->device_tasks);
    cudaFreeHost(matcher->buffers.matches);
    cudaFreeHost(matcher->buffers.match_counts);
    cudaFreeHost(matcher->host_tasks);
    return cudaStreamDestroy(matcher->stream);
}

void lp_gpu_matcher_close(lp_gpu_matcher *matcher) {
    if (matcher && matcher->stream)
        (void)lp_on_device(&matcher->device, NULL, [&] { return release(matcher); });
    if (matcher)
        free(matcher->residents);
    free(matcher);
}
