/* From a query's candidates to its loops. Verifying a true pair takes about ten times as long as a search for
 * a few keypoints' nearest descriptors. So that search ranks the candidates, and only the best are verified,
 * on only the query's most promising keypoints. */
#include "pipeline/places/index.h"

#include <stdlib.h>

enum {
    DEFAULT_RECENT = 30,
    DEFAULT_MIN_MATCHES = 20,
    EXTRA_CANDIDATES = 4, /* that are ranked, beyond those that are verified */
    MAX_CANDIDATES = LATCHPIPE_MAX_LOOPS + EXTRA_CANDIDATES,
    /* Of the query's keypoints, those that are used for each purpose. */
    RANKING_KEYPOINTS = 256,
    VERIFIED_KEYPOINTS = 256,
};

/* The nearest descriptors in one frame, for as many of the query's keypoints as have been needed so far. */
typedef struct frame_search {
    int position;
    lp_overlays overlays;
    int next_keypoint, tried, count;
    latchpipe_match nearest[LP_QUERY_KEYPOINTS];
} frame_search;

typedef struct lp_query_memory {
    latchpipe_loop loops[LATCHPIPE_MAX_LOOPS];
    latchpipe_match matches[LATCHPIPE_MAX_LOOPS][VERIFIED_KEYPOINTS];
    latchpipe_point_pair points[LATCHPIPE_MAX_LOOPS][VERIFIED_KEYPOINTS];

    frame_search of_candidates[MAX_CANDIDATES], of_later_frame;
    uint64_t keys[2 * LP_QUERY_KEYPOINTS];
    latchpipe_keypoint first[VERIFIED_KEYPOINTS], second[LP_KEPT_KEYPOINTS];
    uint8_t descriptors[VERIFIED_KEYPOINTS * LP_MAX_BITS / 8]; /* of `first` */
    _Alignas(LP_SEARCH_ALIGNMENT) unsigned char workspace[]; /* of the search and the verification in turn */
} lp_query_memory;

void latchpipe_default_place_query(latchpipe_place_query *query) {
    *query =
        (latchpipe_place_query){.recent = DEFAULT_RECENT, .max_loops = 1, .min_matches = DEFAULT_MIN_MATCHES};
}

static lp_query_memory *allocate_memory(const lp_cpu_functions *functions) {
    lp_arena verifier = {0};
    functions->verify(
        &(lp_verify_task){.frames = {{.count = VERIFIED_KEYPOINTS}, {.count = LP_KEPT_KEYPOINTS}}},
        &verifier);
    size_t search = lp_search_workspace_size(LP_KEPT_KEYPOINTS);
    return aligned_alloc(LP_SEARCH_ALIGNMENT,
                         sizeof(lp_query_memory) + (search > verifier.used ? search : verifier.used));
}

/* How far a match's distance is below 0.9 of the next, in tenths of a bit. */
static int distinctiveness(latchpipe_match match) {
    return 9 * match.next_distance - 10 * match.distance;
}

/* Goes on until the query's best `most` keypoints off the overlays have been tried. Drops those that match
 * into one. */
static void extend_search(const latchpipe_places *places, const lp_place *query, frame_search *search,
                          int most) {
    const lp_place *place = places->frames[search->position];
    latchpipe_match *added = search->nearest + search->count;
    int count = 0;
    for (; search->next_keypoint < query->count && search->tried + count < most; search->next_keypoint++)
        if (!lp_is_on_overlay(&search->overlays, query, search->next_keypoint))
            added[count++].first = (uint32_t)search->next_keypoint;
    search->tried += count;
    places->functions->search(&(lp_search){places->bits, lp_place_descriptors(query).rows,
                                           lp_place_descriptors(place), added, count,
                                           places->query_memory->workspace});
    for (int i = 0; i < count; i++)
        if (!lp_is_on_overlay(&search->overlays, place, (int)added[i].second))
            search->nearest[search->count++] = added[i];
}

static void begin_search(const latchpipe_places *places, const lp_place *query, int position,
                         frame_search *search) {
    search->position = position;
    search->next_keypoint = search->tried = search->count = 0;
    lp_find_overlays(query, places->frames[position], places->bits, &search->overlays);
    extend_search(places, query, search, RANKING_KEYPOINTS);
}

