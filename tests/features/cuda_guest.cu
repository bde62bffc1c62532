/* The library as a guest in an application that uses CUDA itself. */
extern "C" {
#include "tests/support/reference.h"
}
#include "kernels/runtime/device.cuh"

#include <pthread.h>

enum { SIDE = 64, ROWS = 4 };

static lp_device driver; /* for its two functions */

/* Makes every kind of call, and returns whether each succeeded and left the thread's context alone. With
 * `erring`, a call of the application's own fails before each. */
static bool calls_leave_the_context(bool erring) {
    CUcontext before, after;
    bool good = driver.get_context(&before) == CUDA_SUCCESS;
    auto check = [&](latchpipe_status status) {
        good &= status == LATCHPIPE_OK && driver.get_context(&after) == CUDA_SUCCESS && after == before;
        void *bytes;
        if (erring)
            good &= cudaMalloc(&bytes, (size_t)1 << 50) == cudaErrorMemoryAllocation &&
                    cudaPeekAtLastError() == cudaErrorMemoryAllocation;
        return good;
    };
    latchpipe_settings settings;
    latchpipe_match_settings matching;
    latchpipe_default_settings(&settings);
    latchpipe_default_match_settings(&matching);
    settings.device = matching.device = LATCHPIPE_DEVICE_CUDA;
    latchpipe_extractor *extractor;
    latchpipe_matcher *matcher;
    if (!check(LATCHPIPE_OK) || !check(latchpipe_extractor_open(&settings, &extractor, NULL)) ||
        !check(latchpipe_matcher_open(&matching, settings.bits, &matcher, NULL)))
        return false;

    void *pixels = memset(latchpipe_extractor_allocate(extractor, SIDE * SIDE), 1, SIDE * SIDE);
    latchpipe_image image = {pixels, SIDE, SIDE, SIDE};
    image.memory = LATCHPIPE_MEMORY_PINNED;
    latchpipe_features features = {};
    const latchpipe_keypoint keypoints[ROWS] = {};
    const latchpipe_match *matches;
    int count;
    check(latchpipe_extractor_extract(extractor, &image, &features, NULL));
    if (check(latchpipe_extractor_describe(extractor, &image, keypoints, ROWS, &features, NULL)))
        check(latchpipe_matcher_match(matcher, features.descriptors, ROWS, features.descriptors, ROWS,
                                      &matches, &count, NULL));
    latchpipe_extractor_free(extractor, pixels);
    latchpipe_extractor_close(extractor);
    latchpipe_matcher_close(matcher);
    return check(LATCHPIPE_OK);
}

static void *call_from_thread(void *good) {
    *(bool *)good = calls_leave_the_context(false);
    return NULL;
}

static void a_thread_without_a_context_gets_none(void **) {
    pthread_t thread;
    bool good = false;
    assert_int_equal(pthread_create(&thread, NULL, call_from_thread, &good), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(good);
}

/* The library works on the first GPU. */
static void the_last_gpu_stays_current(void **) {
    int count, current;
    assert_cuda(cudaGetDeviceCount(&count));
    assert_cuda(cudaSetDevice(count - 1));
    assert_true(calls_leave_the_context(false));
    assert_cuda(cudaGetDevice(&current));
    assert_int_equal(current, count - 1);
}

static void the_applications_errors_are_not_reported(void **) {
    assert_true(calls_leave_the_context(true));
}

int main(void) {
    need_gpu();
    if (lp_device_enter(&driver) != cudaSuccess)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_without_a_context_gets_none),
        cmocka_unit_test(the_last_gpu_stays_current),
        cmocka_unit_test(the_applications_errors_are_not_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
