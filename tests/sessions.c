/* Sessions that join late, work beside CPU decoders and fail at random change nothing in the frames.
 *
 * It needs no GPU: this file stands in for io/nvdec.h at link time, with sessions that decode in software. */
#include "tests/footage.h"

#include "io/nvdec.h"
#include "io/software.h"
#include "pipeline/decoding.h"

#include <libavutil/adler32.h>

enum { FRAMES = 1200, ENGINES = 2, TRIALS = 12 };

static int packets_per_failure; /* on average; 0 for never */

struct lp_nvdec_device {
    const lp_video_info *info;
    atomic_int sessions;
};

struct lp_nvdec {
    lp_software *decoder;
    uint64_t seed;
};

latchpipe_status lp_nvdec_check_stream(const lp_video_info *info, latchpipe_error *error) {
    (void)info, (void)error;
    return LATCHPIPE_OK;
}

latchpipe_status lp_nvdec_device_open(int index, const lp_video_info *info, lp_nvdec_device **device,
                                      latchpipe_error *error) {
    (void)index, (void)error;
    *device = calloc(1, sizeof **device);
    (*device)->info = info;
    return LATCHPIPE_OK;
}

int lp_nvdec_device_engines(const lp_nvdec_device *device) {
    (void)device;
    return ENGINES;
}

void lp_nvdec_device_close(lp_nvdec_device *device) {
    free(device);
}

latchpipe_status lp_nvdec_open(lp_nvdec_device *device, lp_nvdec **session, latchpipe_error *error) {
    *session = calloc(1, sizeof **session);
    (*session)->seed = (uint64_t)++device->sessions;
    return lp_software_open(device->info, 1, &(*session)->decoder, error);
}

latchpipe_status lp_nvdec_restart(lp_nvdec *session, latchpipe_error *error) {
    (void)error;
    lp_software_restart(session->decoder);
    return LATCHPIPE_OK;
}

latchpipe_status lp_nvdec_decode(lp_nvdec *session, const AVPacket *packet, lp_frame_sink sink,
                                 latchpipe_error *error) {
    if (packets_per_failure && random_below(&session->seed, (uint32_t)packets_per_failure) == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "out of memory");
    return lp_software_decode(session->decoder, packet, sink, error);
}

void lp_nvdec_close(lp_nvdec *session) {
    if (session)
        lp_software_close(session->decoder);
    free(session);
}

latchpipe_status lp_nvdec_download(lp_decoded *decoded, latchpipe_image *image, lp_frame_pool *pool,
                                   latchpipe_error *error) {
    (void)decoded, (void)image, (void)pool;
    return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "these frames are on the host already");
}

/* The hash of a row of the picture travels in the result's `count`. */
static void hash_picture(void *context, lp_picture *picture) {
    const lp_flow *flow = context;
    picture->result->frame.count =
        (int)av_adler32_update(1, picture->image.pixels, (size_t)picture->image.width);
    av_frame_free(&picture->decoded.frame);
    lp_runs_complete(flow->runs, picture->result);
}

typedef struct trial {
    int cores, joins_at; /* the frame after which sessions are added */
    size_t result_bytes;
} trial;

static void decode(trial plan, int hashes[FRAMES], latchpipe_job_summary *summary) {
    latchpipe_job_settings settings = settings_for(&(const char *){"long.mp4"});
    lp_source source;
    lp_flow flow = {.source = &source, .cores = plan.cores, .accept = hash_picture, .context = &flow};
    lp_decoding *decoding = NULL;
    assert_int_equal(lp_source_open(&settings, &source, NULL), LATCHPIPE_OK);
    assert_int_equal(lp_decoding_open(&flow, plan.result_bytes, &decoding, NULL), LATCHPIPE_OK);
    lp_runs_hold_cpu(flow.runs, plan.joins_at == 0);
    assert_int_equal(lp_decoding_start(decoding, NULL), LATCHPIPE_OK);
    for (int index = 0; index < FRAMES; index++) {
        if (index == plan.joins_at)
            assert_int_equal(lp_decoding_add_nvdec(decoding, 0, NULL), LATCHPIPE_OK);
        const lp_result *result = NULL;
        while (!result)
            assert_int_equal(lp_runs_next(flow.runs, &result, NULL), LATCHPIPE_OK);
        assert_null(result->fault);
        assert_int_equal(result->frame.index, index);
        hashes[index] = result->frame.count;
    }
    *summary = (latchpipe_job_summary){0};
    lp_decoding_summarize(decoding, summary);
    lp_runs_fail(flow.runs, LATCHPIPE_ERROR_STOPPED, NULL);
    lp_decoding_close(decoding);
    lp_source_close(&source);
}

static void any_mix_of_decoders_gives_the_same_frames(void **state) {
    (void)state;
    static const int failure_rates[] = {0, 100, 1};
    make_clip("clip.mp4", FRAMES / 10, X265("keyint=12:open-gop=1") " -s 64x64");
    run_ok(FFMPEG " -stream_loop 9 -i clip.mp4 -c copy long.mp4");
    int expected[FRAMES], hashes[FRAMES];
    latchpipe_job_summary summary;
    decode((trial){.cores = 1, .joins_at = FRAMES}, expected, &summary);

    uint64_t seed = 6;
    for (int i = 0; i < TRIALS; i++) {
        packets_per_failure = failure_rates[i % COUNT(failure_rates)];
        /* Results that claim to be huge make the queue full from the start. */
        trial plan = {.cores = 1 + (int)random_below(&seed, 10),
                      .joins_at = i % 2 ? (int)random_below(&seed, FRAMES / 4) : 0,
                      .result_bytes = i % 4 ? INT32_MAX : 0};
        decode(plan, hashes, &summary);
        assert_memory_equal(hashes, expected, sizeof expected);
        if (packets_per_failure == 0)
            assert_contains(summary.decoder, "NVDEC session");
        if (packets_per_failure == 1)
            assert_string_equal(summary.note.message, "out of memory");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(any_mix_of_decoders_gives_the_same_frames)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
