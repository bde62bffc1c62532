/* A whole input in, the features of each frame out, in order. docs/inputs.md says what is accepted.
 *
 * A job decodes and extracts on threads of its own. One thread at a time may call it, and callbacks run on
 * that thread, inside the call. Opening a job sets FFmpeg's log level, which is process-wide, to quiet. */
#ifndef LATCHPIPE_JOB_H
#define LATCHPIPE_JOB_H

#include "file.h"

enum { LATCHPIPE_MAX_THREADS = 256 };

typedef enum latchpipe_decoder {
    LATCHPIPE_DECODER_AUTO, /* NVDEC and the CPU together, wherever NVDEC gives the same pixels */
    LATCHPIPE_DECODER_CPU,
    LATCHPIPE_DECODER_NVDEC,
} latchpipe_decoder;

/* How the images of a folder are put in order, and those that a shell pattern names. */
typedef enum latchpipe_order {
    LATCHPIPE_ORDER_AUTO,    /* as the names show; an error if they fit the next two equally well */
    LATCHPIPE_ORDER_NUMERIC, /* each group of digits is a whole number: 1.5 comes before 1.25 */
    LATCHPIPE_ORDER_DECIMAL, /* digits after a point are a fraction: 1.25 comes before 1.5 */
    LATCHPIPE_ORDER_GIVEN,   /* images stay in the order in which they are named; a folder's is numeric */
} latchpipe_order;

/* What a job keeps of each frame's picture, for latchpipe_job_get_image. */
typedef enum latchpipe_pixels {
    LATCHPIPE_PIXELS_NONE,
    LATCHPIPE_PIXELS_GREY, /* the luma in which the features were found */
    LATCHPIPE_PIXELS_RGB,  /* in sRGB, as exports have it */
} latchpipe_pixels;

typedef enum latchpipe_time_unit {
    LATCHPIPE_TIME_UNIT_AUTO, /* as the list's header or the numbers show; an error if they do not */
    LATCHPIPE_TIME_UNIT_SECONDS,
    LATCHPIPE_TIME_UNIT_MILLISECONDS,
    LATCHPIPE_TIME_UNIT_MICROSECONDS,
    LATCHPIPE_TIME_UNIT_NANOSECONDS,
} latchpipe_time_unit;

typedef struct latchpipe_progress {
    int64_t frames;     /* returned or written by this job so far */
    int64_t expected;   /* an estimate of what `frames` will reach; 0 if unknown */
    int64_t faults;     /* damaged or missing stretches, each of which was passed to `on_fault` */
    int64_t resumed_at; /* the index from which a resumed job went on; otherwise 0 */
    int64_t dropped;    /* frames that a live job has passed over, up to the last that it gave */
    uint64_t reserved[3];
} latchpipe_progress;

/* Strings and arrays that the settings point to must last until the job is closed. */
typedef struct latchpipe_job_settings {
    /* One video, "-" for a video on standard input, or images and folders of images. */
    const char *const *inputs;
    int input_count;

    latchpipe_settings features;  /* the job chooses `in_flight` and `timing` itself */
    const char *mask_path;        /* an image to use as `features.mask`; NULL for none */
    const char *arrangement_path; /* a file to use as `features.arrangement`; NULL for none */

    /* These choose frames. A frame's record is the same whichever others are chosen. */
    int stream;    /* the container's number for the video stream; -1 for the main one */
    int64_t start; /* microseconds from the beginning of the video; frames at or after it are kept */
    int64_t end;   /* the same; frames before it are kept. 0 for no end */
    int every;     /* keep the frames whose index is a multiple of this */

    latchpipe_decoder decoder;
    int threads;            /* CPU cores to keep busy; 0 for all that the process may use */
    const char *trace_path; /* where to write a Chrome trace of every stage; NULL for none */

    void *user; /* passed to the callbacks, each of which may be NULL */
    void (*on_progress)(void *user, const latchpipe_progress *progress); /* after every frame */
    void (*on_fault)(void *user, const char *message); /* input is damaged or lost; the job goes on */
    /* Asked about ten times a second or more, also while input is awaited. True ends the current call with
     * LATCHPIPE_ERROR_STOPPED. A signal handler should set a flag that this reads. A wait for the
     * reader of an output pipe is ended in the same way by any signal whose handler lacks SA_RESTART. */
    bool (*should_stop)(void *user);
    /* Names undamaged input that the job leaves out, such as a second lens's stream, and how to include it.
     * Also says if masks are taken to be numbered from 1. */
    void (*on_notice)(void *user, const char *message);

    latchpipe_order order;
    bool colour; /* give each frame `colours`. Its features stay the same */
    /* Holds a mask for each picture, which applies besides `features.mask`: NAME.png for a still, and
     * numbered files for a video's frames. docs/images.md has the rules. NULL for none. */
    const char *masks_folder;
    /* Follow points through the chosen frames, as in tracker.h, and give each frame `track_ids`. A record
     * then depends on the frames that were chosen before it. */
    bool tracks;
    /* From a pipe, take the newest frame each time, and drop those that came before it. A file has no newest
     * frame, and loses none. docs/robots.md describes this, `times` and `pixels`. */
    bool live;
    int min_distance; /* the tracker's, in pixels; 0 for its default */

    /* Gives images their times, which become timestamps in nanoseconds: "names" to read them from the files'
     * names, or the path of a list. With NULL, an image's timestamp is its index. */
    const char *times;
    latchpipe_time_unit time_unit;
    latchpipe_pixels pixels;
    uint64_t reserved[2];
} latchpipe_job_settings;

