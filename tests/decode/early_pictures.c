/* Pictures that are decoded while the GPU opens are kept within bounds, and each is passed on once, in order.
 */
#include "tests/support/support.h"

#include "pipeline/job/early_pictures.h"

static int passed;

static void count_picture(void *user, lp_pending_picture *picture) {
    assert_ptr_equal(user, &passed);
    assert_int_equal(picture->image.width, passed++);
}

/* How many of `count` pictures of that size are kept for one core. They only claim the size. */
static int count_kept(int count, int bytes) {
    lp_decode_context context = {.cores = &(lp_cores){.count = 1}, .accept = count_picture, .user = &passed};
    lp_early_pictures *early = lp_early_pictures_open(&context);
    lp_pending_picture picture = {.decoded.frame = &(AVFrame){.buf = {&(AVBufferRef){.size = bytes}}}};
    picture.bytes = lp_picture_bytes(&picture.decoded);
    for (passed = 0; picture.image.width < count; picture.image.width++)
        context.accept(context.user, &picture);
    int kept = count - passed;
    lp_early_pictures_release(early);
    assert_int_equal(passed, count);
    context.accept(context.user, &picture);
    assert_int_equal(passed, count + 1);
    lp_early_pictures_close(early);
    return kept;
}

static void bytes_and_number_are_bounded(void **state) {
    (void)state;
    assert_int_equal(count_kept(10, 1 << 20), 10);
    assert_int_equal(count_kept(100, 4 << 20), 16);
    assert_int_equal(count_kept(3, 1 << 30), 1);
    assert_int_equal(count_kept(5000, 1), 1024);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(bytes_and_number_are_bounded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
