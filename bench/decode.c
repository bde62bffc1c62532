/* Times decoding alone, as the job does it, so that the gap to the whole job can be seen.
 *
 *     bench_decode cpu|nvdec THREADS INPUT...
 *
 * The whole time includes opening the input and the GPU. The steady rate is that of the last three quarters
 * of the frames, by when every decoder has started. THREADS of 0 means all cores. */
#include "pipeline/decode/for_each_frame.h"

#include <libavutil/time.h>
#include <stdatomic.h>

enum { EXIT_USAGE = 2, MARK_STEP = 16, MARKS = 1 << 16 };

typedef struct tally {
    atomic_long frames;
    int64_t marks[MARKS]; /* the time of every MARK_STEP-th frame */
} tally;

static latchpipe_status count_frame(void *user, lp_pending_picture *picture, latchpipe_error *error) {
    (void)picture;
    (void)error;
    tally *count = user;
    long frame = count->frames++;
    if (frame % MARK_STEP == 0 && frame / MARK_STEP < MARKS)
        count->marks[frame / MARK_STEP] = av_gettime_relative();
    return LATCHPIPE_OK;
}

int main(int argc, char **argv) {
    if (argc < 4 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "nvdec") != 0)) {
        fputs("usage: bench_decode cpu|nvdec THREADS INPUT...\n", stderr);
        return EXIT_USAGE;
    }
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    settings.decoder = strcmp(argv[1], "cpu") == 0 ? LATCHPIPE_DECODER_CPU : LATCHPIPE_DECODER_NVDEC;
    settings.threads = (int)strtol(argv[2], NULL, 10);
    settings.inputs = (const char *const *)argv + 3;
    settings.input_count = argc - 3;

    static tally count;
    latchpipe_error error;
    int64_t begin = av_gettime_relative();
    if (lp_for_each_frame(&(lp_frame_visitor){.settings = &settings, .visit = count_frame, .user = &count},
                          &error)) {
        fprintf(stderr, "bench_decode: %s\n", error.message);
        return EXIT_FAILURE;
    }
    double seconds = (double)(av_gettime_relative() - begin) / AV_TIME_BASE;
    long frames = count.frames, last = FFMIN((frames - 1) / MARK_STEP, MARKS - 1), first = last / 4;
    printf("decoding alone (%s): %ld frames in %.3f s, %.0f frames/s", argv[1], frames, seconds,
           frames / seconds);
    if (first > 0)
        printf(", steady %.0f", (double)(last - first) * MARK_STEP * AV_TIME_BASE /
                                    (double)(count.marks[last] - count.marks[first]));
    puts("");
    return EXIT_SUCCESS;
}
