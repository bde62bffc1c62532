#include "refine/completion.h"

#include "match/grid.h"
#include "refine/pair_test.h"
#include "refine/track_index.h"

enum {
    MAX_SOURCES = 16,            /* paired views from which tracks are taken */
    CANDIDATES_PER_KEYPOINT = 6, /* which bounds the work and the rows of a view, however many pairs it has */
    MAX_TRIES = 3,               /* of one track */
    MAX_ROUNDS = 16,
};

/* A track that the view has or might have. Its own keypoints come first. */
typedef struct candidate {
    int32_t track;
    lp_warp warp;     /* where it is, or else this round's guess */
    float confidence; /* in that guess; 0 if there is none */
    int source, row;  /* that it was guessed from */
    int tries;
    lp_complex tried[MAX_TRIES];
} candidate;

typedef struct source {
    const lp_view *view;
    lp_pair_test model;
    bool is_first;       /* in its pair */
    int32_t *candidates; /* of each keypoint; the one past the capacity stands for none */
    uint8_t *used;    /* for each keypoint, how many placed neighbours it had when it was last guessed from */
    int32_t *waiting; /* the keypoints that may still give a guess */
    int waiting_count;
} source;

struct lp_completion {
    const lp_view *view;
    source sources[MAX_SOURCES];
    int source_count;
    lp_track_index index; /* to the candidates */
    candidate *candidates;
    bool *placed;
    int count, capacity;
    int32_t *proposed;
    int proposed_count, rounds;
    lp_point_grid keypoints; /* of a masked view */
};

static void lay_out(lp_completion *self, lp_arena *arena) {
    self->index.entries = LP_TAKE(arena, lp_track_entry, 1 << self->index.bits);
    self->candidates = LP_TAKE(arena, candidate, self->capacity);
    self->placed = LP_TAKE(arena, bool, self->capacity + 1);
    self->proposed = LP_TAKE(arena, int32_t, self->capacity);
    self->keypoints = lp_grid_take(arena, self->view->keypoint_count);
    for (source *from = self->sources; from < self->sources + self->source_count; from++) {
        /* Its first element is that of LP_NO_ROW. */
        from->candidates = LP_TAKE(arena, int32_t, from->view->keypoint_count + 1);
        from->used = LP_TAKE(arena, uint8_t, from->view->keypoint_count);
        from->waiting = LP_TAKE(arena, int32_t, from->view->keypoint_count);
    }
}

/* Past the border a picture only repeats its edge, which would pull a patch aside. */
static bool is_inside(const lp_view *view, const lp_warp *warp) {
    const float margin_samples = 6;
    float margin = margin_samples * lp_spacing_of(warp);
    return warp->x >= margin && warp->x <= (float)view->width - 1 - margin && warp->y >= margin &&
           warp->y <= (float)view->height - 1 - margin;
}

static int32_t candidate_for(lp_completion *self, const lp_observation *seen) {
    lp_track_entry *entry = lp_track_entry_of(self->index, seen->track);
    if (entry->row == LP_NO_ROW && self->count < self->capacity) {
        self->candidates[self->count] = (candidate){seen->track, .warp = seen->warp};
        *entry = (lp_track_entry){seen->track, self->count++};
    }
    return entry->row == LP_NO_ROW ? self->capacity : entry->row;
}

/* Where room is short, matched keypoints go before lone ones; and the pairs with few matches, which gain
 * most, before those with many. */
static void list_candidates(lp_completion *self, const int32_t *lengths) {
    memset(self->index.entries, -1, sizeof *self->index.entries << self->index.bits);
    memset(self->placed, 0, (size_t)self->capacity + 1);
    for (int row = 0; row < self->view->keypoint_count; row++)
        self->placed[candidate_for(self, &self->view->at_keypoints[row])] = true;
    for (int lone = 0; lone < 2; lone++)
        for (int i = self->source_count - 1; i >= 0; i--) {
            const lp_view *view = self->sources[i].view;
            for (int row = 0; row < view->keypoint_count; row++)
                if ((lengths[view->at_keypoints[row].track] <= 1) == lone)
                    self->sources[i].candidates[row + 1] = candidate_for(self, &view->at_keypoints[row]);
        }
    for (source *from = self->sources; from < self->sources + self->source_count; from++) {
        *from->candidates++ = self->capacity;
        memset(from->used, 0, (size_t)from->view->keypoint_count);
        for (int row = 0; row < from->view->keypoint_count; row++)
            if (from->candidates[row] < self->capacity &&
                is_inside(from->view, &from->view->at_keypoints[row].warp))
                from->waiting[from->waiting_count++] = row;
    }
}

