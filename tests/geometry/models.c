/* The solvers, and latchpipe_fit_geometry, on seeded scenes with known answers. */
#include "geometry/minimal.h"
#include "tests/geometry/two_views.h"

enum { SCENES = 25, MOST_POINTS = 700 };

static latchpipe_error error;
static latchpipe_point_pair points[MOST_POINTS];
static bool inliers[MOST_POINTS];

static latchpipe_geometry fit_points(const two_views *views, int count, bool known) {
    latchpipe_correspondences input = {points, count, {WIDTH, WIDTH}, {HEIGHT, HEIGHT}, .max_error = 0};
    if (known)
        memcpy(input.cameras, views->cameras, sizeof input.cameras);
    latchpipe_geometry geometry;
    assert_status(latchpipe_fit_geometry(&input, &geometry, inliers, &error), LATCHPIPE_OK, &error);
    int flagged = 0;
    for (int i = 0; i < count; i++)
        flagged += inliers[i];
    assert_int_equal(flagged, geometry.inliers);
    return geometry;
}

/* Fits right matches off the wall and on it, and wrong ones. Checks that nearly just the right ones are kept.
 */
static latchpipe_geometry fit_scene(two_views *views, int off_plane, int on_plane, int wrong, bool known) {
    int right = off_plane + on_plane, lost = 0, chance = 0;
    for (int i = 0; i < right + wrong; i++)
        points[i] = i < right ? random_match(views, i >= off_plane) : random_mismatch(views);
    latchpipe_geometry geometry = fit_points(views, right + wrong, known);
    for (int i = 0; i < right + wrong; i++)
        *(i < right ? &lost : &chance) += inliers[i] != (i < right);
    assert_in_range(lost, 0, 2);
    assert_in_range(chance, 0, 4 + wrong / 25);
    return geometry;
}

static lp_matrix matrix_of(const double *entries) {
    lp_matrix matrix;
    memcpy(matrix.at, entries, sizeof matrix.at);
    return matrix;
}

static double degrees_of(double cosine) {
    return acos(fmin(1, cosine)) * 180 / M_PI;
}

static void assert_pose(const two_views *views, const latchpipe_geometry *geometry, double degrees) {
    lp_matrix rotation = matrix_of(geometry->rotation), essential = matrix_of(geometry->essential);
    lp_vector step =
        lp_vector_of(geometry->translation[0], geometry->translation[1], geometry->translation[2]);
    assert_true(geometry->has_pose);
    assert_true(degrees_of((lp_inner(&rotation, &views->rotation) - 1) / 2) < degrees / 4);
    if (geometry->kind == LATCHPIPE_PAIR_PURE_TURN)
        assert_true(lp_vector_dot(step, step) == 0);
    else
        assert_true(degrees_of(lp_vector_dot(step, lp_unit(views->translation))) < degrees);
    lp_matrix gap = lp_plus(essential, -1, lp_product(lp_skew(step), rotation));
    assert_true(lp_inner(&gap, &gap) < 1e-20);
}

/* The matrices, on pixels, must also hold for points that they were not fitted to. */
static void assert_predicts(two_views views, const latchpipe_geometry *geometry, bool on_plane) {
    lp_matrix f = matrix_of(geometry->fundamental), h = matrix_of(geometry->homography);
    views.noise = 0;
    for (int i = 0; i < 50; i++) {
        latchpipe_point_pair match = random_match(&views, on_plane);
        lp_vector p = lp_vector_of(match.x1, match.y1, 1), q = lp_vector_of(match.x2, match.y2, 1);
        lp_vector line = lp_apply(&f, p), image = lp_apply(&h, p);
        assert_true(fabs(lp_vector_dot(line, q)) < 1.5 * hypot(line.at[0], line.at[1]));
        if (on_plane)
            assert_true(hypot(image.at[0] / image.at[2] - match.x2, image.at[1] / image.at[2] - match.y2) <
                        1);
    }
}

static void cubics_give_their_roots(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        double scale = pow(10, uniform(&seed, -3, 3)), a = scale * uniform(&seed, -3, -1.2);
        double b = scale * uniform(&seed, -1, 1), c = scale * uniform(&seed, 1.2, 3);
        float roots[3];
        lp_solve_cubic((float)-(a + b + c), (float)(a * b + b * c + a * c), (float)-(a * b * c), roots);
        for (const double *root = (double[]){a, b, c}, *end = root + 3; root < end; root++)
            assert_true(fmin(fabs(roots[0] - *root), fmin(fabs(roots[1] - *root), fabs(roots[2] - *root))) <
                        1e-4 * scale);
        lp_solve_cubic((float)-a, (float)(c * c), (float)(-a * c * c), roots); /* (x - a)(x^2 + c^2) */
        assert_true(fabs(roots[0] - a) < 1e-4 * scale && isnan(roots[1]) && isnan(roots[2]));
    }
}

