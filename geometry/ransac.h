/* Finds a model among wrong matches: RANSAC in rounds, with local optimization.
 *
 * A round solves a batch of random samples, and scores their solutions on a few of the pairs. Only the best
 * is scored on all, and it is refined if it beats the earlier rounds' best. */
#ifndef LATCHPIPE_GEOMETRY_RANSAC_H
#define LATCHPIPE_GEOMETRY_RANSAC_H

#include "geometry/least_squares.h"
#include "geometry/minimal.h"

enum {
    LP_ROUND_SAMPLES = 32,
    LP_ROUND_SOLUTIONS = LP_ROUND_SAMPLES * LP_MOST_SOLUTIONS,
    LP_TRIAL_PAIRS = 64,
};

/* A solver, by the pairs that it takes. */
typedef enum lp_solver { LP_PLANE_AND_PARALLAX = 2, LP_FOUR_POINTS = 4, LP_SEVEN_POINTS = 7 } lp_solver;

typedef struct lp_ransac {
    lp_ray_pairs pairs; /* all that there are */
    lp_ray_pairs samples, trial;
    float *solutions; /* 9 arrays, one for each entry */
    lp_equations equations;
} lp_ransac;

LP_SHARED lp_ransac lp_ransac_take(lp_arena *arena, int capacity) {
    lp_ransac ransac;
    ransac.pairs = lp_ray_pairs_take(arena, capacity);
    ransac.samples = lp_ray_pairs_take(arena, LP_ROUND_SAMPLES * LP_MOST_SAMPLE_POINTS);
    ransac.trial = lp_ray_pairs_take(arena, LP_TRIAL_PAIRS);
    ransac.solutions = LP_TAKE(arena, float, 9 * LP_ROUND_SOLUTIONS);
    ransac.equations = lp_equations_take(arena, capacity);
    return ransac;
}

/* The next of a sequence of random numbers below `limit`: a counter, scrambled. */
LP_SHARED int lp_draw(uint64_t *state, int limit) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t bits = *state += golden_ratio;
    bits = (bits ^ bits >> 32) * golden_ratio;
    bits = (bits ^ bits >> 32) * golden_ratio;
    return (int)((bits >> 32) * (uint64_t)limit >> 32);
}

/* The draws depend on the round and the number of pairs alone. */
LP_TEAM void lp_draw_samples(const lp_ransac *ransac, const lp_ray_pairs *pool, lp_solver solver, int round) {
    LP_FOR_EACH(sample, LP_ROUND_SAMPLES) {
        uint64_t state = (uint64_t)pool->count << 32 | (uint32_t)(round * LP_ROUND_SAMPLES + sample);
        int chosen[LP_MOST_SAMPLE_POINTS];
        for (int k = 0; k < (int)solver;) {
            int i = chosen[k] = lp_draw(&state, pool->count), same = 0;
            while (chosen[same] != i)
                same++;
            if (same == k)
                lp_set_rays(&ransac->samples, k++ * LP_ROUND_SAMPLES + sample, lp_ray_at(pool, 0, i),
                            lp_ray_at(pool, 1, i));
        }
    }
    lp_barrier();
}

LP_SHARED void lp_store_solution(float *solutions, int i, lp_map map) {
    LP_UNROLL
    for (int row = 0; row < 3; row++) {
        solutions[(3 * row) * LP_ROUND_SOLUTIONS + i] = map.rows[row].x;
        solutions[(3 * row + 1) * LP_ROUND_SOLUTIONS + i] = map.rows[row].y;
        solutions[(3 * row + 2) * LP_ROUND_SOLUTIONS + i] = map.rows[row].z;
    }
}

LP_SHARED lp_matrix lp_load_solution(const float *solutions, int i) {
    lp_matrix matrix;
    for (int entry = 0; entry < 9; entry++)
        matrix.at[entry] = solutions[entry * LP_ROUND_SOLUTIONS + i];
    return matrix;
}

/* `solver` is a constant at each call, so that each gets a loop of its own. */
LP_SHARED void lp_solve_sample(const lp_ray_pairs *samples, int sample, lp_solver solver, const lp_map *plane,
                               float *solutions) {
    lp_ray p[LP_MOST_SAMPLE_POINTS], q[LP_MOST_SAMPLE_POINTS];
    LP_UNROLL
    for (int k = 0; k < (int)solver; k++) {
        p[k] = lp_ray_at(samples, 0, k * LP_ROUND_SAMPLES + sample);
        q[k] = lp_ray_at(samples, 1, k * LP_ROUND_SAMPLES + sample);
    }
    if (solver != LP_SEVEN_POINTS) {
        lp_store_solution(solutions, sample,
                          solver == LP_FOUR_POINTS ? lp_solve_four_points(p, q)
                                                   : lp_solve_plane_and_parallax(plane, p, q));
        return;
    }
    lp_map found[LP_MOST_SOLUTIONS];
    lp_solve_seven_points(p, q, found);
    LP_UNROLL
    for (int i = 0; i < LP_MOST_SOLUTIONS; i++)
        lp_store_solution(solutions, i * LP_ROUND_SAMPLES + sample, found[i]);
}

