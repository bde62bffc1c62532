/* The floor for bench/python.py: latchpipe_extractor_extract in a loop, on frames that the script has made.
 * The script loads it, so that both sides are timed in turn, in one process and on the same pixels. */
#include <latchpipe/latchpipe.h>

#include <string.h>

LATCHPIPE_API latchpipe_extractor *bench_open(const char *device) {
    latchpipe_settings settings;
    latchpipe_extractor *extractor = NULL;
    latchpipe_default_settings(&settings);
    if (latchpipe_parse_device(device, &settings.device, &settings.device_index, NULL) == LATCHPIPE_OK)
        latchpipe_extractor_open(&settings, &extractor, NULL);
    return extractor;
}

/* Returns how many keypoints were found, or -1. Unless `kept` is NULL, each result is copied there. */
LATCHPIPE_API int bench_extract(latchpipe_extractor *extractor, const void *const *frames, int count,
                                int width, int height, bool on_gpu, uint8_t *kept) {
    enum { DESCRIPTOR_BYTES = 64 };
    int found = 0;
    for (int i = 0; i < count; i++) {
        const latchpipe_image image = {frames[i], width, height, (size_t)width,
                                       .memory = on_gpu ? LATCHPIPE_MEMORY_CUDA : LATCHPIPE_MEMORY_HOST};
        latchpipe_features features;
        if (latchpipe_extractor_extract(extractor, &image, &features, NULL) != LATCHPIPE_OK)
            return -1;
        if (kept)
            memcpy(mempcpy(kept, features.keypoints, features.count * sizeof *features.keypoints),
                   features.descriptors, (size_t)features.count * DESCRIPTOR_BYTES);
        found += features.count;
    }
    return found;
}
