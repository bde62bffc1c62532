#include "pipeline/reconstruct/track_choice.h"

#include "common/errors.h"
#include "pipeline/reconstruct/disjoint_sets.h"

#include <libavutil/common.h>
#include <math.h>

enum {
    GRID = 12,         /* cells along an image's longer side */
    PAIR_MATCHES = 15, /* times the density: what a pair keeps at least, so that no weak link is cut */
    SEED_NEIGHBOURS = 3,
    NEEDY_FRACTION =
        3, /* a track is taken if one in so many of its keypoints is in a cell that is not full */
};

/* Of the longer side. More parallax does not make a match of the first pair any better. */
static const double ENOUGH_PARALLAX = 0.03;

/* A track is known by its first keypoint, at whose place it has its facts. */
typedef struct keypoint {
    int64_t next; /* in its track; 0 after the last */
    int cell;     /* among those of all images */
    int length;
    int strength; /* the track's matches between views that are apart. Others show no depth */
    bool chosen;
} keypoint;

typedef struct chooser {
    const lp_match_graph *graph;
    int64_t *sets;
    keypoint *keypoints;
    keypoint **ranked;
    int *cell_counts;
} chooser;

static keypoint *track_of(const chooser *self, const lp_graph_pair *pair, int match) {
    return &self->keypoints[lp_set_of(self->sets, lp_matched_keypoint(self->graph, pair, match, 0))];
}

static int cell_along(float position, int side) {
    return (int)fminf(fmaxf(position * GRID / (float)side, 0), GRID - 1);
}

static void join_tracks(const chooser *self) {
    const lp_match_graph *graph = self->graph;
    for (const lp_graph_pair *pair = graph->pairs; pair < graph->pairs + graph->pair_count; pair++)
        for (int i = 0; i < pair->count; i++)
            lp_sets_join(self->sets, lp_matched_keypoint(graph, pair, i, 0),
                         lp_matched_keypoint(graph, pair, i, 1));
    for (const lp_graph_pair *pair = graph->pairs; pair < graph->pairs + graph->pair_count; pair++)
        for (int i = 0; pair->kind != LATCHPIPE_PAIR_PURE_TURN && i < pair->count; i++)
            track_of(self, pair, i)->strength++;
    for (int index = 0; index < graph->image_count; index++) {
        const lp_graph_image *image = &graph->images[index];
        for (int64_t i = image->first_keypoint; i < image->first_keypoint + image->keypoint_count; i++) {
            keypoint *own = &self->keypoints[i], *track = &self->keypoints[lp_set_of(self->sets, i)];
            own->cell =
                (index * GRID + cell_along(graph->keypoints[i][1], image->camera->longer_side)) * GRID +
                cell_along(graph->keypoints[i][0], image->camera->longer_side);
            track->length++;
            if (own != track) {
                own->next = track->next;
                track->next = i;
            }
        }
    }
}

static int compare_tracks(const void *a, const void *b) {
    const keypoint *first = *(keypoint *const *)a, *second = *(keypoint *const *)b;
    return first->strength != second->strength ? second->strength - first->strength
                                               : FFDIFFSIGN(first, second);
}

static const keypoint *next_in_track(const chooser *self, const keypoint *member) {
    return member->next ? &self->keypoints[member->next] : NULL;
}

static void fill_cells(const chooser *self, int density) {
    size_t count = 0;
    for (int64_t i = 0; i < self->graph->keypoint_count; i++)
        if (self->keypoints[i].strength > 0)
            self->ranked[count++] = &self->keypoints[i];
    qsort((void *)self->ranked, count, sizeof(void *), compare_tracks);
    for (size_t i = 0; i < count; i++) {
        keypoint *track = self->ranked[i];
        int needy = 0, length = track->length;
        for (const keypoint *member = track; member; member = next_in_track(self, member))
            needy += self->cell_counts[member->cell] < density;
        track->chosen = NEEDY_FRACTION * needy >= length;
        for (const keypoint *member = track; track->chosen && member; member = next_in_track(self, member))
            self->cell_counts[member->cell]++;
    }
}

static void fill_pair(const chooser *self, const lp_graph_pair *pair, int wanted) {
    int others = 0;
    for (int i = 0; i < pair->count && others < self->graph->keypoint_count; i++) {
        keypoint *track = track_of(self, pair, i);
        if (track->chosen)
            wanted--;
        else if (track->strength > 0)
            self->ranked[others++] = track;
    }
    if (wanted <= 0)
        return;
    qsort((void *)self->ranked, (size_t)others, sizeof(void *), compare_tracks);
    for (int i = 0; i < FFMIN(wanted, others); i++)
        self->ranked[i]->chosen = true;
}

/* A match counts by how far it is from the pair's homography, since neither a turn nor a plane decides a
 * pose. It counts for less if no third image could be registered by it. */