static void decompositions_rebuild_their_matrices(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 300; i++) {
        lp_matrix m = random_views(i, 1).rotation; /* equal singular values, if it stays so */
        for (int k = 0; i % 3 == 1 && k < 9; k++)
            m.at[k] = uniform(&seed, -1, 1);
        if (i % 3 == 2)
            m = lp_product(lp_skew(random_views(i, 1).translation), m);
        lp_svd svd = lp_decompose(m);
        lp_matrix gap = lp_plus(m, -1, lp_compose(&svd, svd.values[0], svd.values[1], svd.values[2]));
        assert_true(lp_inner(&gap, &gap) < 1e-24);
        assert_true(svd.values[0] > svd.values[1] - 1e-12 && svd.values[1] > fabs(svd.values[2]) - 1e-12);
    }
}

/* Rounding spoils a few samples, which RANSAC can afford. */
static void minimal_samples_give_the_true_models(void **state) {
    (void)state;
    enum { SAMPLES = 300, RAYS = 9 };
    int right[3] = {0};
    for (int sample = 0; sample < SAMPLES; sample++) {
        two_views views = random_views(sample, 1);
        views.noise = 0;
        lp_camera cameras[2] = {lp_camera_of(NULL, WIDTH, HEIGHT), lp_camera_of(NULL, WIDTH, HEIGHT)};
        lp_tolerance tolerance = lp_tolerance_of(cameras, 0.5);
        lp_ray p[2][RAYS], q[2][RAYS];
        for (int i = 0; i < 2 * RAYS; i++) {
            latchpipe_point_pair match = random_match(&views, i >= RAYS);
            p[i / RAYS][i % RAYS] = lp_ray_of(&cameras[0], match.x1, match.y1);
            q[i / RAYS][i % RAYS] = lp_ray_of(&cameras[1], match.x2, match.y2);
        }
        lp_map f[3], h = lp_solve_four_points(p[1], q[1]),
                     parallax = lp_solve_plane_and_parallax(&h, p[0], q[0]);
        lp_solve_seven_points(p[0], q[0], f);
        bool any = false;
        for (int i = 0; i < 3; i++)
            any |= lp_epipolar_error(&f[i], tolerance, p[0][7], q[0][7]) +
                       lp_epipolar_error(&f[i], tolerance, p[0][8], q[0][8]) <
                   1;
        right[0] += any;
        right[1] += lp_transfer_error(&h, tolerance, p[1][8], q[1][8]) < 1;
        right[2] += lp_epipolar_error(&parallax, tolerance, p[0][8], q[0][8]) < 1;
    }
    for (int solver = 0; solver < 3; solver++)
        assert_in_range(right[solver], SAMPLES * 97 / 100, SAMPLES);
}

static void general_scenes_give_their_poses(void **state) {
    (void)state;
    for (int scene = 0; scene < 2 * SCENES; scene++) {
        two_views views = random_views(scene, 1.5);
        bool known = scene % 2;
        latchpipe_geometry geometry = fit_scene(&views, 300, 0, scene * 5, known);
        assert_int_equal(geometry.kind, LATCHPIPE_PAIR_GENERAL);
        assert_int_equal(geometry.has_pose, known);
        assert_predicts(views, &geometry, false);
        if (known)
            assert_pose(&views, &geometry, 0.5);
    }
}

static void a_large_plane_does_not_hide_the_points_off_it(void **state) {
    (void)state;
    for (int scene = 0; scene < SCENES; scene++) {
        two_views views = random_views(scene, 1.5);
        latchpipe_geometry geometry = fit_scene(&views, 30, 570, 60, true);
        assert_pose(&views, &geometry, 1);
        assert_predicts(views, &geometry, true);
    }
}

