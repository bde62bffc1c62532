/* The kernels for track/. A warp takes a track, a thread takes a cell, and one block takes each step that
 * needs all the tracks. They are launched one by one, since each frame has its own prediction. */
#include "kernels/track/tracker.cuh"

#include "kernels/refine/align.cuh"
#include "track/table.h"

enum { WARPS = 4, THREADS = WARPS * LP_WARP, TEAM_THREADS = 1024, RESIDENT_BLOCKS = 4 };

struct lp_pyramid_reader {
    cudaTextureObject_t levels[LP_MAX_LEVELS];
};

/* Every kernel's argument. */
struct step_inputs {
    lp_track_state state;
    lp_track_frame frame;
    lp_pyramid_reader reader;
    int *counts[2]; /* where the number of live tracks goes: for the next kernels, and for the host */
};

LP_PER_TRACK int lp_share_start(void) {
    return threadIdx.x % LP_WARP * LP_SHARE;
}

LP_PER_TRACK int lp_sum_shares(int value) {
    return lp_sum_of_warp(value);
}

LP_PER_TRACK int lp_least_of_shares(int value) {
    return lp_warp_reduce(value, [](int a, int b) { return min(a, b); });
}

LP_PER_TRACK void lp_sample_share(const lp_pyramid_reader *reader, int level, int x, int y,
                                  int16_t *samples) {
    int start = lp_share_start();
    for (int i = 0; i < LP_SHARE; i++)
        samples[i] =
            lp_fetched_sample(lp_fetch(reader->levels[level], x + (start % LP_FLOW_SIDE + i) * LP_SUBPIXELS,
                                       y + start / LP_FLOW_SIDE * LP_SUBPIXELS));
}

/* From Hopper on, a kernel can be launched while the previous one ends (programmatic dependent launch). It
 * calls this before it touches memory. */
static __device__ __forceinline__ void await_previous_kernel(void) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

static __global__ void strength_kernel(const __grid_constant__ step_inputs in) {
    const lp_plane level = in.frame.corner_level;
    int x = blockIdx.x * THREADS + threadIdx.x + LP_CORNER_RIM, y = blockIdx.y + LP_CORNER_RIM;
    if (x < level.width - LP_CORNER_RIM && y < level.height - LP_CORNER_RIM)
        in.frame.strengths[y * level.pitch + x] =
            lp_corner_strength(level.pixels + y * level.pitch + x, level.pitch);
}

/* Aligns a row's first patches from a guess, until one is found. */
LP_PER_TRACK void try_guess(const step_inputs &in, int row, lp_warp guess, int widths, lp_track *track) {
    __shared__ uint64_t copies[WARPS][LP_WARP];
    if (!lp_is_plausible(&in.state, &in.frame, &guess))
        return;
#pragma unroll 1
    for (int width = 0; width < widths && track->missed; width++) {
        lp_alignment result =
            lp_warp_align(in.reader.levels, &in.state.layout, &in.state.patches[row].of[width],
                          lp_warp_for(guess, width), copies[lp_warp_in_block()]);
        lp_judge_alignment(&in.state, &in.frame, row, &guess, width, &result, track);
        __syncwarp(); /* every lane has read the copy */
    }
}

static __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    first_try_kernel(const __grid_constant__ step_inputs in) {
    const lp_track_state *state = &in.state;
    int row = blockIdx.x * WARPS + lp_warp_in_block(), lane = threadIdx.x % LP_WARP;
    if (row >= state->totals->rows)
        return;
    ((uint4 *)&state->moved_patches[row])[lane] = ((const uint4 *)&state->patches[row])[lane];
    lp_track track = lp_coasted(&in.frame, state->tracks[row]);
    if (track.missed == 1)
        try_guess(in, row, lp_guess_by_flow(&in.reader, state, row, track.warp), LP_WIDTHS, &track);
    if (lane == 0)
        state->moved[row] = track;
}

static __global__ void __launch_bounds__(TEAM_THREADS) motion_kernel(const __grid_constant__ step_inputs in) {
    await_previous_kernel();
    lp_gather_motions(&in.state, &in.frame);
}