static double score_as_first(const chooser *self, const lp_graph_pair *pair) {
    const lp_match_graph *graph = self->graph;
    const double *h = pair->homography;
    double score = 0, enough = ENOUGH_PARALLAX * graph->images[pair->images[1]].camera->longer_side;
    for (int i = 0; i < pair->count; i++) {
        const keypoint *track = track_of(self, pair, i);
        const float *p = graph->keypoints[lp_matched_keypoint(graph, pair, i, 0)];
        const float *q = graph->keypoints[lp_matched_keypoint(graph, pair, i, 1)];
        if (!track->chosen)
            continue;
        double w = h[6] * p[0] + h[7] * p[1] + h[8];
        double off = hypot((h[0] * p[0] + h[1] * p[1] + h[2]) / w - q[0],
                           (h[3] * p[0] + h[4] * p[1] + h[5]) / w - q[1]);
        score += fmin(off / enough, 1) * (track->length > 2 ? 1 : 0.25);
    }
    return score;
}

static latchpipe_status choose_first_pair(const chooser *self, lp_track_choice *choice,
                                          latchpipe_error *error) {
    const lp_match_graph *graph = self->graph;
    const lp_graph_pair *end = graph->pairs + graph->pair_count;
    int64_t *groups = lp_sets_make(graph->image_count);
    int *sizes = calloc((size_t)graph->image_count + 1, sizeof *sizes);
    latchpipe_status status = groups && sizes ? LATCHPIPE_OK : lp_out_of_memory(error);
    for (const lp_graph_pair *pair = graph->pairs; !status && pair < end; pair++)
        lp_sets_join(groups, pair->images[0], pair->images[1]);
    for (int i = 0; !status && i < graph->image_count; i++)
        sizes[lp_set_of(groups, i)]++;
    double best = 0;
    for (const lp_graph_pair *pair = graph->pairs; !status && pair < end; pair++) {
        int size = sizes[lp_set_of(groups, pair->images[0])];
        if (pair->kind == LATCHPIPE_PAIR_PURE_TURN || size < choice->connected)
            continue;
        double score = score_as_first(self, pair);
        if (size > choice->connected || score > best) {
            best = score;
            choice->first_pair = pair;
            choice->connected = size;
        }
    }
    free(groups);
    free(sizes);
    return status;
}

latchpipe_status lp_choose_tracks(const lp_match_graph *graph, int density, lp_track_choice *choice,
                                  latchpipe_error *error) {
    size_t count = (size_t)graph->keypoint_count + 1;
    const chooser self = {graph, lp_sets_make(graph->keypoint_count), calloc(count, sizeof *self.keypoints),
                          (keypoint **)calloc(count, sizeof(void *)),
                          calloc((size_t)graph->image_count * GRID * GRID + 1, sizeof *self.cell_counts)};
    *choice = (lp_track_choice){.kept = calloc(count, sizeof *choice->kept)};
    bool allocated = self.sets && self.keypoints && self.ranked && self.cell_counts && choice->kept;
    if (allocated) {
        join_tracks(&self);
        fill_cells(&self, density);
        for (int64_t i = 0; i < graph->pair_count; i++)
            fill_pair(&self, &graph->pairs[i], PAIR_MATCHES * density);
        for (int64_t i = 0; i < graph->keypoint_count; i++)
            choice->kept[i] = self.keypoints[lp_set_of(self.sets, i)].chosen;
    }
    latchpipe_status status = allocated ? choose_first_pair(&self, choice, error) : lp_out_of_memory(error);
    free(self.sets);
    free(self.keypoints);
    free((void *)self.ranked);
    free(self.cell_counts);
    return status;
}

static void mark_image(const lp_graph_image *image, const bool *kept, bool *seed) {
    memcpy(seed + image->first_keypoint, kept + image->first_keypoint, (size_t)image->keypoint_count);
}

/* Counts each other image's matches with the first pair, if it has one of that pair's cameras. */
static void count_shared_matches(const lp_match_graph *graph, const int first[2], int *counts) {
    for (const lp_graph_pair *pair = graph->pairs; pair < graph->pairs + graph->pair_count; pair++)
        for (int side = 0; side < 2 && pair->kind != LATCHPIPE_PAIR_PURE_TURN; side++) {
            const lp_graph_camera *camera = graph->images[pair->images[!side]].camera;
            if ((pair->images[side] == first[0] || pair->images[side] == first[1]) &&
                (camera == graph->images[first[0]].camera || camera == graph->images[first[1]].camera))
                counts[pair->images[!side]] += pair->count;
        }
    counts[first[0]] = counts[first[1]] = 0;
}

bool *lp_choose_seed(const lp_match_graph *graph, const lp_track_choice *choice) {
    const int *first = choice->first_pair->images;
    int *counts = calloc((size_t)graph->image_count, sizeof *counts);
    bool *seed = counts ? calloc((size_t)graph->keypoint_count + 1, sizeof *seed) : NULL;
    if (seed) {
        count_shared_matches(graph, first, counts);
        mark_image(&graph->images[first[0]], choice->kept, seed);
        mark_image(&graph->images[first[1]], choice->kept, seed);
    }
    for (int taken = 0; seed && taken < SEED_NEIGHBOURS; taken++) {
        int best = first[0];
        for (int i = 0; i < graph->image_count; i++)
            best = counts[i] > counts[best] ? i : best;
        mark_image(&graph->images[best], choice->kept, seed);
        counts[best] = 0;
    }
    free(counts);
    return seed;
}
