/* The whole extraction in the plainest loops, and seeded cases, to compare each fast stage with. */
#ifndef LATCHPIPE_TESTS_SUPPORT_REFERENCE_H
#define LATCHPIPE_TESTS_SUPPORT_REFERENCE_H

#include "describe/config.h"
#include "tests/support/support.h"

#define assert_cuda(call) assert_string_equal(cudaGetErrorName(call), "cudaSuccess")

typedef struct extraction_case {
    int number;
    latchpipe_image image;
    void *allocation; /* holds the image's pixels */
    size_t allocation_size;
    uint8_t *mask; /* of the upright frame, with no padding; or NULL */
    lp_config config;
    lp_layout layout;
} extraction_case;

/* What each stage leaves. The maps are laid out by the case's layout. */
typedef struct stage_results {
    lp_plane image; /* level 0 */
    const uint8_t *pyramid;
    const uint16_t *response;
    latchpipe_features features;
} stage_results;

/* The first cases have the sizes at which mistakes hide, and the rest have random ones. All have random
 * options. */
extraction_case *make_case(int number);
extraction_case *make_sized_case(int number, int width, int height);
void free_case(extraction_case *test);

/* Fails at the first stage that differs from the reference, and names it. */
void assert_equals_reference(const extraction_case *test, const stage_results *results);

#endif
