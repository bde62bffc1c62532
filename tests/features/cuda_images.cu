/* Colours and masks of images that lie in device memory are those of the same images on the host. */
extern "C" {
#include "tests/support/reference.h"
#include "tests/support/scene.h"
}
#include "kernels/runtime/device.cuh"

#include <initializer_list>
#include <stdlib.h>

enum { WIDTH = 321, HEIGHT = 241, ALIGNED_STRIDE = 2624, POINTS = 5000 };

static latchpipe_extractor *open_on(latchpipe_device device, latchpipe_settings settings) {
    settings.device = device;
    return open_extractor(settings);
}

static latchpipe_image moved_to(latchpipe_memory memory, latchpipe_image image, lp_buffer *buffer) {
    size_t size = image.stride * image.height;
    assert_cuda(lp_buffer_reserve(buffer, size, memory == LATCHPIPE_MEMORY_PINNED));
    assert_cuda(cudaMemcpy(buffer->bytes, image.pixels, size, cudaMemcpyDefault));
    image.pixels = buffer->bytes;
    image.memory = memory;
    return image;
}

/* Planes of 1, 2 and 4 bytes a pixel are textures if their stride is aligned, and the rest are loaded. */
static void textures_and_loads_give_the_hosts_colours(void **) {
    static uint16_t pixels[HEIGHT * ALIGNED_STRIDE / 2];
    static latchpipe_keypoint points[POINTS];
    static uint8_t expected[3 * POINTS], colours[3 * POINTS];
    uint64_t seed = 1;
    random_bytes(&seed, pixels, sizeof pixels);
    for (latchpipe_keypoint &point : points)
        point = {random_below(&seed, 33000) / 100.0f - 4, random_below(&seed, 33000) / 100.0f - 4};
    latchpipe_extractor *extractor = open_on(LATCHPIPE_DEVICE_CUDA, with_budget(1));
    lp_buffer buffer = {};
    for (int kind = 0; kind < 20; kind++) {
        latchpipe_image image = {pixels,
                                 WIDTH,
                                 HEIGHT,
                                 (size_t)ALIGNED_STRIDE - kind / 10 * 2,
                                 (latchpipe_format)(kind % 5),
                                 kind % 2 ? 16 : 8,
                                 kind % 3 == 0,
                                 1 + kind % 8};
        latchpipe_image on_gpu = moved_to(LATCHPIPE_MEMORY_CUDA, image, &buffer);
        assert_int_equal(
            latchpipe_extractor_sample_colours(extractor, &image, points, POINTS, expected, NULL),
            LATCHPIPE_OK);
        assert_int_equal(
            latchpipe_extractor_sample_colours(extractor, &on_gpu, points, POINTS, colours, NULL),
            LATCHPIPE_OK);
        assert_memory_equal(colours, expected, sizeof colours);
    }
    latchpipe_extractor_close(extractor);
    lp_buffer_free(&buffer);
}

static void a_frames_own_mask_may_be_in_any_memory(void **) {
    static uint8_t kept[2][HEIGHT * WIDTH];
    uint64_t seed = 1;
    uint8_t *pixels = render_view({WIDTH, HEIGHT, 1, 0, {}, 1});
    latchpipe_image image = {pixels, WIDTH, HEIGHT, WIDTH}, standing = image, own = image;
    standing.pixels = kept[0];
    own.pixels = kept[1];
    latchpipe_extractor *cpu = open_on(LATCHPIPE_DEVICE_CPU, with_budget(500));
    latchpipe_extractor *gpu = open_on(LATCHPIPE_DEVICE_CUDA, with_budget(500));
    lp_buffer buffers[2] = {};
    for (int frame = 0; frame < 12; frame++) {
        for (int i = 0; i < 2 * HEIGHT * WIDTH; i++)
            kept[i % 2][i / 2] = random_below(&seed, 5000) > 0;
        for (latchpipe_extractor *each : {cpu, gpu})
            if (frame % 4 == 0)
                assert_int_equal(latchpipe_extractor_set_mask(each, frame == 4 ? &standing : NULL, NULL),
                                 LATCHPIPE_OK);
        latchpipe_features expected, features;
        latchpipe_image moved =
            moved_to(frame % 2 ? LATCHPIPE_MEMORY_CUDA : LATCHPIPE_MEMORY_PINNED, own, &buffers[frame % 2]);
        image.mask = frame % 3 == 2 ? NULL : &own;
        assert_int_equal(latchpipe_extractor_extract(cpu, &image, &expected, NULL), LATCHPIPE_OK);
        if (frame % 3 == 1)
            image.mask = &moved;
        assert_int_equal(latchpipe_extractor_extract(gpu, &image, &features, NULL), LATCHPIPE_OK);
        assert_true(features.count > 50 && features.count == expected.count);
        assert_memory_equal(features.keypoints, expected.keypoints,
                            features.count * sizeof *features.keypoints);
    }
    latchpipe_extractor_close(cpu);
    latchpipe_extractor_close(gpu);
    lp_buffer_free(&buffers[0]);
    lp_buffer_free(&buffers[1]);
    free(pixels);
}

int main(void) {
    need_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(textures_and_loads_give_the_hosts_colours),
        cmocka_unit_test(a_frames_own_mask_may_be_in_any_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
