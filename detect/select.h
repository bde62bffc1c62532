/* Which peaks become keypoints, and where exactly they are.
 *
 * A peak is dropped if it is masked, weaker than the noise of its cell, or weaker than the octave
 * below at that spot. The rest get a merit, and are ranked in their cell by merit, then by place. A peak's
 * grade is its merit less a penalty for that rank, which spreads keypoints over the frame. The budget goes to
 * the best grades; of equal grades, to the earlier cell. So every cell gives its first few ranks.
 * Keypoints are output cell by cell, in order of rank. */
#ifndef LATCHPIPE_DETECT_SELECT_H
#define LATCHPIPE_DETECT_SELECT_H

#include "detect/mask.h"
#include "detect/response.h"

enum {
    LP_OCTAVE_PENALTY = LP_LOG_ONE * 3 / 4, /* for each octave: fine keypoints are placed more exactly */
    LP_BORDER_REACH = 16, /* nearer to the border, in pixels of the octave, much of a window is missing */
    LP_RANK_PENALTY_DIVISOR = 8,       /* of the logarithm of the rank */
    LP_MERIT_OFFSET = 16 * LP_LOG_ONE, /* keeps merits and grades positive */
    LP_GRADE_SHIFT = 5,
    LP_GRADES = (LP_MERIT_OFFSET + UINT16_MAX + 1) >> LP_GRADE_SHIFT,
    LP_PLACE_BITS = 14,
    LP_POSITION_BITS = 8, /* fraction bits of a keypoint's position */

    LP_NOISE_RUNS = 8, /* a cell's noise is measured on this many runs of pixels, down its diagonal */
    LP_NOISE_RUN = 16,
    LP_NOISE_SAMPLES = LP_NOISE_RUNS * LP_NOISE_RUN,
    LP_NOISE_LIMIT = 64, /* a larger sample is an edge or texture, and counts as this much */
};

/* From the square of the mean noise sample to the response that white noise of that strength rarely reaches.
 */
#define LP_NOISE_RESPONSE 0.0008f

/* What selection reads. */
typedef struct lp_maps {
    lp_layout layout;
    lp_plane image;          /* level 0 */
    uint16_t *response;      /* of every octave */
    const uint64_t *blocked; /* where the mask forbids a keypoint; NULL without a mask */
} lp_maps;

/* Each cell's peaks: first as places, then as keys, which have the merit above the place and sort as ranks.
 */
typedef struct lp_cells {
    uint64_t *keys;
    int *counts;
} lp_cells;

/* A selected peak. Its position is measured from the frame's top-left corner, in pixels of level 0. */
typedef struct lp_peak {
    int x, y;
    int octave;
    int response;
} lp_peak;

LP_SHARED uint64_t *lp_cell_keys(uint64_t *keys, const lp_layout *layout, int cell) {
    return keys + (size_t)cell * layout->cell_capacity;
}

LP_SHARED uint32_t lp_place_of(int octave, int x, int y) {
    return (uint32_t)((octave << LP_PLACE_BITS | y) << LP_PLACE_BITS | x);
}

/* The whole pixel that a place or a key names. */
LP_SHARED lp_peak lp_pixel_at(uint64_t key) {
    int place = (int)(uint32_t)key, mask = (1 << LP_PLACE_BITS) - 1;
    lp_peak pixel = {place & mask, place >> LP_PLACE_BITS & mask, place >> 2 * LP_PLACE_BITS, 0};
    return pixel;
}

/* The magnitude of the second difference across the second difference, which lines and slopes leave at zero.
 * The frame has at least one octave. */
LP_SHARED int lp_noise_sample(const lp_maps *maps, int cell, int run, int step) {
    const lp_plane *image = &maps->image;
    int columns = maps->layout.columns * LP_NOISE_RUNS, rows = maps->layout.rows * LP_NOISE_RUNS;
    int x = (cell % maps->layout.columns * LP_NOISE_RUNS + run) * (image->width - LP_NOISE_RUN - 2) / columns;
    int y = (cell / maps->layout.columns * LP_NOISE_RUNS + run) * (image->height - 2) / rows;
    int across[3];
    for (int i = 0; i < 3; i++) {
        const uint8_t *pixel = image->pixels + (y + i) * image->pitch + x + step;
        across[i] = pixel[0] - 2 * pixel[1] + pixel[2];
    }
    int sample = across[0] - 2 * across[1] + across[2];
    return lp_min(sample < 0 ? -sample : sample, LP_NOISE_LIMIT);
}

