/* Every CUDA stage gives exactly what the reference does, from each kind of memory. */
extern "C" {
#include "tests/support/reference.h"
}
#include "kernels/slot.cuh"

#include <stdlib.h>

enum { CASES = 60 };

static void *download(const void *device, size_t size) {
    void *host = malloc(size);
    assert_cuda(cudaMemcpy(host, device, size, cudaMemcpyDeviceToHost));
    return host;
}

static void check_blocked(const extraction_case *test, const lp_device_frame *frame) {
    uint64_t *blocked = (uint64_t *)download(frame->maps.blocked, lp_blocked_size(&test->layout));
    for (int octave = 0; octave < test->layout.octaves; octave++) {
        const lp_level *level = &test->layout.level[octave];
        int first = level->offset / LP_MASK_WORD;
        assert_memory_equal(blocked + first, test->config.blocked + first, level->pitch * level->height / 8);
    }
    free(blocked);
}

/* The slot goes from case to case, so each also checks that the last one left nothing behind. */
static int check_case(lp_slot *slot, extraction_case *test, latchpipe_memory memory) {
    latchpipe_image image = test->image;
    lp_buffer moved = {};
    if (memory != LATCHPIPE_MEMORY_HOST) {
        assert_cuda(lp_buffer_reserve(&moved, test->allocation_size, memory == LATCHPIPE_MEMORY_PINNED));
        assert_cuda(cudaMemcpy(moved.bytes, test->allocation, test->allocation_size, cudaMemcpyDefault));
        image.pixels = moved.bytes + ((const uint8_t *)image.pixels - (const uint8_t *)test->allocation);
    }
    image.memory = memory;
    lp_slot_context context = {};
    assert_cuda(lp_slot_context_init(&context, &test->config, false));
    memset(&slot->frame.maps.layout, 0, sizeof(lp_layout)); /* the config is new, even if the size is not */
    for (int again = 0; again < 2; again++)
        assert_cuda(lp_slot_send(slot, &context, &image, &test->layout));
    assert_cuda(cudaEventSynchronize(slot->events[LP_DONE]));

    const lp_device_frame *frame = &slot->frame;
    uint8_t *pyramid = (uint8_t *)download(frame->pyramid, test->layout.elements);
    uint16_t *response = (uint16_t *)download(frame->maps.response, test->layout.elements * sizeof *response);
    stage_results results = {
        lp_plane_of(pyramid, &test->layout.level[0]),
        pyramid,
        response,
        {0, 0, *frame->results.count, frame->results.keypoints, frame->results.descriptors, {}}};
    assert_equals_reference(test, &results);
    if (test->mask)
        check_blocked(test, frame);
    free(pyramid);
    free(response);
    lp_buffer_free(&moved);
    lp_slot_context_free(&context);
    free_case(test);
    return results.features.count;
}

static void every_stage_equals_the_reference(void **) {
    lp_slot slot = {};
    int keypoints = 0;
    for (int number = 0; number < CASES; number++)
        keypoints += check_case(&slot, make_case(number), (latchpipe_memory)(number / 3 % 3));
    assert_true(keypoints > 2000);
    lp_slot_free(&slot);
}

/* The checkerboard gives more peaks in a cell than shared memory holds, and more keypoints than a launch has
 * warps. */
static void a_crowded_8k_frame_equals_the_reference(void **) {
    enum { PLAIN_CHECKERBOARD = 12, KEYPOINTS = 70000 };
    lp_slot slot = {};
    extraction_case *test = make_sized_case(PLAIN_CHECKERBOARD, 7680, 4320);
    test->config.max_keypoints = KEYPOINTS;
    assert_int_equal(check_case(&slot, test, LATCHPIPE_MEMORY_CUDA), KEYPOINTS);
    lp_slot_free(&slot);
}

int main(int argc, char **argv) {
    need_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stage_equals_the_reference),
        cmocka_unit_test(a_crowded_8k_frame_equals_the_reference),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
