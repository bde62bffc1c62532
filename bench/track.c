/* Times the tracker through the public API, on the first frames of an input, played forward and back.
 *
 *     bench_track cpu|cuda INPUT [POINTS]
 *
 * "alone" is one frame, from the call to its points and descriptors on the host. "stream" is the time for
 * each frame with several in flight. Each figure is the median over rounds of the mean over the frames. A
 * GPU's frames are in its own memory. */
#include "bench/workload.h"
#include "common/threads.h"

#include <latchpipe/tracker.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2, FRAMES = 60, ROUNDS = 5 };

static void time_tracker(const latchpipe_tracker_settings *settings, const latchpipe_image *frames, int count,
                         const char *name) {
    latchpipe_tracker *tracker;
    latchpipe_tracks tracks = {0};
    latchpipe_error error;
    insist(latchpipe_tracker_open(settings, &tracker, &error), &error);
    int steps = 2 * count - 2, ahead = settings->features.in_flight - 1;
    double microseconds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = lp_nanoseconds();
        for (int step = 0; step < steps + ahead; step++) {
            if (step < steps)
                insist(latchpipe_tracker_send(tracker, &frames[lp_min(step, steps - step)], NULL, &error),
                       &error);
            if (step >= ahead)
                insist(latchpipe_tracker_receive(tracker, &tracks, &error), &error);
        }
        microseconds[round] = (double)(lp_nanoseconds() - start) / 1000 / steps;
    }
    int points = tracks.features.count;
    printf("%-7s %8.1f us a frame, with %d points, of which %.0f are new\n", name,
           median(microseconds, ROUNDS), points,
           points ? (double)tracks.ids[points - 1] / (steps * ROUNDS) : 0);
    latchpipe_tracker_close(tracker);
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "cuda") != 0)) {
        (void)fputs("usage: bench_track cpu|cuda INPUT [POINTS]\n", stderr);
        return EXIT_USAGE;
    }
    bool cuda = strcmp(argv[1], "cuda") == 0;
    lp_pictures footage;
    latchpipe_error error;
    insist(lp_pictures_read(argv[2], FRAMES, 0, &footage, &error), &error);
    if (footage.count < 2)
        insist(latchpipe_fail(&error, LATCHPIPE_ERROR_INPUT, "%s: two frames are needed", argv[2]), &error);
    latchpipe_image frames[FRAMES];
    latchpipe_memory memory = cuda ? LATCHPIPE_MEMORY_CUDA : LATCHPIPE_MEMORY_HOST;
    for (int i = 0; i < footage.count; i++) {
        lp_plane plane = footage.planes[i];
        size_t size = (size_t)plane.pitch * plane.height;
        frames[i] = (latchpipe_image){move_to(memory, memcpy(allocate(size, 1), plane.pixels, size), size),
                                      plane.width, plane.height, plane.pitch, .memory = memory};
    }
    latchpipe_tracker_settings settings;
    latchpipe_default_tracker_settings(&settings);
    settings.features.device = cuda ? LATCHPIPE_DEVICE_CUDA : LATCHPIPE_DEVICE_CPU;
    if (argc > 3)
        settings.features.max_keypoints = (int)strtol(argv[3], NULL, 10);
    if (cuda)
        time_tracker(&settings, frames, footage.count, "stream");
    settings.features.in_flight = 1;
    time_tracker(&settings, frames, footage.count, "alone");
    return 0;
}