static __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    second_try_kernel(const __grid_constant__ step_inputs in) {
    await_previous_kernel();
    const lp_track_state *state = &in.state;
    int row = blockIdx.x * WARPS + lp_warp_in_block();
    if (row >= state->totals->rows)
        return;
    lp_track track = state->moved[row];
    if (track.missed) {
        lp_move_with_neighbours(state, &in.frame, row, &track);
        try_guess(in, row, track.warp, 1, &track);
    }
    __syncwarp(); /* every lane has read the row */
    if (threadIdx.x % LP_WARP > 0)
        return;
    state->moved[row] = track;
    if (track.missed == 0)
        lp_enter_cell(state, row, &track);
}

/* The first threads take the cells, and the others the rows. */
static __global__ void offer_kernel(const __grid_constant__ step_inputs in) {
    await_previous_kernel();
    int index = blockIdx.x * THREADS + threadIdx.x, cells = in.state.columns * in.state.rows;
    if (index < cells)
        lp_make_offer(&in.state, &in.frame, index);
    else if (index - cells < in.state.totals->rows)
        lp_classify_row(&in.state, index - cells);
}

static __global__ void grade_kernel(const __grid_constant__ step_inputs in) {
    await_previous_kernel();
    int cell = blockIdx.x * THREADS + threadIdx.x;
    if (cell < in.state.columns * in.state.rows)
        lp_grade_offer(&in.state, cell);
}

static __global__ void __launch_bounds__(TEAM_THREADS) plan_kernel(const __grid_constant__ step_inputs in) {
    await_previous_kernel();
    lp_plan_table(&in.state);
    if (lp_is_leader())
        *in.counts[0] = *in.counts[1] = in.state.totals->live;
}

/* A lane takes four pixels of each level's patch. */
LP_PER_TRACK void cut_flow_patches(const step_inputs &in, int row, const lp_warp &warp) {
    const int lane = threadIdx.x % LP_WARP, each = sizeof(uint32_t);
#pragma unroll
    for (int index = 0; index < LP_FLOW_LEVELS; index++) {
        if (index >= in.state.flow_levels || lane * each >= sizeof(lp_flow_patch))
            return;
        int level = in.state.finest + 1 + index;
        int left = lp_flow_start(warp.x, level) - 1, top = lp_flow_start(warp.y, level) - 1;
        uint32_t pixels = 0;
        for (int i = 0; i < each; i++) {
            int x = left + (lane * each + i) % LP_FLOW_SPAN, y = top + (lane * each + i) / LP_FLOW_SPAN;
            pixels |= (uint32_t)lp_fetched_sample(
                          lp_fetch(in.reader.levels[level], x * LP_SUBPIXELS, y * LP_SUBPIXELS))
                      << 8 * i;
        }
        ((uint32_t *)&in.state.flow_patches[row * in.state.flow_levels + index])[lane] = pixels;
    }
}

static __global__ void fill_kernel(const __grid_constant__ step_inputs in) {
    await_previous_kernel();
    const lp_track_state *state = &in.state;
    int row = blockIdx.x * WARPS + lp_warp_in_block(), lane = threadIdx.x % LP_WARP;
    if (row >= state->totals->rows)
        return;
    lp_row_origin origin = state->origins[row];
    lp_track track = lp_planned_track(state, row);
    static_assert(sizeof(lp_first_patches) == LP_WARP * sizeof(uint4), "a lane copies one vector");
    if (origin.index >= 0)
        ((uint4 *)&state->patches[row])[lane] = ((const uint4 *)&state->moved_patches[origin.index])[lane];
    for (int width = 0; width < LP_WIDTHS && origin.index < 0; width++)
        ((uint64_t *)&state->patches[row].of[width])[lane] =
            lp_warp_cut(in.reader.levels, &state->layout, lp_warp_for(track.warp, width));
    if (lane == 0)
        state->tracks[row] = track;
    if (track.missed)
        return;
    if (lane == 0) {
        in.frame.keypoints[origin.output] = lp_keypoint_of_track(state, &in.frame, &track);
        in.frame.ids[origin.output] = track.id;
    }
    cut_flow_patches(in, row, track.warp);
}

