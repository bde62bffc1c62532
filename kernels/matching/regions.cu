/* One search is a few hundred thousand steps, so its time is latency: one copy, one block, one wait. */
#include "kernels/matching/regions.cuh"

enum { TEAM_THREADS = 1024 };

__global__ static void __launch_bounds__(TEAM_THREADS)
    regions_kernel(lp_region_task task, lp_region_workspace workspace, int *count) {
    int found = lp_search_regions(&task, &workspace);
    if (lp_is_leader())
        *count = found;
}

/* Gives an input its place in both arenas, which advance in step, and stages it in the host's. */
template <typename type>
static void stage(const type **array, size_t count, lp_arena *host, lp_arena *device) {
    type *staged = LP_TAKE(host, type, count), *placed = LP_TAKE(device, type, count);
    if (staged)
        memcpy(staged, *array, count * sizeof(type));
    *array = placed;
}

struct layout {
    lp_region_task task;
    lp_region_workspace workspace;
    size_t input_size;
    int *count;
};

static layout lay_out(lp_region_task task, lp_arena *host, lp_arena *device) {
    size_t queries = task.queries.count, targets = task.targets.count;
    stage(&task.queries.rows, queries * task.bits / 8, host, device);
    stage(&task.targets.rows, targets * task.bits / 8, host, device);
    stage(&task.regions, queries, host, device);
    stage(&task.keypoints, targets, host, device);
    size_t input_size = host->used;
    task.matches = LP_TAKE(host, latchpipe_match, queries);
    return {task, lp_region_workspace_take(device, queries, targets), input_size, LP_TAKE(host, int, 1)};
}

cudaError_t lp_run_region_search(lp_region_buffers *buffers, lp_region_task *task, int *count,
                                 cudaStream_t stream) {
    lp_arena host = {}, device = {};
    lay_out(*task, &host, &device);
    if (host.used > buffers->host.size ||
        device.used > buffers->device.size) { /* with room, so that they seldom grow */
        LP_TRY(lp_buffer_reserve(&buffers->host, 2 * host.used, true));
        LP_TRY(lp_buffer_reserve(&buffers->device, 2 * device.used, false));
    }
    host = {buffers->host.bytes, 0};
    device = {buffers->device.bytes, 0};
    layout placed = lay_out(*task, &host, &device);
    LP_TRY(cudaMemcpyAsync(device.base, host.base, placed.input_size, cudaMemcpyHostToDevice, stream));
    const void *arguments[] = {&placed.task, &placed.workspace, &placed.count};
    LP_TRY(lp_launch((const void *)regions_kernel, 1, TEAM_THREADS, arguments, stream));
    LP_TRY(cudaStreamSynchronize(stream));
    task->matches = placed.task.matches;
    *count = *placed.count;
    return cudaSuccess;
}
