/* A frame's steps on the CPU. kernels/track/tracker.cu takes the same ones. */
#include "refine/loops.h"
#include "track/loops.h"
#include "track/table.h"

enum { BATCH = 128 }; /* of tracks that go to the aligner together */

typedef struct row_guess {
    int row;
    lp_warp warp;
} row_guess;

struct lp_pyramid_reader {
    const lp_layout *layout;
    const uint16_t *stacked;
};

static inline int lp_share_start(void) {
    return 0;
}

static inline int lp_sum_shares(int value) {
    return value;
}

static inline int lp_least_of_shares(int value) {
    return value;
}

/* A square of a level from (left, top), with each pixel paired with the one below it. If the square passes
 * the level's border, it is made in `copy`, with the border's pixels repeated. */
static inline const uint16_t *square_at(const lp_pyramid_reader *reader, int index, int left, int top,
                                        int side, uint16_t *copy, int *pitch) {
    const lp_level *level = &reader->layout->level[index];
    const uint16_t *stacked = reader->stacked + level->offset;
    *pitch = level->pitch;
    if (left >= 0 && top >= 0 && left + side <= level->width && top + side <= level->height)
        return stacked + top * level->pitch + left;
    for (int y = 0; y < side; y++) {
        const uint16_t *row = stacked + lp_clamp(top + y, 0, level->height - 1) * level->pitch;
        for (int x = 0; x < side; x++) {
            uint16_t pair = row[lp_clamp(left + x, 0, level->width - 1)];
            copy[y * side + x] = top + y < 0 ? (uint16_t)((pair & UINT8_MAX) * 0x101) : pair;
        }
    }
    *pitch = side;
    return copy;
}

static inline void lp_sample_share(const lp_pyramid_reader *reader, int level, int x, int y,
                                   int16_t *samples) {
    typedef uint16_t row __attribute__((vector_size(2 * LP_FLOW_SIDE)));
    uint16_t copy[LP_FLOW_SPAN * LP_FLOW_SPAN], a = x & (LP_SUBPIXELS - 1), b = y & (LP_SUBPIXELS - 1);
    uint16_t not_a = LP_SUBPIXELS - a, not_b = LP_SUBPIXELS - b;
    int pitch;
    const uint16_t *square = square_at(reader, level, x >> LP_SUBPIXEL_BITS, y >> LP_SUBPIXEL_BITS,
                                       LP_FLOW_SIDE + 1, copy, &pitch);
    for (int line = 0; line < LP_FLOW_SIDE; line++) {
        row left, right;
        memcpy(&left, square + line * pitch, sizeof left);
        memcpy(&right, square + line * pitch + 1, sizeof right);
        row upper = (left & UINT8_MAX) * not_a + (right & UINT8_MAX) * a;
        row lower = (left >> 8) * not_a + (right >> 8) * a, blend = (upper * not_b + lower * b + 128) >> 8;
        memcpy(samples + line * LP_FLOW_SIDE, &blend, sizeof blend);
    }
}

static void measure_corners(lp_plane level, uint16_t *strengths) {
    for (int y = LP_CORNER_RIM; y < level.height - LP_CORNER_RIM; y++) {
        const uint8_t *pixels = level.pixels + y * level.pitch + LP_CORNER_RIM;
        uint16_t *row = strengths + y * level.pitch + LP_CORNER_RIM;
        LP_VECTOR_FOR(x, level.width - 2 * LP_CORNER_RIM) {
            row[x] = lp_corner_strength(pixels + x, level.pitch);
        }
    }
}

/* Sets a row of `moved` as it is if the try fails, and returns whether there is a guess. */
static bool guess(const lp_pyramid_reader *reader, const lp_track_state *state, const lp_track_frame *frame,
                  bool is_second, int row, lp_warp *warp) {
    lp_track *track = &state->moved[row];
    if (is_second) {
        if (track->missed == 0)
            return false;
        lp_move_with_neighbours(state, frame, row, track);
        *warp = track->warp;
    } else {
        *track = lp_coasted(frame, state->tracks[row]);
        if (track->missed > 1)
            return false;
        *warp = lp_guess_by_flow(reader, state, row, track->warp);
    }
    return lp_is_plausible(state, frame, warp);
}