static void planes_are_planar(void **state) {
    (void)state;
    int posed = 0;
    for (int scene = 0; scene < SCENES; scene++) {
        two_views views = random_views(scene, 1.5);
        views.noise = scene % 2 ? 0.5 : 0;
        latchpipe_geometry geometry = fit_scene(&views, 0, 300, scene % 3 * 50, true);
        assert_int_equal(geometry.kind, LATCHPIPE_PAIR_PLANAR);
        assert_in_range(geometry.homography_inliers, 298, 302);
        assert_predicts(views, &geometry, true);
        lp_matrix rotation = matrix_of(geometry.rotation);
        posed += geometry.has_pose && degrees_of((lp_inner(&rotation, &views.rotation) - 1) / 2) < 0.5;
    }
    /* Two poses explain a plane. Where both have it before the cameras, as in a step towards it, nothing
     * decides. */
    assert_in_range(posed, SCENES * 2 / 3, SCENES);
}

static void turns_and_zooms_are_pure_turns(void **state) {
    (void)state;
    for (int scene = 0; scene < 2 * SCENES; scene++) {
        two_views views = random_views(scene, 0);
        bool known = scene % 2;
        latchpipe_geometry geometry = fit_scene(&views, 300, 0, 100, known);
        assert_int_equal(geometry.kind, LATCHPIPE_PAIR_PURE_TURN);
        assert_predicts(views, &geometry, true);
        if (known)
            assert_pose(&views, &geometry, 0.1);
    }
    two_views still = random_views(0, 0);
    still.rotation = lp_diagonal(1, 1, 1), still.cameras[1] = still.cameras[0], still.noise = 0;
    latchpipe_geometry geometry = fit_scene(&still, 100, 0, 0, true);
    assert_int_equal(geometry.kind, LATCHPIPE_PAIR_PURE_TURN);
    assert_pose(&still, &geometry, 0.01);
}

static void every_lens_is_undone(void **state) {
    (void)state;
    const latchpipe_camera lenses[] = {
        {LATCHPIPE_LENS_PERSPECTIVE, 900, 950, 600, 500, .distortion = {-0.28, 0.07, 0.002, -0.001}},
        {LATCHPIPE_LENS_PERSPECTIVE, 800, 800, 640, 480,
         .distortion = {0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.02}},
        {LATCHPIPE_LENS_FISHEYE, 380, 380, 640, 480, .distortion = {0.02, -0.004, 0.001, 0.0001}},
        {LATCHPIPE_LENS_FISHEYE, 500, 500, 640, 480,
         .distortion = {0.02, 0.01, 0, 0, 0.004, -0.003, 0.005, -0.004}},
        {LATCHPIPE_LENS_FOV, 600, 600, 640, 480, .distortion = {0.9}},
        {LATCHPIPE_LENS_EQUIRECTANGULAR, WIDTH / (2 * M_PI), HEIGHT / M_PI, .cx = 639.5, .cy = 479.5},
    };
    for (int lens = 0; lens < COUNT(lenses); lens++) {
        two_views views = random_views(lens, 1.5);
        views.cameras[0] = views.cameras[1] = lenses[lens];
        views.noise = 0;
        latchpipe_geometry geometry = fit_scene(&views, 400, 0, 0, true);
        assert_pose(&views, &geometry, 0.01);
    }
}

static void too_little_gives_no_pair(void **state) {
    (void)state;
    const latchpipe_geometry none = {0};
    two_views views = random_views(3, 1);
    for (int count = 0; count < 15; count++) {
        points[count] = random_match(&views, false);
        latchpipe_geometry geometry = fit_points(&views, count, count % 2);
        assert_memory_equal(&geometry, &none, sizeof none);
    }
    for (int count = 20; count <= MOST_POINTS; count += 170) {
        for (int i = 0; i < count; i++)
            points[i] = random_mismatch(&views);
        assert_int_equal(fit_points(&views, count, false).kind, LATCHPIPE_PAIR_NONE);
    }
}

/* One point many times over, and points on one line, decide no model. */
static void degenerate_points_give_no_pair(void **state) {
    (void)state;
    two_views views = random_views(4, 1);
    for (int kind = 0; kind < 6; kind++) {
        for (int i = 0; i < 100; i++) {
            float t = kind / 2 == 0 ? 0 : (float)i * 5;
            points[i] = (latchpipe_point_pair){100 + t, 200 + t / 2, 300 + t, 100 + t};
            if (kind / 2 == 2) { /* many points that all went to one */
                points[i] = random_mismatch(&views);
                points[i].x2 = points[i].y2 = 400;
            }
        }
        assert_int_equal(fit_points(&views, 100, kind % 2).kind, LATCHPIPE_PAIR_NONE);
    }
}