/* Whether the oldest of the recent frames has the query's viewpoint. */
static bool stood_still(const latchpipe_places *places, const lp_place *query, int recent) {
    if (!recent || !lp_is_usable(places->frames[places->count - recent]))
        return false;
    lp_overlays overlays;
    lp_find_overlays(query, places->frames[places->count - recent], places->bits, &overlays);
    return overlays.same_viewpoint;
}

/* Puts the indices of the candidates in the lower halves of `keys`, the most promising first. */
static void rank_candidates(const latchpipe_places *places, const lp_place *query,
                            const lp_candidate *candidates, int count, uint64_t *keys) {
    for (int i = 0; i < count; i++) {
        frame_search *search = &places->query_memory->of_candidates[i];
        begin_search(places, query, candidates[i].position, search);
        int sum = 0;
        for (int k = 0; k < search->count; k++)
            sum += lp_max(0, distinctiveness(search->nearest[k]));
        keys[i] = (uint64_t)(INT32_MAX - sum) << 32 | (uint32_t)i;
    }
    lp_sort_by_upper_half(keys, count);
}

/* Leaves in `keys` the search's matches whose descriptors are nearest and most distinctive, in the order of
 * the caller's rows. Returns how many there are. */
static int choose_matches(const frame_search *search, const lp_place *query, uint64_t *keys) {
    int count = search->count;
    for (int i = 0; i < count; i++) {
        const latchpipe_match match = search->nearest[i];
        keys[i] = (uint64_t)(LP_MAX_BITS + 2 * match.distance - match.next_distance) << 32 | (uint32_t)i;
    }
    lp_sort_by_upper_half(keys, count);
    count = lp_min(count, VERIFIED_KEYPOINTS);
    for (int i = 0; i < count; i++) {
        const uint32_t chosen = (uint32_t)keys[i];
        keys[i] = (uint64_t)query->keypoints[search->nearest[chosen].first].row << 32 | chosen;
    }
    lp_sort_by_upper_half(keys, count);
    return count;
}

static lp_verify_frame frame_of(const lp_place *place, const latchpipe_keypoint *keypoints,
                                lp_descriptor_set set) {
    return (lp_verify_frame){keypoints, set.rows, set.count,
                             lp_camera_of(&place->camera, place->width, place->height)};
}

/* Verifies a frame on what its search has found. The result uses the arrays of loop `number`. */
static latchpipe_loop verify(const latchpipe_places *places, const lp_place *query,
                             const frame_search *search, int number) {
    lp_query_memory *memory = places->query_memory;
    const lp_place *place = places->frames[search->position];
    const size_t row_size = (size_t)places->bits / 8;
    const int count = choose_matches(search, query, memory->keys);
    latchpipe_match *matches = memory->matches[number];
    for (int i = 0; i < count; i++) {
        matches[i] = search->nearest[(uint32_t)memory->keys[i]];
        memory->first[i] = lp_place_keypoint(query, matches[i].first);
        memcpy(memory->descriptors + i * row_size,
               lp_place_descriptors(query).rows + matches[i].first * row_size, row_size);
        matches[i].first = (uint32_t)i;
    }
    for (int i = 0; i < place->count; i++)
        memory->second[i] = lp_place_keypoint(place, (uint32_t)i);

    latchpipe_loop loop = {places->ids[search->position], .matches = matches,
                           .points = memory->points[number]};
    const lp_verify_task task = {
        .frames = {frame_of(query, memory->first, (lp_descriptor_set){memory->descriptors, count}),
                   frame_of(place, memory->second, lp_place_descriptors(place))},
        .bits = places->bits,
        .max_distance = LP_MAX_BITS,
        .nearest = matches,
        .matches = matches,
        .geometry = &loop.geometry};
    places->functions->verify(&task, &(lp_arena){memory->workspace, 0});
    loop.count = loop.geometry.inliers;
    loop.score = (double)loop.count / lp_min(query->count, VERIFIED_KEYPOINTS);
    for (int i = 0; i < loop.count; i++) {
        const latchpipe_keypoint *from = &memory->first[matches[i].first];
        const lp_kept_keypoint *to = &place->keypoints[matches[i].second];
        memory->points[number][i] = (latchpipe_point_pair){from->x, from->y, to->x, to->y};
        matches[i].first = (uint32_t)(memory->keys[matches[i].first] >> 32);
        matches[i].second = to->row;
    }
    return loop;
}