/* Aligns the patches of one width for the rows that are not yet found. */
static void try_guesses(const lp_pyramid_reader *reader, const lp_track_state *state,
                        const lp_track_frame *frame, const row_guess *guesses, int count, int width) {
    const row_guess *tried[BATCH];
    const lp_patch *patches[BATCH];
    lp_alignment results[BATCH];
    int left = 0;
    for (const row_guess *each = guesses; each < guesses + count; each++)
        if (state->moved[each->row].missed) {
            results[left].warp = lp_warp_for(each->warp, width);
            patches[left] = &state->patches[each->row].of[width];
            tried[left++] = each;
        }
    if (left > 0)
        LP_ISA(lp_align_patches)(reader->layout, reader->stacked, patches, left, results);
    for (int i = 0; i < left; i++)
        lp_judge_alignment(state, frame, tried[i]->row, &tried[i]->warp, width, &results[i],
                           &state->moved[tried[i]->row]);
}

static void try_tracks(const lp_pyramid_reader *reader, const lp_track_state *state,
                       const lp_track_frame *frame, bool is_second) {
    for (int row = 0; row < state->totals->rows;) {
        row_guess guesses[BATCH];
        int count = 0;
        for (; row < state->totals->rows && count < BATCH; row++) {
            guesses[count].row = row;
            count += guess(reader, state, frame, is_second, row, &guesses[count].warp);
        }
        try_guesses(reader, state, frame, guesses, count, LP_NARROW);
        if (!is_second)
            try_guesses(reader, state, frame, guesses, count, LP_WIDE);
    }
}

static void cut_flow_patches(const lp_pyramid_reader *reader, const lp_track_state *state, int row) {
    const lp_warp *warp = &state->tracks[row].warp;
    for (int index = 0, level = state->finest + 1; index < state->flow_levels; index++, level++) {
        uint16_t copy[LP_FLOW_SPAN * LP_FLOW_SPAN];
        int pitch;
        const uint16_t *square = square_at(reader, level, lp_flow_start(warp->x, level) - 1,
                                           lp_flow_start(warp->y, level) - 1, LP_FLOW_SPAN, copy, &pitch);
        uint8_t *restrict pixels = state->flow_patches[row * state->flow_levels + index].pixels;
        for (int y = 0; y < LP_FLOW_SPAN; y++)
            for (int x = 0; x < LP_FLOW_SPAN; x++)
                pixels[y * LP_FLOW_SPAN + x] = (uint8_t)square[y * pitch + x];
    }
}

/* A track only moves to an earlier row, so the patches are compacted in place. */
static void fill_table(const lp_pyramid_reader *reader, const lp_track_state *state,
                       const lp_track_frame *frame) {
    int rows = state->totals->rows, first_new = 0;
    for (int row = 0; row < rows; row++) {
        lp_row_origin origin = state->origins[row];
        const lp_track *track = &state->tracks[row];
        state->tracks[row] = lp_planned_track(state, row);
        first_new += origin.index >= 0;
        if (origin.index > row)
            state->patches[row] = state->patches[origin.index];
        if (track->missed)
            continue;
        cut_flow_patches(reader, state, row);
        frame->keypoints[origin.output] = lp_keypoint_of_track(state, frame, track);
        frame->ids[origin.output] = track->id;
    }
    for (int first = first_new; first < rows; first += BATCH) {
        lp_warp warps[BATCH * LP_WIDTHS];
        int count = lp_min(BATCH, rows - first) * LP_WIDTHS;
        for (int i = 0; i < count; i++)
            warps[i] = lp_warp_for(state->tracks[first + i / LP_WIDTHS].warp, i % LP_WIDTHS);
        LP_ISA(lp_cut_patches)
        (reader->layout, reader->stacked, warps, count, (lp_patch *)(state->patches + first));
    }
}

void LP_ISA(lp_track_steps)(const lp_track_state *state, const lp_track_frame *frame,
                            const uint16_t *stacked) {
    const lp_pyramid_reader reader = {&state->layout, stacked};
    int rows = state->totals->rows, cells = state->columns * state->rows;
    try_tracks(&reader, state, frame, false);
    lp_gather_motions(state, frame);
    try_tracks(&reader, state, frame, true);
    for (int row = 0; row < rows; row++)
        if (state->moved[row].missed == 0)
            lp_enter_cell(state, row, &state->moved[row]);
    for (int row = 0; row < rows; row++)
        lp_classify_row(state, row);
    measure_corners(frame->corner_level, frame->strengths);
    for (int cell = 0; cell < cells; cell++)
        lp_make_offer(state, frame, cell);
    for (int cell = 0; cell < cells; cell++)
        lp_grade_offer(state, cell);
    lp_plan_table(state);
    fill_table(&reader, state, frame);
}
