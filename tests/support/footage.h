/* Makes small videos and images with FFmpeg, and lists the frames that come out of them. */
#ifndef LATCHPIPE_TESTS_SUPPORT_FOOTAGE_H
#define LATCHPIPE_TESTS_SUPPORT_FOOTAGE_H

#include "tests/support/support.h"

#define NVDEC_SIZE " -s 320x224" /* NVDEC's least for HEVC is 144x144 */
#define FFMPEG "ffmpeg -nostdin -v error -y"
#define X264 "-c:v libx264 -threads 1 -pix_fmt yuv420p"
#define X265(options)                                                                                        \
    "-c:v libx265 -pix_fmt yuv420p -x265-params log-level=none:pools=none:frame-threads=1:" options

enum { CLIP_WIDTH = 160, CLIP_HEIGHT = 112, CLIP_RATE = 25, MAX_LISTED = 512, MAX_KEPT_KEYPOINTS = 2000 };

/* Encodes a slow pan over coloured blobs. `options` are FFmpeg's, for the output. */
void make_clip(const char *path, int frames, const char *options);

/* Makes a FIFO, and starts a process that writes raw video into it: `frames` black frames of 1 MiB. */
void start_raw_feed(const char *path, int frames);
/* Waits until that process is blocked or done, and returns how many frames it has written. */
int wait_for_raw_feed(void);

int main_stream_of(const char *path);

typedef enum filling { NOISE, ZEROS } filling;

/* Overwrites a part of the video's packet number `packet`, from `offset` bytes into it. */
void corrupt_packet(const char *path, int packet, int offset, int bytes, filling with);

typedef struct listed_frame {
    int64_t index, timestamp;
    double time;
    int width, height, count;
    float pixel_aspect, focal_length;
    bool damaged;
    uint32_t hash; /* of the stored luma, or of the features */
    char name[64];
} listed_frame;

typedef struct listing {
    latchpipe_status status;
    latchpipe_error error;
    int count;
    listed_frame frames[MAX_LISTED];
    char faults[2048];                                /* one a line */
    latchpipe_keypoint keypoints[MAX_KEPT_KEYPOINTS]; /* of the first frame */
    latchpipe_job_summary summary;
} listing;

/* Settings for one input on the CPU, with several threads. `path` must outlast them. */
latchpipe_job_settings settings_for(const char *const *path);

/* The test fails unless the job opens. */
latchpipe_job *open_job(latchpipe_job_settings settings);

/* Each listing stays valid through the next seven of these calls. */

/* Decodes as a job does, and hashes the luma. */
const listing *list_luma(latchpipe_job_settings settings);
/* The same from one plain libavcodec decoder that reads the main stream from front to back. */
const listing *list_reference(const char *path);
/* Runs a job, and hashes the features. */
const listing *list_features(latchpipe_job_settings settings);
/* The same for one input with nothing wrong in it; otherwise the test fails. */
const listing *features_of(const char *path);

void assert_clean(const listing *frames);
void assert_same_frame(const listed_frame *frame, const listed_frame *expected);
void assert_same_frames(const listing *frames, const listing *expected);

/* Checks the frames, times and luma of a split decode against the reference, and returns the former. */
const listing *assert_decodes_as_reference(const char *path);

/* Fails unless the first frames have the same size, and `percent` of their keypoints lie within a pixel. */
void assert_keypoints_agree(const listing *frames, const listing *expected, int percent);

/* The same against the picture that FFmpeg writes of a video's first frame. */
void assert_agrees_with_picture(const char *path, int percent);

/* Valid streams on which decoders disagree unless they are handled with care, and streams that lack a
 * reference picture. Each is large enough for NVDEC. */
extern const char *const ODD_STREAMS[], *const STREAMS_WITHOUT_A_REFERENCE[];
extern const int ODD_STREAM_COUNT, STREAMS_WITHOUT_A_REFERENCE_COUNT;
void make_odd_streams(void);

/* The second kind: 36 frames with a key frame at every 12th, less one from the second GOP. */
void make_streams_without_a_reference(void);

/* Ways to structure a stream, each of which must survive being cut into segments. */
typedef struct structure {
    const char *path, *options;
    int least_segments; /* that its 60 frames must be cut into */
    bool nvdec;         /* whether NVDEC must be able to decode it alone */
} structure;

extern const structure STRUCTURES[];
extern const int STRUCTURE_COUNT;

#endif
