/* Feature files have known hashes, whatever the device, the processor and the versions of the libraries.
 * With the argument "cuda" the GPU makes them. When a change of the output is meant, this rewrites the
 * hashes:
 *
 *     LATCHPIPE_UPDATE_GOLDEN=1 ctest --test-dir build -R '^golden$'
 */
#include "tests/support/support.h"

#include <stdlib.h>

#define HASHES "\"$LATCHPIPE_SOURCE/tests/features/golden/hashes.txt\""

static const char *device = "cpu";

static void files_have_their_known_hashes(void **state) {
    (void)state;
    static const char *const jobs[] = {
        "sample.mp4 -o video.bin --end 0.5",
        "sample.mp4 -o options.bin --every 20 --bits 256 --upright --max-size 400 --max-keypoints 300",
        "turned_10bit.mp4 -o turned_10bit.bin",
        "photo.jpg picture.png -o images.bin",
    };
    run_ok("cp \"$LATCHPIPE_SOURCE\"/{data/sample.mp4,tests/features/golden/*} .");
    for (int i = 0; i < COUNT(jobs); i++)
        run_ok("latchpipe %s --device %s", jobs[i], device);
    if (getenv("LATCHPIPE_UPDATE_GOLDEN"))
        run_ok("sha256sum *.bin > " HASHES);
    run_ok("sha256sum --check --quiet " HASHES " >&2");
}

int main(int argc, char **argv) {
    if (argc > 1) {
        device = argv[1];
        need_gpu();
    }
    const struct CMUnitTest tests[] = {scratch_test(files_have_their_known_hashes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