/* The least response that is not noise, on octave 0, from the sum of a cell's samples. */
LP_SHARED int lp_noise_floor(int sum) {
    float mean = (float)sum * (1.0f / LP_NOISE_SAMPLES);
    return lp_log2(mean * mean * LP_NOISE_RESPONSE) - LP_RESPONSE_EXPONENT * LP_LOG_ONE;
}

/* The mean response of the four pixels of the octave below that a pixel covers. */
LP_SHARED float lp_finer_response(const lp_maps *maps, int octave, int x, int y) {
    const lp_level *level = &maps->layout.level[octave - 1];
    const uint16_t *top = maps->response + lp_index_of(level, 2 * x, 2 * y), *bottom = top + level->pitch;
    return 0.25f * ((lp_response_value(top[0]) + lp_response_value(top[1])) +
                    (lp_response_value(bottom[0]) + lp_response_value(bottom[1])));
}

/* The merit away from the border. */
LP_SHARED int lp_best_merit(int response, int octave) {
    return LP_MERIT_OFFSET + response - octave * LP_OCTAVE_PENALTY;
}

/* Returns 0 for a peak that is dropped. */
LP_SHARED uint64_t lp_key_of(const lp_maps *maps, uint32_t place, int noise_floor) {
    lp_peak pixel = lp_pixel_at(place);
    int x = pixel.x, y = pixel.y, octave = pixel.octave;
    const lp_level *level = &maps->layout.level[octave];
    int index = lp_index_of(level, x, y), response = maps->response[index];
    /* Halving a level halves its noise. */
    if (response < noise_floor - 2 * octave * LP_LOG_ONE ||
        (maps->blocked && lp_is_blocked(maps->blocked, index)))
        return 0;
    if (octave > 0 && lp_finer_response(maps, octave, x, y) > lp_response_value(response))
        return 0;

    int border = lp_border_distance(level, x, y);
    int shortfall = lp_log2(LP_BORDER_REACH) - lp_log2((float)lp_min(border, LP_BORDER_REACH));
    int merit = lp_best_merit(response, octave) - 2 * shortfall;
    return (uint64_t)merit << 32 | place;
}

/* `rank` counts from 0. */
LP_SHARED int lp_grade_of(uint64_t key, int rank) {
    return ((int)(key >> 32) - lp_log2((float)(rank + 1)) / LP_RANK_PENALTY_DIVISOR) >> LP_GRADE_SHIFT;
}

/* Places a peak at the top of the quadratic through its 3x3 responses. */
LP_SHARED lp_peak lp_refine(const lp_maps *maps, uint64_t key) {
    lp_peak peak = lp_pixel_at(key);
    const lp_level *level = &maps->layout.level[peak.octave];
    const uint16_t *centre = maps->response + lp_index_of(level, peak.x, peak.y);
    float r[3][3];
    for (int y = 0; y < 3; y++)
        for (int x = 0; x < 3; x++)
            r[y][x] = lp_response_value(centre[(y - 1) * level->pitch + x - 1]);

    /* The curvatures are negated. They are positive, since a peak is above its left and upper neighbours. */
    float gx = 0.5f * (r[1][2] - r[1][0]), xx = (r[1][1] - r[1][0]) + (r[1][1] - r[1][2]);
    float gy = 0.5f * (r[2][1] - r[0][1]), yy = (r[1][1] - r[0][1]) + (r[1][1] - r[2][1]);
    float xy = 0.25f * ((r[0][2] + r[2][0]) - (r[0][0] + r[2][2]));
    if (xy * xy >= xx * yy) /* a ridge: fit each axis alone */
        xy = 0;
    float determinant = xx * yy - xy * xy, limit = 0.75f, one = 1 << LP_POSITION_BITS;
    float dx = lp_clampf((gx * yy - gy * xy) / determinant, -limit, limit);
    float dy = lp_clampf((gy * xx - gx * xy) / determinant, -limit, limit);
    peak.x = (((2 * peak.x + 1) << (LP_POSITION_BITS - 1)) + lp_round(dx * one)) << peak.octave;
    peak.y = (((2 * peak.y + 1) << (LP_POSITION_BITS - 1)) + lp_round(dy * one)) << peak.octave;
    peak.response = centre[0];
    return peak;
}

#endif