/* A value of `keyframes`: as many as the length of the camera's path calls for. */
enum { LATCHPIPE_KEYFRAMES_AUTO = INT32_MIN };

typedef struct latchpipe_job_output {
    latchpipe_destination destination;
    bool resume;   /* go on from the partial file of an interrupted run, if there is one */
    int keyframes; /* keep only this many frames, spread along the camera's path; 0 keeps all */
    uint64_t reserved[4];
} latchpipe_job_output;

typedef struct latchpipe_job_summary {
    latchpipe_progress progress;
    latchpipe_totals totals; /* of the finished file, resumed frames included, or of the frames returned */
    char device[320];        /* what extracted, such as "CPU (AVX2)" */
    char decoder[128];       /* what decoded, such as "h264 on 7 NVDEC sessions and 16 CPU decoders" */
    latchpipe_error note;    /* why an automatic choice did without the GPU or NVDEC; otherwise empty */
    uint64_t reserved[8];
} latchpipe_job_summary;

typedef struct latchpipe_job latchpipe_job;

LATCHPIPE_API void latchpipe_default_job_settings(latchpipe_job_settings *settings);

/* Checks the settings and opens the input. Decoding and the trace begin with the first `next`, or with
 * `write`, whose `force` holds for the trace too. A live job without a trace decodes from now on. A job of
 * 10,000 images or more opens its GPU while it lists them. */
LATCHPIPE_API latchpipe_status latchpipe_job_open(const latchpipe_job_settings *settings, latchpipe_job **job,
                                                  latchpipe_error *error);

/* The header that `write` would give a file of all the frames, whose time base their timestamps are in. Its
 * properties last until the job is closed. */
LATCHPIPE_API latchpipe_status latchpipe_job_get_header(latchpipe_job *job, latchpipe_header *header,
                                                        latchpipe_error *error);

/* Waits for the next frame, which lasts until the next call. Returns LATCHPIPE_END after the last. */
LATCHPIPE_API latchpipe_status latchpipe_job_next(latchpipe_job *job, latchpipe_frame *frame,
                                                  latchpipe_error *error);

/* The picture of the frame that `next` has just returned, if the settings ask for `pixels`. It is upright, of
 * the frame's size, 8-bit and in host memory, and lasts as long as the frame. A frame that could not be read
 * has an image of zeros, with no pixels. */
LATCHPIPE_API latchpipe_status latchpipe_job_get_image(latchpipe_job *job, latchpipe_image *image,
                                                       latchpipe_error *error);

/* Runs the whole job into a feature file, in place of calls to `next`. */
LATCHPIPE_API latchpipe_status latchpipe_job_write(latchpipe_job *job, const latchpipe_job_output *output,
                                                   latchpipe_error *error);

/* What has happened so far. It may be asked for after a failure too. */
LATCHPIPE_API void latchpipe_job_get_summary(latchpipe_job *job, latchpipe_job_summary *summary);

/* Stops the work and frees everything. NULL is allowed. */
LATCHPIPE_API void latchpipe_job_close(latchpipe_job *job);

#endif
