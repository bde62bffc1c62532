/* Let p be a ray of this view, and q its match in a pair whose matrix is F and whose epipole, in the other
 * view, is e. Then q ~ [e]x F p + d e for one number d, the point's projective depth. The depths that two
 * pairs give the same points obey one linear relation, a d1 + b d2 + v . p = 0, whatever the cameras are. It
 * is fitted robustly. */
#include "refine/three_views.h"

#include "refine/pair_test.h"

#include <stdlib.h>

enum {
    REFERENCES = 3,  /* earlier pairs that a pair is tested against */
    MIN_SHARED = 24, /* points of three views, below which nothing is decided */
    MAX_FITTED = 96,
    MINIMAL = 4, /* points that decide a relation */
    MAX_HYPOTHESES = 48,
    MAX_PARALLAX_RATIO =
        12, /* of a pair over the one that it is tested against, if their points move as far */
};

typedef struct depth {
    float value;
    float variance; /* that the largest allowed error gives it; 0 for a row that has no depth */
} depth;

/* A point of three views. */
typedef struct triple {
    lp_ray ray;
    depth depths[2];
} triple;

typedef struct relation {
    float a, b;
    lp_ray v;
} relation;

static float variance_of(const relation *fit, const triple *point) {
    return fit->a * fit->a * point->depths[0].variance + fit->b * fit->b * point->depths[1].variance;
}

/* As in geometry/residuals.h: below 1 for a point that fits, and perhaps NaN for one that does not. */
static float error_of(const relation *fit, const triple *point) {
    float residual =
        fit->a * point->depths[0].value + fit->b * point->depths[1].value + lp_ray_dot(fit->v, point->ray);
    return residual * residual / variance_of(fit, point);
}

/* Least squares over the points that fit `earlier`, or over all if that is NULL. With v eliminated, (a, b) is
 * the lesser eigenvector of a 2x2 matrix, relative to the depths' variances. If the points lie on one plane
 * in the first pair, b = 0 would fit them whatever their second depths were, as if that pair had no baseline.
 * So b is at least `least_b`, as a share of (a, b). */
static relation fit_relation(const triple *points, int count, float least_b, const relation *earlier) {
    double sums[5][5] = {0}, noise[2] = {0};
    for (const triple *point = points; point < points + count; point++) {
        if (earlier && !(error_of(earlier, point) < 1))
            continue;
        const double terms[5] = {point->ray.x, point->ray.y, point->ray.z, point->depths[0].value,
                                 point->depths[1].value};
        double weight = earlier ? 1 / variance_of(earlier, point) : 1;
        for (int j = 0; j < 5; j++)
            for (int k = 0; k < 5; k++)
                sums[j][k] += weight * terms[j] * terms[k];
        for (int j = 0; j < 2; j++)
            noise[j] += weight * point->depths[j].variance;
    }
    lp_matrix rays;
    for (int i = 0; i < 9; i++)
        rays.at[i] = sums[i / 3][i % 3];
    rays = lp_inverse(rays);
    lp_vector mixed[2], planes[2];
    for (int j = 0; j < 2; j++) {
        mixed[j] = lp_vector_of(sums[3 + j][0], sums[3 + j][1], sums[3 + j][2]);
        planes[j] = lp_apply(&rays, mixed[j]);
        noise[j] = sqrt(noise[j]);
    }
    double first = (sums[3][3] - lp_vector_dot(mixed[0], planes[0])) / (noise[0] * noise[0]);
    double second = (sums[4][4] - lp_vector_dot(mixed[1], planes[1])) / (noise[1] * noise[1]);
    double shared = (sums[3][4] - lp_vector_dot(mixed[0], planes[1])) / (noise[0] * noise[1]);
    double gap = (first - second) / 2, radius = sqrt(gap * gap + shared * shared);
    lp_vector lesser =
        lp_unit(gap > 0 ? lp_vector_of(-shared, gap + radius, 0) : lp_vector_of(radius - gap, -shared, 0));
    lesser.at[1] = copysign(fmax(fabs(lesser.at[1]), least_b), lesser.at[1]);
    double a = lesser.at[0] / noise[0], b = lesser.at[1] / noise[1];
    lp_vector v = lp_blend(-a, planes[0], -b, planes[1]);
    return (relation){(float)a, (float)b, {(float)v.at[0], (float)v.at[1], (float)v.at[2]}};
}

/* The sum of the errors, each counted as 1 at most. */
static float cost_of(const relation *fit, const triple *points, int count) {
    float cost = 0;
    for (int i = 0; i < count; i++) {
        float error = error_of(fit, &points[i]);
        cost += error < 1 ? error : 1;
    }
    return cost;
}

static relation find_relation(const triple *points, int count, float least_b) {
    const float hypotheses_per_cost =
        4 * MAX_HYPOTHESES; /* so all are tried if a quarter of the points are wrong */
    relation best = {0};
    float best_cost = (float)count;
    uint32_t random = 1;
    for (int i = 0; i < MAX_HYPOTHESES && (float)((i - 2) * count) < hypotheses_per_cost * best_cost; i++) {
        triple sample[MINIMAL];
        for (int k = 0; k < MINIMAL; k++) {
            random = random * 1664525 + 1013904223;
            sample[k] = points[(uint64_t)random * (uint32_t)count >> 32];
        }
        relation fit = fit_relation(sample, MINIMAL, least_b, NULL);
        for (float cost; (cost = cost_of(&fit, points, count)) < best_cost - 1;) {
            best = fit;
            best_cost = cost;
            fit = fit_relation(points, count, least_b, &best);
        }
    }
    return fit_relation(points, count, least_b, &best);
}

