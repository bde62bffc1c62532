/* Live mode, on a FIFO that the test feeds. With the argument "cuda", a GPU extracts. */
#include "tests/support/footage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FRAMES = 60, BURST = 20, PATIENCE_SECONDS = 60, PAUSE_MICROSECONDS = 20000 };

static latchpipe_device device;
static latchpipe_error error;
static time_t deadline;

static int make_inputs(void **state) {
    int result = enter_scratch(state);
    make_clip("camera.mkv", FRAMES, X264 " -g 10 -tune zerolatency -live 1 -cluster_time_limit 0");
    run_ok(FFMPEG " -i camera.mkv -c copy camera.ts -c copy -omit_video_pes_length 0 camera.sized.ts"
                  " && for path in camera.*; do ffprobe -v error -show_entries "
                  "packet=pos -of default=nw=1:nk=1 $path > $path.positions; done");
    return result || mkfifo("camera", S_IRUSR | S_IWUSR);
}

static bool is_past_deadline(void *user) {
    (void)user;
    return time(NULL) >= deadline;
}

/* A recording on its way into the FIFO, which has room for all of it. */
typedef struct camera {
    const char *path;
    int fifo;
    char *bytes;
    size_t size, sent;
} camera;

static camera open_camera(const char *path) {
    camera self = {.path = path, .fifo = open("camera", O_RDWR | O_NONBLOCK | O_CLOEXEC)};
    self.bytes = read_file(path, &self.size);
    assert_true(fcntl(self.fifo, F_SETPIPE_SZ, 2 * (int)self.size) >= 0);
    deadline = time(NULL) + PATIENCE_SECONDS;
    return self;
}

static void send_frames_before(camera *self, int frame) {
    const char *positions = run_ok("sed -n %dp %s.positions", frame + 1, self->path).out;
    size_t end = frame < FRAMES ? strtoul(positions, NULL, 10) : self->size;
    assert_int_equal(write(self->fifo, self->bytes + self->sent, end - self->sent), end - self->sent);
    self->sent = end;
}

static void close_camera(camera *self) {
    close(self->fifo);
    free(self->bytes);
}

static latchpipe_job_settings live_settings(void) {
    static const char *const path = "camera";
    latchpipe_job_settings settings = settings_for(&path);
    settings.features.device = device;
    settings.live = true;
    settings.should_stop = is_past_deadline;
    return settings;
}

/* Reads slowly until frame `last` comes, checks each frame against the recording's, and returns how many
 * came. The pause doubles each time, so however slow the machine is, the decoder is soon done before the
 * reader. */
static int read_up_to(latchpipe_job *job, int last, const listing *recording, bool tracks) {
    int count = 0;
    for (latchpipe_frame frame = {.index = -1}; frame.index < last; count++) {
        assert_in_range(count, 0, BURST / 2);
        usleep(PAUSE_MICROSECONDS << count);
        int64_t before = frame.index;
        assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_OK, &error);
        assert_in_range(frame.index, before + 1, FRAMES - 1);
        assert_int_equal(frame.timestamp, recording->frames[frame.index].timestamp);
        assert_false(frame.damaged);
        assert_int_equal(frame.track_ids != NULL, tracks);
        assert_true(tracks ? frame.count > 0 : frame.count == recording->frames[frame.index].count);
        latchpipe_image image;
        assert_status(latchpipe_job_get_image(job, &image, &error), LATCHPIPE_OK, &error);
        assert_true(image.pixels && image.width == CLIP_WIDTH && !frame.colours);
    }
    return count;
}

/* MPEG-TS shows that a frame is whole only when later ones begin. */
static void a_slow_reader_gets_the_newest_frame_and_the_rest_are_counted(void **state) {
    (void)state;
    static const struct {
        const char *path;
        int held_back;
    } streams[] = {{"camera.mkv", 0}, {"camera.mkv", 0}, {"camera.ts", 2}, {"camera.sized.ts", 1}};
    for (int i = 0; i < COUNT(streams); i++) {
        const char *path = streams[i].path;
        int held_back = streams[i].held_back, given = 0;
        const listing *recording = features_of(path);
        camera feed = open_camera(path);
        send_frames_before(&feed, BURST);
        latchpipe_job_settings settings = live_settings();
        settings.tracks = i % 2;
        settings.threads = 1 + i;
        settings.pixels = i % 3 ? LATCHPIPE_PIXELS_RGB : LATCHPIPE_PIXELS_GREY;
        latchpipe_job *job = open_job(settings);
        for (int sent = BURST; sent < FRAMES; sent += BURST) {
            given += read_up_to(job, sent - 1 - held_back, recording, settings.tracks);
            send_frames_before(&feed, sent + BURST);
        }
        close_camera(&feed);
        given += read_up_to(job, FRAMES - 1, recording, settings.tracks);
        assert_status(latchpipe_job_next(job, &(latchpipe_frame){0}, &error), LATCHPIPE_END, &error);
        latchpipe_job_summary summary;
        latchpipe_job_get_summary(job, &summary);
        assert_in_range(given, FRAMES / BURST, FRAMES / 2);
        assert_int_equal(summary.progress.frames, given);
        assert_int_equal(summary.progress.dropped, FRAMES - given);
        assert_int_equal(strncmp(summary.device, "CPU", 3) == 0, device == LATCHPIPE_DEVICE_CPU);
        latchpipe_job_close(job);
    }
}

