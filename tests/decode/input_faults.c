/* Input that is missing, damaged or hostile gets a clear message, and every good frame is kept. */
#include "tests/support/footage.h"

#include <arpa/inet.h>
#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { FRAMES = 40, GOP = 10, EXIT_USAGE = 2, EXIT_DAMAGED = 3 };

#define FIXED_H264 X264 " -g 10 -sc_threshold 0 -qp 8"
#define FIXED_HEVC X265("keyint=10:min-keyint=10:scenecut=0:open-gop=0:crf=8")

static int make_inputs(void **state) {
    int result = enter_scratch(state);
    make_clip("good.mp4", FRAMES, FIXED_H264 " -movflags faststart");
    make_clip("good.jpg", 1, "-q:v 2");
    return result;
}

static void assert_refused(const char *arguments, const char *message) {
    assert_one_line(run_expecting(1, "latchpipe %s -o refused.bin", arguments).err, message);
    assert_false(exists("refused.bin") || exists("refused.bin.partial"));
}

static void unusable_input_gets_one_line_and_no_output(void **state) {
    (void)state;
    run_ok(
        "touch empty.mp4 empty.jpg && seq 1000 > notes.txt && mkdir bare && head -c 100 good.jpg > stub.jpg"
        " && sed s/avc1/zzzz/g good.mp4 > unknown.mp4 && " FFMPEG " -i good.mp4 -c copy late.mp4"
        " && head -c 9000 late.mp4 > unfinished.mp4 && " FFMPEG
        " -f lavfi -i sine=d=1 -i good.jpg -map 0 -map 1 -c:v copy -disposition:v attached_pic song.m4a");
    assert_refused("missing.mp4", "missing.mp4: No such file");
    assert_refused("good.jpg missing.jpg", "missing.jpg: No such file");
    assert_refused("good.mp4/x.mp4", "good.mp4/x.mp4: Not a directory");
    assert_refused("empty.mp4", "empty.mp4: it is empty");
    assert_refused("empty.jpg", "empty.jpg: it is empty");
    assert_refused("-", "standard input: it is empty");
    assert_refused("notes.txt", "notes.txt: not a video");
    assert_refused("stub.jpg", "stub.jpg: ");
    assert_refused("bare", "bare: the folder has no images");
    assert_refused("song.m4a", "song.m4a: it has no video stream");
    assert_refused("unknown.mp4", "unknown.mp4: this FFmpeg has no decoder for its codec, zzzz");
    assert_refused("unfinished.mp4", "unfinished.mp4: its header or index is damaged or missing");
    assert_refused("<(cat late.mp4)", "cannot come through a pipe");
    assert_refused("good.mp4 --start 100", "good.mp4: no frame lies in the chosen time");
    run_expecting(EXIT_USAGE, "latchpipe good.mp4 good.mp4 -o refused.bin");
    run_expecting(EXIT_USAGE, "latchpipe good.jpg --start 1 -o refused.bin");
    run_expecting(EXIT_USAGE, "latchpipe good.mp4 --start 1 --end 0.5 -o refused.bin");
}

static void a_bad_mask_is_never_ignored(void **state) {
    (void)state;
    make_clip("small.png", 1, "-s 80x56");
    make_clip("black.png", 1, "-vf scale=160:112,format=gray,lut=0");
    assert_refused("good.mp4 --mask missing.png", "missing.png: No such file");
    assert_refused("good.mp4 --mask small.png", "80x56");
    assert_refused("good.mp4 --mask black.png", "black.png: the mask is all black");
}

static void pictures_past_the_limit_are_refused(void **state) {
    (void)state;
    make_clip("wide.jpg", 1, "-s 16400x16");
    make_clip("wide.png", 1, "-s 16400x2");
    make_clip("wide.mkv", 1, "-s 16x16400 -c:v ffv1");
    assert_refused("wide.jpg", "wide.jpg: 16400x16 is past the limit of 16384");
    assert_refused("wide.png", "wide.png: 16400x2 is past the limit of 16384");
    assert_refused("wide.mkv", "wide.mkv: 16x16400 is past the limit of 16384");
    make_clip("widest.png", 1, "-s 16384x2");
    assert_int_equal(features_of("widest.png")->frames[0].width, LATCHPIPE_MAX_SIDE);
}