/* As a matcher without a mutual check gives them. */
static void many_matches_of_one_point_count_once(void **state) {
    (void)state;
    for (int kind = 0; kind < 4; kind++) {
        two_views views = random_views(kind, 1.5);
        int right = kind / 2 * 80, kept = 0;
        for (int i = 0; i < 300; i++) {
            points[i] = i < right ? random_match(&views, false) : random_mismatch(&views);
            if (i >= 100 && kind % 2)
                points[i].x1 = points[i].y1 = 400;
            else if (i >= 100)
                points[i].x2 = points[i].y2 = 400;
        }
        memcpy(points + 300, points, 10 * sizeof *points); /* a keypoint may have two angles */
        latchpipe_geometry geometry = fit_points(&views, 310, false);
        for (int i = 0; i < right; i++)
            kept += inliers[i];
        assert_int_equal(geometry.kind, right ? LATCHPIPE_PAIR_GENERAL : LATCHPIPE_PAIR_NONE);
        assert_int_equal(kept, right);
        assert_memory_equal(inliers + 300, inliers, 10);
    }
}

static void points_without_sizes_may_be_negative(void **state) {
    (void)state;
    two_views views = random_views(1, 1.5);
    for (int i = 0; i < 100; i++) {
        latchpipe_point_pair at = random_match(&views, false);
        points[i] = (latchpipe_point_pair){-at.x1, -at.y1, -at.x2, -at.y2};
    }
    latchpipe_geometry geometry;
    assert_status(
        latchpipe_fit_geometry(&(latchpipe_correspondences){points, .count = 100}, &geometry, NULL, &error),
        LATCHPIPE_OK, &error);
    assert_int_equal(geometry.inliers, 100);
}

/* The camera goes about a degree around something that is 8 away, and as deep as it is wide. */
static void long_lenses_give_their_poses(void **state) {
    (void)state;
    const double focal_length = 6 * WIDTH, radius = 0.45;
    const lp_vector centre = lp_vector_of(0, 0, 8);
    for (int scene = 0; scene < SCENES; scene++) {
        two_views views = random_views(scene, 0);
        for (latchpipe_camera *camera = views.cameras; camera < views.cameras + 2; camera++)
            camera->fx = camera->fy = focal_length;
        views.rotation = lp_cayley(lp_skew(lp_vector_of(0, 0.02, 0)));
        views.translation = lp_blend(1, centre, -1, lp_apply(&views.rotation, centre));
        for (int i = 0; i < 300;) {
            lp_vector at = centre;
            for (int k = 0; k < 3; k++)
                at.at[k] += uniform(&views.seed, -radius, radius);
            i += see_point(&views, at, &points[i]);
        }
        latchpipe_geometry geometry = fit_points(&views, 300, true);
        assert_pose(&views, &geometry, 3);
    }
}

static void wrong_arguments_are_named(void **state) {
    (void)state;
    latchpipe_point_pair bad = {0, NAN, 0, 0};
    const struct {
        latchpipe_correspondences input;
        const char *message;
    } cases[] = {
        {{&bad, .count = 1}, "not finite"},
        {{points, .count = -1}, "pairs of points"},
        {{points, .max_error = NAN}, "largest error"},
        {{points, .widths = {-1}}, "negative"},
        {{points, .cameras = {{.fx = 500}}}, "focal lengths"},
        {{points, .cameras = {{.lens = (latchpipe_lens)9, .fx = 1, .fy = 1}}}, "no lens"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        latchpipe_geometry geometry;
        assert_status(latchpipe_fit_geometry(&cases[i].input, &geometry, NULL, &error),
                      LATCHPIPE_ERROR_ARGUMENT, &error);
        assert_contains(error.message, cases[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cubics_give_their_roots),
        cmocka_unit_test(decompositions_rebuild_their_matrices),
        cmocka_unit_test(minimal_samples_give_the_true_models),
        cmocka_unit_test(general_scenes_give_their_poses),
        cmocka_unit_test(a_large_plane_does_not_hide_the_points_off_it),
        cmocka_unit_test(planes_are_planar),
        cmocka_unit_test(turns_and_zooms_are_pure_turns),
        cmocka_unit_test(every_lens_is_undone),
        cmocka_unit_test(too_little_gives_no_pair),
        cmocka_unit_test(degenerate_points_give_no_pair),
        cmocka_unit_test(many_matches_of_one_point_count_once),
        cmocka_unit_test(points_without_sizes_may_be_negative),
        cmocka_unit_test(long_lenses_give_their_poses),
        cmocka_unit_test(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