static void a_wait_can_be_stopped_and_a_job_closed_at_any_time(void **state) {
    (void)state;
    for (int reads = 0; reads < 2; reads++) {
        camera feed = open_camera("camera.mkv");
        send_frames_before(&feed, FRAMES);
        latchpipe_job *job = open_job(live_settings());
        for (latchpipe_frame frame = {0}; reads && frame.index < FRAMES - 1;)
            assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_OK, &error);
        deadline = time(NULL) + 1;
        if (reads)
            assert_status(latchpipe_job_next(job, &(latchpipe_frame){0}, &error), LATCHPIPE_ERROR_STOPPED,
                          &error);
        latchpipe_job_close(job);
        close_camera(&feed);
    }
}

static void the_command_writes_the_records_of_the_frames_that_it_took(void **state) {
    (void)state;
    const char *name = device == LATCHPIPE_DEVICE_CUDA ? "cuda" : "cpu";
    run_ok("latchpipe camera.ts --colour -o all.bin && latchpipe export all.bin -o all.csv");
    run_ok("cat camera.ts | latchpipe - --live --colour --device %s -o live.bin 2> said", name);
    assert_string_equal(run_ok("latchpipe export live.bin -o - | grep -cvxFf all.csv || true").out, "0\n");
    run_ok(
        "frames=$(grep -oP '\\d+(?= frames?,)' said); dropped=$(grep -oP '\\d+(?= dropped)' said || echo 0);"
        "(( frames + dropped == %d ))",
        FRAMES);
    assert_contains(run_ok("latchpipe info live.bin --json").out, "\"live\": true");
    run_ok("latchpipe camera.ts --live --colour -o file.bin");
    assert_same_files("file.bin", "all.bin");
}

static void damage_is_reported_even_if_its_frames_are_dropped(void **state) {
    (void)state;
    run_ok("cp camera.ts damaged.ts && dd if=/dev/zero of=damaged.ts bs=188 seek=$(( $(stat -c %%s "
           "camera.ts) / 376 )) "
           "count=20 conv=notrunc");
    assert_contains(run_expecting(3, "cat damaged.ts | latchpipe - --live -o damaged.bin").err,
                    "standard input: ");
}

/* The frames up to the next key frame are marked, and none is lost. */
static void so_is_a_damaged_stretch_that_is_dropped_whole(void **state) {
    (void)state;
    run_ok("cp camera.mkv marked.mkv && cp camera.mkv.positions marked.mkv.positions && dd if=/dev/zero"
           " of=marked.mkv bs=1 seek=$(( $(sed -n 21p camera.mkv.positions) + 200 )) count=40 conv=notrunc");
    assert_one_line(run_expecting(3, "cat marked.mkv | latchpipe - -q -o marked.bin").err,
                    "frames 20 to 29 are damaged");
    camera feed = open_camera("marked.mkv");
    send_frames_before(&feed, FRAMES);
    latchpipe_job *job = open_job(live_settings());
    close_camera(&feed);
    usleep(10 * PAUSE_MICROSECONDS);
    for (latchpipe_frame frame = {0}; frame.index < FRAMES - 1;)
        assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_OK, &error);
    latchpipe_job_summary summary;
    latchpipe_job_get_summary(job, &summary);
    assert_int_equal(summary.progress.faults, 1);
    latchpipe_job_close(job);
}

static void a_device_is_refused_with_the_way_to_read_a_camera(void **state) {
    (void)state;
    assert_one_line(run_expecting(1, "latchpipe /dev/zero --live -o none.bin").err,
                    "ffmpeg -f v4l2 -i /dev/zero");
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_reader_gets_the_newest_frame_and_the_rest_are_counted),
        cmocka_unit_test(a_wait_can_be_stopped_and_a_job_closed_at_any_time),
        cmocka_unit_test(the_command_writes_the_records_of_the_frames_that_it_took),
        cmocka_unit_test(damage_is_reported_even_if_its_frames_are_dropped),
        cmocka_unit_test(so_is_a_damaged_stretch_that_is_dropped_whole),
        cmocka_unit_test(a_device_is_refused_with_the_way_to_read_a_camera),
    };
    return cmocka_run_group_tests(tests, make_inputs, leave_scratch);
}