static void names_are_plain_file_names(void **state) {
    (void)state;
    static const char *const videos[] = {"concat:a|b.mp4", "12:30.mp4", "%d.mp4", "-x.mp4", "a,\"b'.mp4"};
    static const char *const images[] = {"pipe:0.png", "%03d.png", "*.png"};
    make_clip("plain.png", 1, "");
    for (int i = 0; i < COUNT(videos); i++) {
        assert_int_equal(link("good.mp4", videos[i]), 0);
        assert_int_equal(list_luma(settings_for(&videos[i]))->count, FRAMES);
    }
    for (int i = 0; i < COUNT(images); i++) {
        assert_int_equal(link("plain.png", images[i]), 0);
        assert_string_equal(features_of(images[i])->frames[0].name, images[i]);
    }
}

static void playlists_open_no_file_and_no_address(void **state) {
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), watcher = inotify_init1(IN_NONBLOCK);
    assert_int_equal(bind(server, (struct sockaddr *)&address, sizeof address) | listen(server, 1), 0);
    assert_int_equal(getsockname(server, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    run_ok("printf 'ffconcat version 1.0\\nfile good.mp4\\n' > script.mp4 && printf "
           "'#EXTM3U\\n#EXT-X-TARGETDURATION:1\\n"
           "#EXTINF:1,\\nhttp://127.0.0.1:%d/a.ts\\n#EXTINF:1,\\ngood.mp4\\n#EXT-X-ENDLIST\\n' > list.m3u8"
           " && cp script.mp4 script.png",
           ntohs(address.sin_port));
    assert_true(inotify_add_watch(watcher, "good.mp4", IN_OPEN) >= 0);
    assert_refused("script.mp4", "script.mp4: a playlist or script");
    assert_refused("script.png", "script.png: a playlist or script");
    assert_refused("list.m3u8", "list.m3u8: ");
    char event[256];
    assert_int_equal(read(watcher, event, sizeof event), -1);
    assert_int_equal(accept(server, NULL, NULL), -1);
    close(watcher);
    close(server);
}

/* A few keypoints are enough to tell frames apart, and keep the tests quick. */
static const listing *few_features(const char *path, int threads) {
    latchpipe_job_settings settings = settings_for(&path);
    settings.threads = threads;
    settings.features.max_keypoints = 16;
    return list_features(settings);
}

/* Every frame that is not marked is the good file's frame of that time, and only `most_lost` are not there.
 */
static void assert_good_frames_kept(const char *path, const listing *good, int most_lost) {
    for (int threads = 1; threads <= 16; threads += 15) {
        const listing *frames = few_features(path, threads);
        assert_status(frames->status, LATCHPIPE_OK, &frames->error);
        assert_contains(frames->faults, path);
        int sound = 0;
        for (const listed_frame *frame = frames->frames; frame < frames->frames + frames->count; frame++)
            for (const listed_frame *other = good->frames; other < good->frames + good->count; other++)
                sound +=
                    !frame->damaged && frame->timestamp == other->timestamp && frame->hash == other->hash;
        assert_in_range(sound, FRAMES - most_lost, FRAMES - 1);
    }
    assert_contains(run_expecting(EXIT_DAMAGED, "latchpipe %s -o damaged.bin --max-size 32", path).err, path);
}

static void a_corrupt_stretch_is_named_and_the_rest_kept(void **state) {
    (void)state;
    /* Noise inside an HEVC slice can be valid data, which no decoder can tell from a picture. */
    static const struct {
        const char *path, *options;
        filling inside;
    } kinds[] = {{"h264.mp4", FIXED_H264, NOISE},
                 {"hevc.mp4", FIXED_HEVC, ZEROS},
                 {"mpeg4.mp4", "-c:v mpeg4 -g 10 -bf 2 -q:v 2", NOISE},
                 {"mjpeg.mov", "-c:v mjpeg -q:v 2", NOISE}};
    for (int i = 0; i < COUNT(kinds); i++) {
        print_message("%s\n", kinds[i].path);
        make_clip(kinds[i].path, FRAMES, kinds[i].options);
        const listing *good = few_features(kinds[i].path, 1);
        run_ok("cp %s inside.mp4 && cp %s across.mp4", kinds[i].path, kinds[i].path);
        corrupt_packet("inside.mp4", GOP, 1000, 2000, kinds[i].inside);
        corrupt_packet("across.mp4", GOP + 1, -100, 800, NOISE);
        assert_good_frames_kept("inside.mp4", good, 2 * GOP);
        assert_good_frames_kept("across.mp4", good, 2 * GOP);
    }
}

static void frames_after_a_loss_keep_their_numbers(void **state) {
    (void)state;
    run_ok("cp good.mp4 lost.mp4");
    corrupt_packet("lost.mp4", GOP + 1, 0, 8, NOISE);
    const listing *good = few_features("good.mp4", 1), *frames = few_features("lost.mp4", 2);
    assert_contains(frames->faults, "lost.mp4: 1 of frames 10 to 19 could not be decoded");
    assert_int_equal(frames->count, FRAMES - 1);
    for (int i = 2 * GOP; i < FRAMES; i++)
        assert_same_frame(&frames->frames[i - 1], &good->frames[i]);
}

static void a_file_cut_short_says_so(void **state) {
    (void)state;
    static const char *const containers[] = {"mp4", "mkv", "avi", "live.mkv"};
    for (int i = 0; i < COUNT(containers); i++) {
        char path[16];
        (void)snprintf(path, sizeof path, "cut.%s", containers[i]);
        make_clip(path, FRAMES,
                  strstr(path, "live") ? FIXED_H264 " -g 1 -live 1"
                                       : FIXED_H264 " -bf 0 -movflags faststart");
        const listing *good = few_features(path, 1);
        run_ok("truncate -s $(($(stat -c %%s %s) * 2 / 3)) %s", path, path);
        assert_good_frames_kept(path, good, 3 * GOP);
        assert_contains(list_luma(settings_for(&(const char *){path}))->faults, "the file is cut short");
        assert_contains(
            run_expecting(EXIT_DAMAGED, "cat %s | latchpipe - -o piped.bin --max-size 32", path).err,
            "cut short");
    }
}

static void an_unfinished_last_part_is_a_cut(void **state) {
    (void)state;
    static const char *const paths[] = {"part.y4m", "part.gif", "part.ts", "part.m2ts"};
    for (int i = 0; i < COUNT(paths); i++) {
        print_message("%s\n", paths[i]);
        make_clip(paths[i], GOP, strstr(paths[i], "y4m") ? "-pix_fmt yuv420p" : "");
        assert_clean(few_features(paths[i], 1));
        run_ok("truncate -s $(($(stat -c %%s %s) * 4 / 5 | 1)) %s", paths[i], paths[i]);
        assert_contains(few_features(paths[i], 1)->faults, "the file is cut short");
    }
    make_clip("padded.gif", GOP, "");
    run_ok("truncate -s +100 padded.gif");
    assert_clean(few_features("padded.gif", 1));
}

static void a_video_under_an_images_name_keeps_its_frames(void **state) {
    (void)state;
    make_clip("animated.png", GOP, "-f apng");
    run_ok("cp good.mp4 video.jpg && cat good.jpg good.jpg > pair.jpg");
    assert_int_equal(features_of("animated.png")->count, GOP);
    assert_int_equal(few_features("video.jpg", 1)->count, FRAMES);
    assert_int_equal(features_of("pair.jpg")->count, 1);

    run_ok("mkdir moving && cp good.jpg animated.png video.jpg moving");
    const listing *frames = few_features("moving", 1);
    assert_contains(frames->faults, "animated.png: an animation or a video");
    assert_contains(frames->faults, "video.jpg: an animation or a video");
    assert_true(frames->count == 3 && frames->frames[0].damaged && frames->frames[1].count > 0);
}

/* FFmpeg ends a TIFF with its directory, so a copy of that, chained to it, is a second page. */
static void pages_of_a_tiff_are_not_dropped(void **state) {
    (void)state;
    enum { WIDTH_AT = 2 + 12 + 8 }; /* the value of the second entry */
    size_t size = 0;
    run_ok(FFMPEG " -i good.jpg -pix_fmt gray page.tif");
    char *page = read_file("page.tif", &size), *two = calloc(2, size);
    size_t directory = AV_RL32(page + 4), length = size - directory;
    memcpy(two, page, size);
    memcpy(two + size, page + directory, length);
    AV_WL32(two + size - 4, size);
    write_file("two.tif", two, size + length);
    assert_refused("two.tif", "two.tif: a TIFF of several pages");

    assert_int_equal(AV_RL32(two + size + WIDTH_AT), CLIP_WIDTH);
    AV_WL32(two + size + WIDTH_AT, CLIP_WIDTH / 4);
    write_file("thumbnail.tif", two, size + length);
    assert_int_equal(features_of("thumbnail.tif")->frames[0].hash, features_of("page.tif")->frames[0].hash);
    free(two);
    free(page);
}

static void a_pipe_among_images_is_not_awaited(void **state) {
    (void)state;
    run_ok("mkdir piped && mkfifo piped/2.jpg && ln -s 2.jpg piped/3.jpg");
    assert_refused("piped", "piped: the folder has no images");
    assert_refused("good.jpg piped/2.jpg", "piped/2.jpg: a pipe");
    run_ok("ln -s ../good.jpg piped/1.jpg");
    assert_int_equal(features_of("piped")->count, 1);
}

static void a_stretch_that_the_demuxer_skips_is_named(void **state) {
    (void)state;
    make_clip("skipped.mkv", FRAMES, FIXED_H264 " -bf 0 -cluster_time_limit 380");
    const listing *good = few_features("skipped.mkv", 1);
    corrupt_packet("skipped.mkv", GOP + 1, -3, 3, NOISE);
    assert_good_frames_kept("skipped.mkv", good, GOP);
}

static void bad_images_among_good_ones_are_named(void **state) {
    (void)state;
    run_ok("mkdir photos && for i in $(seq 0 19); do cp good.jpg photos/$i.jpg; done"
           " && seq 100 > photos/3.jpg && truncate -s 3000 photos/7.jpg");
    const listing *frames = list_features(settings_for(&(const char *){"photos"}));
    assert_int_equal(frames->count, 20);
    assert_int_equal(frames->summary.progress.faults, 2);
    assert_contains(frames->faults, "photos/3.jpg: not a video or an image");
    assert_contains(frames->faults, "photos/7.jpg: the image is damaged");
    for (int i = 0; i < frames->count; i++) {
        assert_int_equal(frames->frames[i].damaged, i == 3 || i == 7);
        assert_true(frames->frames[i].damaged || frames->frames[i].hash == frames->frames[0].hash);
    }
    run_expecting(EXIT_DAMAGED, "latchpipe photos -o photos.bin");
}

static void a_missing_gpu_fails_only_when_demanded(void **state) {
    (void)state;
    /* A pipe has no length, so the job thinks the GPU worth trying. */
    run_ok("cat good.mp4 | CUDA_VISIBLE_DEVICES= latchpipe - -o auto.bin"
           " && cat good.mp4 | latchpipe - -o cpu.bin --device cpu");
    assert_same_files("auto.bin", "cpu.bin");
    assert_one_line(run_expecting(1, "CUDA_VISIBLE_DEVICES= latchpipe good.mp4 -o no.bin --device cuda").err,
                    "CUDA");
    run_expecting(1, "CUDA_VISIBLE_DEVICES= latchpipe good.mp4 -o no.bin --decoder nvdec");
    assert_refused("good.jpg --decoder nvdec", "NVDEC is used for video");
    assert_false(exists("no.bin"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unusable_input_gets_one_line_and_no_output),
        cmocka_unit_test(a_bad_mask_is_never_ignored),
        cmocka_unit_test(pictures_past_the_limit_are_refused),
        cmocka_unit_test(names_are_plain_file_names),
        cmocka_unit_test(playlists_open_no_file_and_no_address),
        cmocka_unit_test(a_corrupt_stretch_is_named_and_the_rest_kept),
        cmocka_unit_test(frames_after_a_loss_keep_their_numbers),
        cmocka_unit_test(a_file_cut_short_says_so),
        cmocka_unit_test(an_unfinished_last_part_is_a_cut),
        cmocka_unit_test(a_video_under_an_images_name_keeps_its_frames),
        cmocka_unit_test(pages_of_a_tiff_are_not_dropped),
        cmocka_unit_test(a_pipe_among_images_is_not_awaited),
        cmocka_unit_test(a_stretch_that_the_demuxer_skips_is_named),
        cmocka_unit_test(bad_images_among_good_ones_are_named),
        cmocka_unit_test(a_missing_gpu_fails_only_when_demanded),
    };
    return cmocka_run_group_tests(tests, make_inputs, leave_scratch);
}
