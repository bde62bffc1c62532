/* NVDEC gives the frames that the CPU's decoders give, and a job gives the same file wherever it runs. */
#include "tests/support/footage.h"

#include <string.h>

enum { FRAMES = 60, GOP = 10 };

enum { EXIT_DAMAGED = 3, COPIES = 15, ROUNDS = 3 };

static bool is_for_nvdec(const structure *kind) {
    return strstr(kind->options, "libx26");
}

static int make_structures(void **state) {
    int result = enter_scratch(state);
    for (const structure *kind = STRUCTURES; kind < STRUCTURES + STRUCTURE_COUNT; kind++) {
        char options[256];
        (void)snprintf(options, sizeof options, "%s" NVDEC_SIZE, kind->options);
        if (is_for_nvdec(kind))
            make_clip(kind->path, FRAMES, options);
    }
    return result;
}

static void nvdec_gives_the_luma_of_software(void **state) {
    (void)state;
    for (const structure *kind = STRUCTURES; kind < STRUCTURES + STRUCTURE_COUNT; kind++) {
        if (!is_for_nvdec(kind))
            continue;
        print_message("%s\n", kind->path);
        latchpipe_job_settings settings = settings_for(&kind->path);
        const listing *expected = list_luma(settings);
        settings.decoder = LATCHPIPE_DECODER_NVDEC;
        const listing *frames = list_luma(settings);
        if (kind->nvdec || frames->status == LATCHPIPE_OK)
            assert_same_frames(frames, expected);
        else
            assert_status(frames->status, LATCHPIPE_ERROR_DEVICE, &frames->error);
    }
}

static void either_device_takes_frames_from_nvdec(void **state) {
    (void)state;
    static const char *const paths[] = {"cropped.mp4", "full_range.mp4", "main10.mp4"};
    for (int i = 0; i < COUNT(paths); i++) {
        const listing *expected = features_of(paths[i]);
        latchpipe_job_settings settings = settings_for(&paths[i]);
        settings.decoder = LATCHPIPE_DECODER_NVDEC;
        assert_same_frames(list_features(settings), expected);
        settings.features.device = LATCHPIPE_DEVICE_CUDA;
        assert_same_frames(list_features(settings), expected);
    }
}

/* Neither decoder finds all such damage, and each finds some that the other does not. */
static void exports_are_the_same_with_nvdec(void **state) {
    (void)state;
    static const char *const encodings[] = {
        X264 " -vf scale=322:182 -colorspace bt709",
        X264 " -pix_fmt yuvj420p",
        X264 " -flags +ildct+ilme",
        X265("keyint=6") " -pix_fmt yuv420p10le -colorspace bt2020nc -color_trc arib-std-b67",
    };
    for (int i = 0; i < COUNT(encodings); i++) {
        run_ok(FFMPEG " -i \"$LATCHPIPE_SOURCE/data/sample.mp4\" -frames 18 -g 6 %s walk.mp4", encodings[i]);
        run_ok("latchpipe walk.mp4 -o walk.bin --every 4 --max-keypoints 300 --device cpu && "
               "latchpipe match walk.bin -o walk.matches --verify --device cpu && for device in cpu cuda; do "
               "latchpipe export walk.bin --format colmap --matches walk.matches --refine --image-format png "
               "--device $device -o $device || exit; done && diff -r cpu/images cuda/images >&2");
        assert_same_files("cpu/database.db", "cuda/database.db");
        run_ok("latchpipe export walk.bin --format images --image-format png --device cuda -o alone && "
               "for picture in cpu/images/*.png; do cmp $picture alone/${picture##*/} >&2 || exit; done");
        run_ok("rm -r cpu cuda alone"); /* the other tests work in this folder too */
    }
}

static void damage_inside_a_slice_is_reported(void **state) {
    (void)state;
    static const char *const options[] = {X264 " -g 10 -sc_threshold 0 -qp 8" NVDEC_SIZE,
                                          X265("keyint=10:scenecut=0:open-gop=0:crf=8") NVDEC_SIZE};
    for (int i = 0; i < COUNT(options); i++) {
        make_clip("broken.mp4", FRAMES, options[i]);
        for (int key = GOP; key < FRAMES - GOP; key += GOP)
            corrupt_packet("broken.mp4", key, 1000, 500, NOISE);
        latchpipe_job_settings settings = settings_for(&(const char *){"broken.mp4"});
        const listing *software = list_luma(settings);
        settings.decoder = LATCHPIPE_DECODER_NVDEC;
        const listing *frames = list_luma(settings);
        assert_int_equal(frames->count, FRAMES);
        int marked = 0;
        for (int n = 0; n < FRAMES; n++) {
            if (n < GOP || n >= FRAMES - GOP)
                assert_same_frame(&frames->frames[n], &software->frames[n]);

            marked += frames->frames[n].damaged;
        }
        assert_in_range(marked, GOP, FRAMES - 2 * GOP);
    }
}