/* Ends every track. Their number so far stays. */
static cudaError_t take_layout(lp_gpu_tracker *tracker, const lp_config *config, const lp_layout *layout,
                               cudaStream_t stream) {
    if (!tracker->tracked) {
        cudaFuncAttributes compiled; /* a new GPU may be running code for an older one */
        LP_TRY(cudaFuncGetAttributes(&compiled, motion_kernel));
        tracker->launches_early = compiled.ptxVersion >= 90;
        LP_TRY(lp_buffer_reserve(&tracker->totals, sizeof(lp_track_totals), false));
        LP_TRY(cudaMemsetAsync(tracker->totals.bytes, 0, sizeof(lp_track_totals), stream));
        LP_TRY(cudaEventCreateWithFlags(&tracker->tracked, cudaEventDisableTiming));
    }
    LP_TRY(cudaEventSynchronize(tracker->tracked));
    lp_track_state state = tracker->state = {};
    lp_arena arena = {};
    lp_track_state_lay_out(&state, config, layout, &arena);
    LP_TRY(lp_buffer_reserve(&tracker->memory, arena.used, false));
    LP_TRY(cudaMemsetAsync(tracker->memory.bytes, 0, arena.used, stream));
    arena = {tracker->memory.bytes, 0};
    lp_track_state_lay_out(&state, config, layout, &arena);
    state.totals = (lp_track_totals *)tracker->totals.bytes;
    LP_TRY(cudaMemsetAsync(&state.totals->rows, 0, sizeof state.totals->rows, stream));
    tracker->state = state;
    return cudaSuccess;
}

cudaError_t lp_gpu_track(lp_gpu_tracker *tracker, const lp_device_frame *frame, const lp_config *config,
                         cudaStream_t stream) {
    const lp_layout *layout = &frame->maps.layout;
    if (memcmp(layout, &tracker->state.layout, sizeof *layout) != 0)
        LP_TRY(take_layout(tracker, config, layout, stream));
    const lp_track_state *state = &tracker->state;
    lp_plane level = lp_plane_of(frame->pyramid, &layout->level[state->finest + 1]);
    step_inputs in = {*state,
                      {level,
                       frame->maps.response,
                       frame->maps.statistics,
                       frame->maps.blocked,
                       {},
                       frame->keypoints,
                       frame->results.ids},
                      {},
                      {&frame->tallies->starts[LP_CELLS], frame->results.count}};
    lp_track_frame_predict(&in.frame, config, layout);
    memcpy(in.reader.levels, frame->textures, sizeof in.reader.levels);
    const void *arguments[] = {&in};
    auto launch = [&](void (*kernel)(step_inputs), dim3 blocks, int threads) {
        return lp_launch((const void *)kernel, blocks, threads, arguments, stream);
    };
    auto launch_early = [&](void (*kernel)(step_inputs), dim3 blocks, int threads) {
        cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
        early.val.programmaticStreamSerializationAllowed = 1;
        return tracker->launches_early
                   ? lp_launch_with(early, (const void *)kernel, blocks, threads, arguments, stream)
                   : launch(kernel, blocks, threads);
    };
    int by_rows = lp_divide_up(state->capacity, WARPS), cells = state->columns * state->rows;
    LP_TRY(launch(strength_kernel, dim3(lp_divide_up(level.width, THREADS), level.height), THREADS));
    LP_TRY(cudaStreamWaitEvent(stream, tracker->tracked));
    LP_TRY(launch(first_try_kernel, by_rows, THREADS));
    LP_TRY(launch_early(motion_kernel, 1, TEAM_THREADS));
    LP_TRY(launch_early(second_try_kernel, by_rows, THREADS));
    LP_TRY(launch_early(offer_kernel, lp_divide_up(cells + state->capacity, THREADS), THREADS));
    LP_TRY(launch_early(grade_kernel, lp_divide_up(cells, THREADS), THREADS));
    LP_TRY(launch_early(plan_kernel, 1, TEAM_THREADS));
    LP_TRY(launch_early(fill_kernel, by_rows, THREADS));
    return cudaEventRecord(tracker->tracked, stream);
}

void lp_gpu_tracker_free(lp_gpu_tracker *tracker) {
    lp_buffer_free(&tracker->memory);
    lp_buffer_free(&tracker->totals);
    if (tracker->tracked)
        (void)cudaEventDestroy(tracker->tracked);
}