LP_TEAM void lp_solve_samples(lp_ray_pairs samples, lp_solver solver, lp_map plane, float *solutions) {
    if (solver == LP_SEVEN_POINTS) {
        LP_VECTOR_FOR(sample, LP_ROUND_SAMPLES) {
            lp_solve_sample(&samples, sample, LP_SEVEN_POINTS, &plane, solutions);
        }
    } else if (solver == LP_FOUR_POINTS) {
        LP_VECTOR_FOR(sample, LP_ROUND_SAMPLES) {
            lp_solve_sample(&samples, sample, LP_FOUR_POINTS, &plane, solutions);
        }
    } else {
        LP_VECTOR_FOR(sample, LP_ROUND_SAMPLES) {
            lp_solve_sample(&samples, sample, LP_PLANE_AND_PARALLAX, &plane, solutions);
        }
    }
    lp_barrier();
}

/* The number of the solution that does best on the trial pairs. */
LP_TEAM int lp_best_solution(lp_ray_pairs trial, const float *solutions, int count, bool epipolar) {
    int best = 0;
    LP_FOR_EACH(solution, count) {
        lp_matrix matrix = lp_load_solution(solutions, solution);
        lp_map map = lp_map_of(&matrix);
        int score = 0;
        if (isnan(map.rows[0].x))
            continue;
        if (epipolar)
            for (int i = 0; i < trial.count; i++)
                score += lp_msac_gain(lp_error_at(&trial, i, &map, true));
        else
            for (int i = 0; i < trial.count; i++)
                score += lp_msac_gain(lp_error_at(&trial, i, &map, false));
        best = lp_max(best, score * LP_ROUND_SOLUTIONS + solution);
    }
    return lp_team_max(best) % LP_ROUND_SOLUTIONS;
}

/* Whether so many rounds would have drawn a sample of inliers alone, 999 times in 1,000. */
LP_SHARED bool lp_is_confident(int inliers, int count, lp_solver solver, int rounds) {
    const float log_of_1000 = 6.908f;
    float expected = (float)(rounds * LP_ROUND_SAMPLES);
    for (int k = 0; k < (int)solver; k++)
        expected *= (float)lp_max(0, inliers - k) / (float)(count - k);
    return expected >= log_of_1000;
}

/* Looks for a better model than `best`, which has its score, in samples of `pool`. That is all the pairs or,
 * for a plane and parallax, those off the plane. */
LP_TEAM void lp_search_models(const lp_ransac *ransac, const lp_ray_pairs *pool, lp_solver solver,
                              const lp_matrix *plane, int most_rounds, lp_pair_model *best) {
    lp_ray_pairs trial = ransac->trial;
    trial.count = lp_min(pool->count, LP_TRIAL_PAIRS);
    trial.tolerance = pool->tolerance;
    int best_unrefined = 0, outside = ransac->pairs.count - pool->count;
    for (int round = 0; round < most_rounds && pool->count >= (int)solver; round++) {
        if (lp_is_confident(best->inliers - outside, pool->count, solver, round))
            break;
        lp_barrier();
        LP_FOR_EACH(i, trial.count) { /* evenly spread, and others in each round */
            int chosen = (i * pool->count / trial.count + round) % pool->count;
            lp_set_rays(&trial, i, lp_ray_at(pool, 0, chosen), lp_ray_at(pool, 1, chosen));
        }
        lp_draw_samples(ransac, pool, solver, round);
        lp_solve_samples(ransac->samples, solver, lp_map_of(plane), ransac->solutions);
        int solution = lp_best_solution(trial, ransac->solutions,
                                        solver == LP_SEVEN_POINTS ? LP_ROUND_SOLUTIONS : LP_ROUND_SAMPLES,
                                        solver != LP_FOUR_POINTS);
        lp_pair_model model =
            lp_model_of(best->family, lp_normalized(lp_load_solution(ransac->solutions, solution)));
        lp_score_model(&ransac->pairs, &model);
        if (model.score <= best_unrefined)
            continue;
        best_unrefined = model.score;
        lp_refine_model(&ransac->pairs, &ransac->equations, 6, 3, &model);
        if (model.score > best->score)
            *best = model;
    }
}

#endif
