/* Every function of every instruction set that this processor has gives exactly what the reference does. */
#include "pipeline/extractor/cpu_frame.h"
#include "tests/support/reference.h"

#include <stdlib.h>

enum { CASES = 40 };

static int check_case(const lp_cpu_functions *functions, const extraction_case *test) {
    lp_cpu_frame frame = {.functions = functions, .config = &test->config};
    assert_int_equal(lp_cpu_frame_load(&frame, &test->image, &test->layout, NULL), LATCHPIPE_OK);
    lp_cpu_frame_detect(&frame);
    latchpipe_keypoint *keypoints = calloc(frame.count + 1, sizeof *keypoints);
    lp_cpu_frame_shape(&frame, keypoints);
    int count = frame.count;
    uint8_t *descriptors = calloc(count + LP_MAX_LANES, LP_MAX_BITS / 8);
    lp_cpu_frame_describe(&frame, descriptors);
    stage_results results = {frame.maps.image,
                             frame.pyramid,
                             frame.maps.response,
                             {.count = count, .keypoints = keypoints, .descriptors = descriptors}};
    assert_equals_reference(test, &results);
    free(keypoints);
    free(descriptors);
    lp_cpu_frame_free(&frame);
    return count;
}

static void every_function_equals_the_reference(void **state) {
    (void)state;
    const lp_cpu_functions *tables[LP_MAX_INSTRUCTION_SETS];
    int table_count = lp_list_cpu_functions(tables);
    for (int table = 0; table < table_count; table++) {
        int keypoints = 0;
        for (int number = 0; number < CASES; number++) {
            extraction_case *test = make_case(number);
            keypoints += check_case(tables[table], test);
            free_case(test);
        }
        print_message("%s: %d keypoints\n", tables[table]->name, keypoints);
        assert_true(keypoints > 2000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_function_equals_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