/* A loop needs a return. If even the least alike frame since the candidate matches, the camera has kept the
 * place in view, as on a slow walk or a straight road. A scrolling caption does not count. The
 * ranking's keypoints are enough to tell. */
static bool stayed_in_view(const latchpipe_places *places, const lp_place *query, lp_candidate candidate,
                           int number) {
    if (candidate.least_alike_since == LP_NO_POSITION)
        return false;
    frame_search *search = &places->query_memory->of_later_frame;
    begin_search(places, query, candidate.least_alike_since, search);
    const latchpipe_loop seen = verify(places, query, search, number);
    return seen.count > 0 && !lp_lies_in_strip(query, &seen);
}

static latchpipe_status find_loops(const latchpipe_places *places, const lp_place *frame,
                                   const latchpipe_place_query *query, int *count, latchpipe_error *error) {
    lp_candidate candidates[MAX_CANDIDATES];
    int listed = 0;
    latchpipe_status status =
        lp_find_candidates(places, &frame->signature, query, stood_still(places, frame, query->recent),
                           query->max_loops + EXTRA_CANDIDATES, candidates, &listed, error);
    if (status)
        return status;
    uint64_t keys[2 * MAX_CANDIDATES];
    rank_candidates(places, frame, candidates, listed, keys);
    latchpipe_loop *loops = places->query_memory->loops;
    for (int i = 0; i < lp_min(listed, query->max_loops); i++) {
        const lp_candidate candidate = candidates[(uint32_t)keys[i]];
        if (query->recent && stayed_in_view(places, frame, candidate, *count))
            continue;
        frame_search *search = &places->query_memory->of_candidates[(uint32_t)keys[i]];
        extend_search(places, frame, search, LP_QUERY_KEYPOINTS);
        const latchpipe_loop loop = verify(places, frame, search, *count);
        if (loop.count < lp_max(1, query->min_matches) || lp_lies_in_strip(frame, &loop))
            continue;
        int at = (*count)++;
        for (; at > 0 && loops[at - 1].count < loop.count; at--)
            loops[at] = loops[at - 1];
        loops[at] = loop;
    }
    return LATCHPIPE_OK;
}

static latchpipe_status check_query(const latchpipe_place_query *query, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(query);
    LP_REQUIRE(query->excluded || query->excluded_count <= 0);
    if (query->recent < 0 || query->excluded_count < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the number of frames to leave out cannot be negative");
    if (query->max_loops < 1 || query->max_loops > LATCHPIPE_MAX_LOOPS)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "max_loops must be from 1 to %d",
                              LATCHPIPE_MAX_LOOPS);
    if (query->min_matches < 0 || query->min_matches > VERIFIED_KEYPOINTS)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "min_matches must be from 0 to %d",
                              VERIFIED_KEYPOINTS);
    return LATCHPIPE_OK;
}

latchpipe_status latchpipe_places_query(latchpipe_places *places, const latchpipe_frame *frame,
                                        const latchpipe_camera *camera, const latchpipe_place_query *query,
                                        const latchpipe_loop **loops, int *count, latchpipe_error *error) {
    LP_REQUIRE(places && loops && count);
    *loops = NULL;
    *count = 0;
    latchpipe_place_query defaults;
    latchpipe_default_place_query(&defaults);
    query = query ? query : &defaults;
    latchpipe_status status = check_query(query, error);
    if (status)
        return status;
    if (!places->query_memory)
        places->query_memory = allocate_memory(places->functions);
    if (!places->query_memory)
        return lp_out_of_memory(error);
    *loops = places->query_memory->loops;
    lp_place *place = NULL;
    status = lp_make_place(places, frame, camera, LP_QUERY_KEYPOINTS, &place, error);
    if (!status && places->count > query->recent && lp_is_usable(place))
        status = find_loops(places, place, query, count, error);
    free(place);
    return status;
}