lp_completion *lp_completion_open(const lp_view *view, const int32_t *lengths, double max_error) {
    lp_completion plan = {.view = view, .source_count = lp_min(view->pair_count, MAX_SOURCES)};
    int most = view->keypoint_count, offered = 0;
    for (int i = 0; i < plan.source_count; i++) {
        const lp_view_pair *pair = view->pairs[(int64_t)i * view->pair_count / plan.source_count];
        bool is_first = pair->views[0] != view;
        plan.sources[i] =
            (source){pair->views[!is_first], lp_pair_test_of(pair, max_error), .is_first = is_first};
        most = lp_max(most, plan.sources[i].view->keypoint_count);
        offered += plan.sources[i].view->keypoint_count;
    }
    plan.capacity = view->keypoint_count + lp_min(offered, CANDIDATES_PER_KEYPOINT * most);
    plan.index.bits = lp_track_index_bits(plan.capacity);
    lp_arena arena = {0};
    (void)LP_TAKE(&arena, lp_completion, 1);
    lay_out(&plan, &arena);
    arena = (lp_arena){.base = malloc(arena.used)};
    if (!arena.base)
        return NULL;
    lp_completion *self = LP_TAKE(&arena, lp_completion, 1);
    *self = plan;
    lay_out(self, &arena);
    list_candidates(self, lengths);
    if (view->masked)
        lp_grid_build(&self->keypoints, &view->keypoints->x, sizeof *view->keypoints / sizeof(float),
                      view->keypoint_count);
    return self;
}

int lp_completion_capacity(const lp_completion *completion) {
    return completion->count - completion->view->keypoint_count;
}

/* What one placed neighbour says of a keypoint. */
typedef struct opinion {
    lp_warp warp;
    float doubt; /* how far off it may be, in pixels */
    float weight;
} opinion;

static opinion opinion_of(const lp_warp *keypoint, const lp_warp *neighbour, const lp_warp *placed) {
    const float least_doubt = 1, doubt_per_sample = 0.06f;
    lp_matrix2 map = lp_product2(placed->axes, lp_inverse2(neighbour->axes));
    float dx = keypoint->x - neighbour->x, dy = keypoint->y - neighbour->y;
    float step_x = map.xu * dx + map.xv * dy, step_y = map.yu * dx + map.yv * dy;
    opinion result = {.warp = {placed->x + step_x, placed->y + step_y, lp_product2(map, keypoint->axes)}};
    result.doubt =
        least_doubt * lp_spacing_of(placed) + doubt_per_sample * sqrtf(step_x * step_x + step_y * step_y);
    result.weight = 1 / (result.doubt * result.doubt);
    return result;
}

static bool is_within(const lp_warp *warp, float x, float y, float distance) {
    return (warp->x - x) * (warp->x - x) + (warp->y - y) * (warp->y - y) < distance * distance;
}

static bool agree(const opinion *a, const opinion *b) {
    return is_within(&a->warp, b->warp.x, b->warp.y, a->doubt + b->doubt);
}

static bool was_tried(const candidate *wanted, const lp_warp *guess) {
    const float same_place = 1.5f; /* in samples */
    for (int i = 0; i < wanted->tries; i++)
        if (is_within(guess, wanted->tried[i].re, wanted->tried[i].im, same_place * lp_spacing_of(guess)))
            return true;
    return false;
}

/* The mean of the largest group of opinions that agree on a place not yet tried. Neighbours on two sides of
 * an edge in depth form two groups, and a mean of all would be wrong for both. Returns the group's weight. */
static float combine(const opinion *opinions, int count, const candidate *wanted, lp_warp *guess) {
    const opinion *best = NULL;
    float best_weight = 0;
    for (const opinion *one = opinions; one < opinions + count; one++) {
        float weight = 0;
        for (int i = 0; i < count; i++)
            weight += agree(one, &opinions[i]) ? opinions[i].weight : 0;
        if (weight > best_weight && !was_tried(wanted, &one->warp)) {
            best = one;
            best_weight = weight;
        }
    }
    *guess = (lp_warp){0};
    for (const opinion *one = opinions; best && one < opinions + count; one++) {
        float share = agree(best, one) ? one->weight / best_weight : 0;
        guess->x += share * one->warp.x;
        guess->y += share * one->warp.y;
        guess->axes.xu += share * one->warp.axes.xu;
        guess->axes.xv += share * one->warp.axes.xv;
        guess->axes.yu += share * one->warp.axes.yu;
        guess->axes.yv += share * one->warp.axes.yv;
    }
    return best && !was_tried(wanted, guess) ? best_weight : 0;
}

static bool fits(const source *from, int row, const lp_warp *here, float slack) {
    const lp_warp *there = &from->view->at_keypoints[row].warp;
    return from->model.kind == LATCHPIPE_PAIR_NONE ||
           lp_model_error(&from->model, from->is_first ? there : here, from->is_first ? here : there) <
               slack * slack;
}

