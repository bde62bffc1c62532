/* Makes the streams of footage.h that are joined from two parts, patched, or have a packet taken out. */
#include "tests/support/footage.h"

#include <stdlib.h>
#include <string.h>

const char *const ODD_STREAMS[] = {"no_prior_output.h264", "dpb_grows.h264", "range.h264",
                                   "old_lossless.mp4",     "dpb_grows.hevc", "depth.hevc"};
const int ODD_STREAM_COUNT = COUNT(ODD_STREAMS);

const char *const STREAMS_WITHOUT_A_REFERENCE[] = {
    "no_key_h264.mkv", "no_p_h264.mkv", "no_anchor_h264.mkv", "no_anchor.h264",
    "no_key_hevc.mkv", "no_p_hevc.mkv", "no_anchor_hevc.mkv", "no_anchor.hevc"};
const int STREAMS_WITHOUT_A_REFERENCE_COUNT = COUNT(STREAMS_WITHOUT_A_REFERENCE);

/* The first part is too short to be a segment of its own, unless the second demands that. */
static void join(const char *path, const char *first_options, const char *second_options) {
    char first[32], second[32];
    (void)snprintf(first, sizeof first, "first%s", strrchr(path, '.'));
    (void)snprintf(second, sizeof second, "second%s", strrchr(path, '.'));
    make_clip(first, 6, first_options);
    make_clip(second, 18, second_options);
    run_ok("cat %s %s %s > %s", first, second, first, path);
}

/* Sets no_output_of_prior_pics_flag in the first slice, at the bit where FFmpeg finds it. */
static void cancel_prior_pictures(const char *path) {
    long bit = strtol(run_ok("ffmpeg -nostdin -i %s -c copy -bsf:v trace_headers -f null - 2>&1 | "
                             "awk '/no_output_of_prior_pics_flag/ && !n++ { print $4 }'",
                             path)
                          .out,
                      NULL, 10);
    size_t size = 0;
    uint8_t *stream = (uint8_t *)read_file(path, &size), *slice = memmem(stream, size, "\0\0\1\x65", 4);
    assert_true(slice && bit > 8);
    slice[3 + bit / 8] |= 0x80 >> bit % 8;
    write_file(path, stream, size);
    free(stream);
}

void make_odd_streams(void) {
    join("dpb_grows.h264", X264 " -refs 1 -bf 1" NVDEC_SIZE, X264 " -refs 12 -bf 3" NVDEC_SIZE);
    join("range.h264", X264 NVDEC_SIZE, X264 " -pix_fmt yuvj420p" NVDEC_SIZE);
    join("dpb_grows.hevc", X265("ref=1:bframes=1:b-pyramid=0") NVDEC_SIZE,
         X265("ref=6:bframes=4") NVDEC_SIZE);
    join("depth.hevc", X265("bframes=3") NVDEC_SIZE, X265("bframes=3") " -pix_fmt yuv420p10le" NVDEC_SIZE);
    join("no_prior_output.h264", X264 NVDEC_SIZE, X264 NVDEC_SIZE);
    cancel_prior_pictures("second.h264");
    run_ok("cat first.h264 second.h264 second.h264 > no_prior_output.h264");

    /* libavcodec predicts lossless blocks in another way for an x264 before build 151, which only the first
     * packet names. */
    make_clip("old_lossless.mp4", 24, X264 " -qp 0 -g 8" NVDEC_SIZE);
    run_ok("LC_ALL=C sed -i 's/x264 - core [0-9][0-9][0-9]/x264 - core 148/' old_lossless.mp4");
}

void make_streams_without_a_reference(void) {
    make_clip("p_h264.mkv", 36, X264 " -g 12 -sc_threshold 0 -bf 0" NVDEC_SIZE);
    make_clip("b_h264.mkv", 36, X264 " -g 12 -sc_threshold 0 -x264-params b-adapt=0" NVDEC_SIZE);
    make_clip("p_hevc.mkv", 36, X265("keyint=12:min-keyint=12:scenecut=0:open-gop=0:bframes=0") NVDEC_SIZE);
    make_clip("b_hevc.mkv", 36, X265("keyint=12:min-keyint=12:scenecut=0:open-gop=0:b-adapt=0") NVDEC_SIZE);
    run_ok("drop() { " FFMPEG
           " -i $1 -c copy -bsf:v noise=drop=eq\\(n\\\\,$2\\) $3; }; for codec in h264 hevc; do "
           "drop p_$codec.mkv 12 no_key_$codec.mkv && drop p_$codec.mkv 15 no_p_$codec.mkv && "
           "drop b_$codec.mkv 13 no_anchor_$codec.mkv && " FFMPEG
           " -i no_anchor_$codec.mkv -c copy no_anchor.$codec || exit; done");
}
