/* A thread block is the team that verifies a pair. Pairs differ a hundredfold in their work, so each block
 * takes the next one when it is done, and has one workspace for them all. */
#include "kernels/matching/verify.cuh"

#include "match/verification/steps.h"

/* A multiprocessor has the registers for this many threads: one team, or two where there are pairs enough. */
enum { MULTIPROCESSOR_THREADS = 512, TEAMS_PER_MULTIPROCESSOR = 2 };
static const size_t MOST_WORKSPACE_BYTES = (size_t)512 << 20;

__global__ static void __launch_bounds__(MULTIPROCESSOR_THREADS, 1)
    verify_kernel(lp_gpu_verifier batch, int first, int end, size_t workspace_size) {
    __shared__ lp_verify_task task;
    for (;;) {
        int index = lp_is_leader() ? first + atomicAdd(batch.tasks_taken, 1) : 0;
        lp_team_share(&index);
        if (index >= end)
            return;
        LP_FOR_EACH(word, sizeof task / sizeof(int)) {
            ((int *)&task)[word] = ((const int *)&batch.tasks[index])[word];
        }
        lp_barrier();
        lp_arena arena = {batch.workspaces.bytes + blockIdx.x * workspace_size, 0};
        lp_verifier verifier = lp_verifier_take(&arena, task.frames[0].count, task.frames[1].count);
        lp_verify(&verifier, &task);
    }
}

cudaError_t lp_gpu_verifier_prepare(lp_gpu_verifier *verifier, int multiprocessors) {
    if (!verifier->tasks)
        LP_TRY(cudaMallocHost(&verifier->tasks, LP_MAX_BATCH_TASKS * sizeof(lp_verify_task)));
    if (!verifier->geometries)
        LP_TRY(cudaMallocHost(&verifier->geometries, LP_MAX_BATCH_TASKS * sizeof(latchpipe_geometry)));
    if (!verifier->tasks_taken)
        LP_TRY(cudaMalloc(&verifier->tasks_taken, sizeof(int)));
    verifier->multiprocessors = multiprocessors;
    return cudaSuccess;
}

cudaError_t lp_launch_verification(lp_gpu_verifier *verifier, int first, int end, cudaStream_t stream) {
    int most_rows[2] = {};
    for (int i = first; i < end; i++)
        for (int side = 0; side < 2; side++)
            most_rows[side] = max(most_rows[side], verifier->tasks[i].frames[side].count);
    lp_arena workspace = {};
    lp_verifier_take(&workspace, most_rows[0], most_rows[1]);
    int teams = min(end - first, verifier->multiprocessors * TEAMS_PER_MULTIPROCESSOR);
    teams = (int)min((size_t)teams, max((size_t)1, MOST_WORKSPACE_BYTES / workspace.used));
    size_t size = teams * workspace.used;
    if (size > verifier->workspaces.size) {
        LP_TRY(cudaStreamSynchronize(stream));
        LP_TRY(
            lp_buffer_reserve(&verifier->workspaces, size + size / 4, false)); /* so that it seldom grows */
    }
    LP_TRY(cudaMemsetAsync(verifier->tasks_taken, 0, sizeof(int), stream));
    int threads = MULTIPROCESSOR_THREADS / lp_divide_up(teams, verifier->multiprocessors);
    const void *arguments[] = {verifier, &first, &end, &workspace.used};
    return lp_launch((const void *)verify_kernel, teams, threads, arguments, stream);
}

void lp_gpu_verifier_free(lp_gpu_verifier *verifier) {
    cudaFreeHost(verifier->tasks);
    cudaFreeHost(verifier->geometries);
    cudaFree(verifier->tasks_taken);
    lp_buffer_free(&verifier->workspaces);
}
