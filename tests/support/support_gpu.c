/* Decides whether the tests that need a GPU can run. */
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

void need_gpu(void) {
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CUDA;
    latchpipe_extractor *extractor = NULL;
    latchpipe_error error;
    if (latchpipe_extractor_open(&settings, &extractor, &error) == LATCHPIPE_OK) {
        latchpipe_extractor_close(extractor);
        return;
    }
    const char *required = getenv("LATCHPIPE_REQUIRE_GPU");
    bool must_run = required && strcmp(required, "1") == 0;
    printf("%s: %s\n", must_run ? "Failed" : "Skipped", error.message);
    exit(must_run ? EXIT_FAILURE : EXIT_SKIPPED);
}

latchpipe_device device_to_test(int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], "cuda") != 0)
        return LATCHPIPE_DEVICE_CPU;
    need_gpu();
    return LATCHPIPE_DEVICE_CUDA;
}