static void guess_from(lp_completion *self, int source_index, int row) {
    const source *from = &self->sources[source_index];
    const lp_observation *seen = from->view->at_keypoints;
    opinion opinions[LP_DIRECTIONS];
    int count = 0;
    for (int direction = 0; direction < LP_DIRECTIONS; direction++) {
        int32_t neighbour = from->view->neighbours[row].rows[direction], known = from->candidates[neighbour];
        if (self->placed[known])
            opinions[count++] =
                opinion_of(&seen[row].warp, &seen[neighbour].warp, &self->candidates[known].warp);
    }
    candidate *wanted = &self->candidates[from->candidates[row]];
    lp_warp guess;
    float confidence = combine(opinions, count, wanted, &guess);
    if (confidence <= wanted->confidence || !is_inside(self->view, &guess))
        return;
    if (wanted->confidence == 0)
        self->proposed[self->proposed_count++] = from->candidates[row];
    wanted->warp = guess;
    wanted->confidence = confidence;
    wanted->source = source_index;
    wanted->row = row;
}

static void scan_source(lp_completion *self, int source_index) {
    source *from = &self->sources[source_index];
    int kept = 0;
    for (int i = 0; i < from->waiting_count; i++) {
        int row = from->waiting[i], placed = 0;
        int32_t wanted = from->candidates[row];
        if (self->placed[wanted] || self->candidates[wanted].tries >= MAX_TRIES)
            continue;
        from->waiting[kept++] = row;
        for (int direction = 0; direction < LP_DIRECTIONS; direction++)
            placed += self->placed[from->candidates[from->view->neighbours[row].rows[direction]]];
        if (placed > from->used[row])
            guess_from(self, source_index, row);
        from->used[row] = (uint8_t)placed;
    }
    from->waiting_count = kept;
}

int lp_completion_propose(lp_completion *self, int32_t *tracks, lp_alignment *alignments) {
    self->proposed_count = 0;
    for (int i = 0; i < self->source_count && self->rounds < MAX_ROUNDS; i++)
        scan_source(self, i);
    self->rounds++;
    for (int i = 0; i < self->proposed_count; i++) {
        const candidate *wanted = &self->candidates[self->proposed[i]];
        tracks[i] = wanted->track;
        alignments[i] = (lp_alignment){.warp = wanted->warp};
    }
    return self->proposed_count;
}

bool lp_is_aligned(const lp_view *view, const lp_warp *guess, const lp_alignment *result,
                   float min_correlation, float reach) {
    const float max_uncertainty = 0.4f, max_deformation = 0.6f;
    if (!(result->correlation >= min_correlation && result->uncertainty < max_uncertainty))
        return false;
    lp_complex moved = lp_offset_to(guess, result->warp.x, result->warp.y);
    lp_matrix2 change = lp_product2(lp_inverse2(guess->axes), result->warp.axes);
    float deformation = (change.xu - 1) * (change.xu - 1) + change.xv * change.xv + change.yu * change.yu +
                        (change.yv - 1) * (change.yv - 1);
    return moved.re * moved.re + moved.im * moved.im < reach * reach &&
           deformation < max_deformation * max_deformation && is_inside(view, &result->warp);
}

/* The detector keeps its keypoints 7 pixels from a mask's black, so what is nearer to one is not masked. */
static bool is_beside_keypoint(const lp_completion *self, const lp_warp *warp) {
    const float clearance = 5;
    const lp_point_grid *grid = &self->keypoints;
    lp_cell_window window = lp_window_within(grid, warp->x, warp->y, clearance);
    for (int line = window.top; line <= window.bottom; line++)
        for (int i = lp_row_start(grid, window, line); i < lp_row_end(grid, window, line); i++) {
            const latchpipe_keypoint *keypoint = &self->view->keypoints[grid->order[i]];
            if (is_within(warp, keypoint->x, keypoint->y, clearance))
                return true;
        }
    return false;
}

int lp_completion_judge(lp_completion *self, const lp_alignment *alignments, lp_observation *accepted) {
    const float min_correlation = 0.75f, reach = 4;
    const float slack = 2; /* the verified geometry is of fewer and rougher points */
    int count = 0;
    for (int i = 0; i < self->proposed_count; i++) {
        candidate *wanted = &self->candidates[self->proposed[i]];
        const lp_warp *found = &alignments[i].warp;
        wanted->tried[wanted->tries++] = (lp_complex){wanted->warp.x, wanted->warp.y};
        wanted->confidence = 0;
        if (!lp_is_aligned(self->view, &wanted->warp, &alignments[i], min_correlation, reach) ||
            !fits(&self->sources[wanted->source], wanted->row, found, slack))
            continue;
        wanted->warp = *found;
        self->placed[self->proposed[i]] = true;
        if (!self->view->masked || is_beside_keypoint(self, found))
            accepted[count++] = (lp_observation){wanted->track, *found};
    }
    return count;
}