/* One pair as its view sees it. */
typedef struct pair_depths {
    const lp_view_pair *pair;
    int side;
    depth *of_rows;
    float motion; /* the mean difference between its matched rays */
} pair_depths;

static void find_depths(const lp_view *view, double max_error, lp_ray *rays, pair_depths *depths) {
    const float slack = 1.5f; /* times the largest error, since this view's point errs too */
    const lp_view_pair *pair = depths->pair;
    int side = depths->side;
    lp_pair_test model = lp_pair_test_of(pair, max_error);
    lp_matrix matrix;
    for (int row = 0; row < 3; row++) {
        lp_ray entries = model.epipolar.rows[row];
        memcpy(&matrix.at[3 * row], (double[]){entries.x, entries.y, entries.z}, sizeof(double[3]));
    }
    matrix = side ? lp_transpose(matrix) : matrix;
    lp_vector epipole = lp_decompose(matrix).u[2];
    matrix = lp_product(lp_skew(epipole), matrix);
    const lp_map to_plane = lp_map_of(&matrix);
    const lp_ray e = {(float)epipole.at[0], (float)epipole.at[1], (float)epipole.at[2]};
    float allowed = slack * slack * (side ? model.tolerance.first : model.tolerance.second);
    memset(depths->of_rows, 0, (size_t)lp_row_count(view) * sizeof *depths->of_rows);
    for (const latchpipe_match *match = pair->matches; match < pair->matches + pair->count; match++) {
        int row = lp_row_on(side, match);
        const lp_warp *own = &lp_observation_at(view, row)->warp;
        const lp_warp *other = &lp_observation_at(pair->views[!side], lp_row_on(!side, match))->warp;
        rays[row] = lp_ray_of(&model.cameras[side], own->x, own->y);
        lp_ray q = lp_ray_of(&model.cameras[!side], other->x, other->y),
               on_plane = lp_map_forward(&to_plane, rays[row]);
        float square = lp_ray_dot(on_plane, on_plane),
              value = lp_ray_dot(q, e) * square / lp_ray_dot(q, on_plane);
        depths->motion += (fabsf(q.x - rays[row].x) + fabsf(q.y - rays[row].y)) / (float)pair->count;
        float variance = allowed * (square + value * value) * (1 + value * value / square);
        /* The first is false at the epipole. */
        if (variance < 1 && pair->verdicts[side][match - pair->matches] != LP_CONTRADICTED)
            depths->of_rows[row] = (depth){value, variance};
    }
}

static void test_against(const lp_ray *rays, const pair_depths *tested, const pair_depths *reference,
                         int32_t *shared) {
    const lp_view_pair *pair = tested->pair;
    int count = 0;
    for (int i = 0; i < pair->count; i++) {
        int row = lp_row_on(tested->side, &pair->matches[i]);
        shared[count] = i;
        count += (tested->of_rows[row].variance > 0) & (reference->of_rows[row].variance > 0);
    }
    if (count < MIN_SHARED)
        return;
    triple points[MAX_FITTED];
    int fitted = lp_min(count, MAX_FITTED);
    for (int i = 0; i < fitted; i++) {
        int row = lp_row_on(tested->side, &pair->matches[shared[(int64_t)i * count / fitted]]);
        points[i] = (triple){rays[row], {reference->of_rows[row], tested->of_rows[row]}};
    }
    float least_b = fminf(1, reference->motion / tested->motion) / MAX_PARALLAX_RATIO;
    relation fit = find_relation(points, fitted, least_b);
    if (!(cost_of(&fit, points, fitted) < (float)fitted))
        return; /* the points are degenerate, as when they lie on one line */
    uint8_t *verdicts = pair->verdicts[tested->side];
    for (int i = 0; i < count; i++) {
        int row = lp_row_on(tested->side, &pair->matches[shared[i]]);
        bool fits = error_of(&fit, &(triple){rays[row], {reference->of_rows[row], tested->of_rows[row]}}) < 1;
        verdicts[shared[i]] = (uint8_t)lp_max(verdicts[shared[i]], fits ? LP_CONFIRMED : LP_CONTRADICTED);
    }
}

bool lp_test_third_views(const lp_view *view, double max_error) {
    if (view->pair_count < 2)
        return true;
    size_t rows = (size_t)lp_row_count(view), most = 0;
    for (int i = 0; i < view->pair_count; i++)
        most = (size_t)lp_max((int)most, view->pairs[i]->count);
    lp_ray *rays =
        malloc(rows * (sizeof *rays + (REFERENCES + 1) * sizeof(depth)) + (most + 1) * sizeof(int32_t));
    if (!rays)
        return false;
    depth *all = (depth *)(rays + rows);
    pair_depths recent[REFERENCES + 1]; /* a ring */
    for (int i = 0, seen = 0; i < view->pair_count; i++) {
        const lp_view_pair *pair = view->pairs[i];
        if (pair->geometry.kind == LATCHPIPE_PAIR_NONE || pair->geometry.kind == LATCHPIPE_PAIR_PURE_TURN)
            continue;
        int place = seen++ % (REFERENCES + 1);
        pair_depths *tested = &recent[place];
        *tested = (pair_depths){pair, lp_side_of(view, pair), .of_rows = all + place * rows};
        find_depths(view, max_error, rays, tested);
        for (int k = 0; k < lp_min(seen, REFERENCES + 1); k++)
            if (k != place)
                test_against(rays, tested, &recent[k], (int32_t *)(all + (REFERENCES + 1) * rows));
        for (int k = 0; k < pair->count; k++) /* a wrong depth must not condemn the next pair's right one */
            if (pair->verdicts[tested->side][k] == LP_CONTRADICTED)
                tested->of_rows[lp_row_on(tested->side, &pair->matches[k])].variance = 0;
    }
    free(rays);
    return true;
}