/* With one thread, a clip of this length is enough for the job to call on the GPU and NVDEC by itself. */
static void a_job_that_changes_device_gives_the_same_file(void **state) {
    (void)state;
    static const char *const paths[] = {"closed.mp4", "open.mp4", "sizes.mkv"};
    make_clip("small.mkv", GOP, X264 " -x264-params repeat-headers=1");
    make_clip("large.mkv", FRAMES, X264 " -g 10 -x264-params repeat-headers=1" NVDEC_SIZE);
    run_ok("printf 'file large.mkv\\nfile small.mkv' > list && " FFMPEG
           " -f concat -i list -c copy sizes.mkv");
    for (int i = 0; i < COUNT(paths); i++) {
        run_ok(FFMPEG " -stream_loop 49 -i %s -c copy long.mp4", paths[i]);
        assert_contains(run_ok("latchpipe long.mp4 -o auto.bin --threads 1").err, "NVDEC session");
        run_ok("latchpipe long.mp4 -o cpu.bin --device cpu");
        assert_same_files("auto.bin", "cpu.bin");
    }
}

/* Each session goes from one codec, depth and size to another, and through a damaged video. */
static void sessions_that_a_batch_keeps_give_the_same_files(void **state) {
    (void)state;
    make_clip("wide.mp4", FRAMES, X264 " -g 10 -s 480x160");
    make_clip("tall.mp4", FRAMES, X265("keyint=10") " -s 192x400");
    make_clip("broken.mp4", FRAMES, X264 " -g 10 -sc_threshold 0 -qp 8" NVDEC_SIZE);
    for (int key = GOP; key < FRAMES - GOP; key += GOP)
        corrupt_packet("broken.mp4", key, 1000, 500, NOISE);
    run_ok("for i in {1..8}; do mkdir -p videos/$i; "
           "ln {broken,closed,open,cropped,full_range,main10,wide,tall}.mp4 videos/$i; done");
    run_expecting(EXIT_DAMAGED, "latchpipe batch videos -o cpu --device cpu");
    run_expecting(EXIT_DAMAGED, "latchpipe batch videos -o gpu --device cuda --decoder nvdec");
    run_ok("diff -r -x .latchpipe -x report.jsonl -x 'broken*' cpu gpu");
    assert_contains(
        run_expecting(EXIT_DAMAGED, "latchpipe batch videos -o auto --device cuda --threads 1").err,
        "NVDEC session");
    run_ok("diff -r -x .latchpipe -x report.jsonl -x 'broken*' cpu auto");
}

/* It may refuse a stream, but it never gives a frame another's index. */
static void demanded_nvdec_is_right_on_odd_streams_or_fails(void **state) {
    (void)state;
    make_odd_streams();
    for (int i = 0; i < ODD_STREAM_COUNT; i++) {
        latchpipe_job_settings settings = settings_for(&ODD_STREAMS[i]);
        const listing *expected = list_luma(settings);
        settings.decoder = LATCHPIPE_DECODER_NVDEC;
        const listing *frames = list_luma(settings);
        print_message("%s: %s\n", ODD_STREAMS[i], frames->error.message);
        if (strstr(ODD_STREAMS[i], "range") || strstr(ODD_STREAMS[i], "lossless"))
            assert_status(frames->status, LATCHPIPE_ERROR_DEVICE, &frames->error);
        else
            assert_same_frames(frames, expected);
    }
}

/* What a session has decoded before, and which decoder gets which segment, change with the order. More
 * threads would leave clips this small to the cores. */
static void shuffled_batches_of_odd_streams_give_the_cpus_files(void **state) {
    (void)state;
    make_odd_streams();
    make_streams_without_a_reference();
    run_ok("mkdir odd");
    for (int i = 0; i < ODD_STREAM_COUNT; i++)
        run_ok("ln %s odd", ODD_STREAMS[i]);
    for (int i = 0; i < STREAMS_WITHOUT_A_REFERENCE_COUNT; i++)
        run_ok("ln %s odd", STREAMS_WITHOUT_A_REFERENCE[i]);
    run_expecting(EXIT_DAMAGED, "latchpipe batch odd -o expected --device cpu --threads 1");
    for (int round = 0; round < ROUNDS; round++) {
        run_ok("RANDOM=%d; rm -rf shuffled outputs; for i in {1..%d}; do for video in odd/*; do "
               "folder=shuffled/$RANDOM; "
               "mkdir -p $folder && ln -f $video $folder || exit; done; done",
               round, COPIES);
        assert_contains(
            run_expecting(EXIT_DAMAGED, "latchpipe batch shuffled -o outputs --device cuda --threads 1").err,
            "NVDEC session");
        run_ok("for video in shuffled/*/*; do cmp outputs/${video#*/}.bin expected/${video##*/}.bin >&2 || "
               "exit; done");
    }
}

int main(void) {
    need_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvdec_gives_the_luma_of_software),
        cmocka_unit_test(either_device_takes_frames_from_nvdec),
        cmocka_unit_test(exports_are_the_same_with_nvdec),
        cmocka_unit_test(damage_inside_a_slice_is_reported),
        cmocka_unit_test(a_job_that_changes_device_gives_the_same_file),
        cmocka_unit_test(sessions_that_a_batch_keeps_give_the_same_files),
        cmocka_unit_test(demanded_nvdec_is_right_on_odd_streams_or_fails),
        cmocka_unit_test(shuffled_batches_of_odd_streams_give_the_cpus_files),
    };
    return cmocka_run_group_tests(tests, make_structures, leave_scratch);
}
