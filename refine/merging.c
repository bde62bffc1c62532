/* Two tracks are one point if they coincide in a view: their keypoints were not matched with each other, or
 * the detector found the point twice. The longer track takes over the other's observations. Each is moved by
 * the small offset between the two, through its own affine map, so it needs no new alignment. */
#include "match/grid.h"
#include "refine/track_index.h"
#include "refine/tracks.h"

enum { MAX_SEARCHED = 64 }; /* points in a row of cells, however they crowd */

static bool is_longer(const int32_t *lengths, int32_t track, int32_t other) {
    return lengths[track] != lengths[other] ? lengths[track] > lengths[other] : track < other;
}

static int32_t find_coincidence(const lp_observation *all, const lp_point_grid *grid, const int32_t *lengths,
                                int row) {
    const float reach = 1.5f, max_scale_ratio = 2; /* the first in samples */
    const lp_warp *own = &all[row].warp;
    float spacing = lp_spacing_of(own), radius = reach * spacing;
    lp_cell_window window = lp_window_within(grid, own->x, own->y, radius);
    int32_t best = row;
    for (int line = window.top; line <= window.bottom; line++) {
        int start = lp_row_start(grid, window, line);
        for (int i = start, end = lp_min(lp_row_end(grid, window, line), start + MAX_SEARCHED); i < end;
             i++) {
            const lp_observation *other = &all[grid->order[i]];
            float dx = other->warp.x - own->x, dy = other->warp.y - own->y;
            if (dx * dx + dy * dy >= radius * radius || other->track == LP_NO_TRACK ||
                !is_longer(lengths, other->track, all[best].track))
                continue;
            float ratio = lp_spacing_of(&other->warp) / spacing;
            if (ratio < max_scale_ratio && ratio * max_scale_ratio > 1)
                best = grid->order[i];
        }
    }
    return best == row ? LP_NO_ROW : best;
}

bool lp_find_coincidences(const lp_view *view, const int32_t *lengths, int32_t *rows) {
    int count = lp_row_count(view);
    lp_arena arena = {0};
    (void)lp_grid_take(&arena, count);
    arena = (lp_arena){.base = calloc(1, arena.used + (size_t)(count + 1) * sizeof(lp_observation))};
    if (!arena.base)
        return false;
    lp_point_grid grid = lp_grid_take(&arena, count);
    lp_observation *all = LP_TAKE(&arena, lp_observation, count);
    for (int row = 0; row < count; row++)
        all[row] = *lp_observation_at(view, row);
    lp_grid_build(&grid, &all->warp.x, sizeof *all / sizeof(float), count);
    for (int row = 0; row < count; row++)
        rows[row] = all[row].track == LP_NO_TRACK ? LP_NO_ROW : find_coincidence(all, &grid, lengths, row);
    free(arena.base);
    return true;
}

void lp_choose_mergers(const lp_view *view, const int32_t *lengths, const int32_t *rows, lp_merger *mergers) {
    for (int row = 0; row < lp_row_count(view); row++) {
        if (rows[row] == LP_NO_ROW)
            continue;
        const lp_observation *own = lp_observation_at(view, row), *other = lp_observation_at(view, rows[row]);
        lp_merger *merger = &mergers[own->track];
        if (merger->into && !is_longer(lengths, other->track, merger->into - 1))
            continue;
        lp_complex offset = lp_offset_to(&own->warp, other->warp.x, other->warp.y);
        *merger = (lp_merger){other->track + 1, offset.re, offset.im};
    }
}

bool lp_merge_tracks(const lp_view *view, const lp_merger *mergers) {
    lp_track_index index = lp_track_index_make(lp_row_count(view));
    if (!index.entries)
        return false;
    for (int row = 0; row < lp_row_count(view); row++) {
        lp_observation *own = lp_observation_at(view, row);
        if (own->track == LP_NO_TRACK)
            continue;
        /* Offsets would add up along a chain, so a track that is merged away takes in no other. */
        const lp_merger *merger = &mergers[own->track];
        bool merged = merger->into && !mergers[merger->into - 1].into;
        if (merged)
            *own = (lp_observation){merger->into - 1, lp_shifted(own->warp, merger->u, merger->v)};
        lp_track_entry *entry = lp_track_entry_of(index, own->track);
        if (entry->row == LP_NO_ROW) {
            *entry = (lp_track_entry){own->track, row};
            continue;
        }
        /* The earlier row is kept, since it may be a keypoint's; and the track's own alignment. */
        if (!merged)
            *lp_observation_at(view, entry->row) = *own;
        own->track = LP_NO_TRACK;
    }
    free(index.entries);
    return true;
}
