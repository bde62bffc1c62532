/* Times each stage's kernels from CUDA events, which add a few microseconds to each, and describing alone.
 *
 *     bench_kernels INPUT
 *
 * Describing alone takes the keypoints of a large frame, and leaves the descriptors on the device. */
extern "C" {
#include "bench/workload.h"
}
#include "kernels/slot.cuh"

#include <stdlib.h>

enum { RUNS = 101, MAX_STAGES = 5 };

static void check(cudaError_t result) {
    latchpipe_error error;
    insist(lp_cuda_status(result, &error), &error);
}

/* Fills `microseconds` with each stage's median. */
static void time_stages(const lp_slot *slot, const lp_recipe *recipe, lp_stage *const *stages, int count,
                        double *microseconds) {
    cudaEvent_t events[MAX_STAGES + 1];
    lp_chain chain = lp_chain_begin();
    for (int i = 0; i <= count; i++) {
        check(cudaEventCreate(&events[i]));
        lp_chain_event(&chain, events[i]);
        if (i < count)
            stages[i](&chain, &slot->frame, recipe);
    }
    cudaGraphExec_t graph;
    check(lp_chain_end(&chain, &graph));
    double times[MAX_STAGES][RUNS];
    for (int run = 0; run < RUNS; run++) {
        check(cudaGraphLaunch(graph, slot->stream));
        check(cudaStreamSynchronize(slot->stream));
        for (int i = 0; i < count; i++) {
            float milliseconds;
            check(cudaEventElapsedTime(&milliseconds, events[i], events[i + 1]));
            times[i][run] = milliseconds * 1e3;
        }
    }
    for (int i = 0; i < count; i++)
        microseconds[i] = median(times[i], RUNS);
    for (int i = 0; i <= count; i++)
        check(cudaEventDestroy(events[i]));
    check(cudaGraphExecDestroy(graph));
}

static void run(const lp_pictures *footage, lp_recipe *recipe, int width, int height, int keypoints) {
    recipe->max_keypoints = keypoints;
    lp_slot_context context = {};
    lp_slot slot = {};
    lp_layout layout;
    lp_layout_init(&layout, width, height, 0);
    workload work =
        make_workload(footage, FOOTAGE, width, height, LATCHPIPE_FORMAT_GREY, LATCHPIPE_MEMORY_CUDA);
    check(lp_slot_context_init(&context, recipe, false));
    check(lp_slot_send(&slot, &context, &work.frames[0], &layout));

    lp_stage *const stages[MAX_STAGES] = {lp_chain_pyramid, lp_chain_response, lp_chain_select, lp_chain_pose,
                                          lp_chain_describe};
    double times[MAX_STAGES], alone;
    time_stages(&slot, recipe, stages, MAX_STAGES, times);
    int count = *slot.frame.results.count;

    lp_buffer results = {};
    check(lp_buffer_reserve(&results, slot.results.size, false));
    slot.frame.results.keypoints = (latchpipe_keypoint *)results.bytes;
    slot.frame.results.descriptors = (uint8_t *)(slot.frame.results.keypoints + count);
    time_stages(&slot, recipe, &stages[MAX_STAGES - 1], 1, &alone);
    printf("%dx%d, %d keypoints: pyramid %.1f, response %.1f, select %.1f, pose %.1f, describe %.1f us; "
           "describing alone %.2f ns each\n",
           width, height, count, times[0], times[1], times[2], times[3], times[4], alone * 1e3 / count);
    lp_buffer_free(&results);
    lp_slot_free(&slot);
    lp_slot_context_free(&context);
    free_workload(&work);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: bench_kernels INPUT\n", stderr);
        return 2;
    }
    static lp_recipe recipe;
    lp_arrangement arrangement;
    latchpipe_error error;
    insist(lp_arrangement_parse(lp_builtin_arrangement, &arrangement, &error), &error);
    lp_model_init(&recipe.model, &arrangement);
    recipe.bits = LP_MAX_BITS;
    check(cudaSetDevice(0));
    lp_pictures footage = read_footage(argv[1]);
    run(&footage, &recipe, 1920, 1080, 2000);
    run(&footage, &recipe, 7680, 4320, 200000);
    lp_pictures_free(&footage);
    return EXIT_SUCCESS;
}
