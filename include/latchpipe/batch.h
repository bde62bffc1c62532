/* Many videos in, one feature file for each. docs/datasets.md has the rules.
 *
 * There are three pieces, and each works without the others: a dataset turns folders and lists into tasks, a
 * batch runs tasks, and a report records their outcomes. One thread at a time may use each. */
#ifndef LATCHPIPE_BATCH_H
#define LATCHPIPE_BATCH_H

#include "job.h"

enum { LATCHPIPE_EVERY_GPU = -1 };

typedef struct latchpipe_task {
    const char *input;  /* a video */
    const char *output; /* its feature file; the folders on the way to it are made */
    uint64_t reserved[2];
} latchpipe_task;

/* A video's name is its path from the root, or its absolute path if it lies elsewhere. Its output is
 * `folder`/NAME.bin, and its shard follows from NAME alone. */
typedef struct latchpipe_dataset_settings {
    const char *const *inputs; /* videos, and folders to search for videos */
    int input_count;
    const char *list_path; /* a text file with one more input on each line, "-" for standard input, or NULL */
    const char *root;      /* NULL for the one input if that is a folder, and otherwise the working folder */
    const char *folder;    /* where the outputs go */
    /* Keeps one of `shard_count` parts; a count of 0 keeps all. Shard `shard_count` is shard 0, so counting
     * from 0 and counting from 1 both cover the dataset. */
    int shard, shard_count;
    void *user;
    bool (*should_stop)(void *user); /* may be NULL; asked for each folder that is searched */
    uint64_t reserved[8];
} latchpipe_dataset_settings;

typedef struct latchpipe_dataset_info {
    /* The shard's, in the order of their names. Paths begin as they were given. */
    const latchpipe_task *tasks;
    int64_t task_count;
    int64_t video_count;     /* in all shards */
    const char *report_path; /* in `folder`, and different for each shard */
} latchpipe_dataset_info;

typedef struct latchpipe_dataset latchpipe_dataset;

/* Lists the videos, and writes nothing. Fails if there is none in any shard, or if two would share an output.
 * An input that cannot be read becomes a task, which fails in its turn. */
LATCHPIPE_API latchpipe_status latchpipe_dataset_open(const latchpipe_dataset_settings *settings,
                                                      latchpipe_dataset **dataset, latchpipe_error *error);

/* This lasts until the dataset is closed. */
LATCHPIPE_API const latchpipe_dataset_info *latchpipe_dataset_get_info(const latchpipe_dataset *dataset);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_dataset_close(latchpipe_dataset *dataset);

typedef enum latchpipe_task_state {
    LATCHPIPE_TASK_DONE,    /* the output was written */
    LATCHPIPE_TASK_SKIPPED, /* it was there already, and up to date */
    LATCHPIPE_TASK_FAILED,
    LATCHPIPE_TASK_STOPPED, /* it was under way when the run ended; the next run goes on with it */
} latchpipe_task_state;

typedef struct latchpipe_outcome {
    int64_t position; /* of the task, in the array that was run */
    const char *input, *output;
    latchpipe_task_state state;
    bool damaged;        /* the output is whole, but some of the video was damaged or lost */
    const char *message; /* why it failed, or the first damage; otherwise empty. A report takes NULL too */
    latchpipe_totals totals; /* of the output, if it is done or skipped */
    int64_t resumed_at;      /* the index from which an interrupted task went on; otherwise 0 */
    double seconds;          /* from its start to its end, while it shared the machine with others */
    const char *notice; /* what was left out or set aside, which is no damage; otherwise empty, as above */
    bool machine_fault; /* it failed for want of memory or file descriptors, or by a read error */
    uint64_t reserved[6];
} latchpipe_outcome;

/* Strings and arrays that the settings point to must last until the batch is closed. */
typedef struct latchpipe_batch_settings {
    /* As for one job, but with no inputs, trace or callbacks. `features.device_index` is
     * LATCHPIPE_EVERY_GPU by default. `threads` is for the whole batch. */
    latchpipe_job_settings job;
    int keyframes; /* as in latchpipe_job_output */
    bool force;    /* replace files that latchpipe did not write, or made from another video */

    /* The callbacks may be NULL. They run on the thread that called `run`, inside that call. */
    void *user;
    void (*on_outcome)(void *user, const latchpipe_outcome *outcome); /* which lasts until it returns */
    /* A few times a second: how many of this call's tasks are over, and how many frames it has extracted. */
    void (*on_progress)(void *user, int64_t tasks, int64_t frames);
    bool (*should_stop)(void *user); /* asked after every outcome, and about ten times a second */

    /* The dataset's `folder`, which is needed only with `job.masks_folder`: the video whose output is
     * `output_folder`/NAME.bin has its masks in the folder `job.masks_folder`/NAME. */
    const char *output_folder;
    uint64_t reserved[7];
} latchpipe_batch_settings;

/* Over all calls so far. */
typedef struct latchpipe_batch_summary {
    int64_t frames;       /* extracted, so not those that were skipped or resumed */
    char device[320];     /* what extracted; empty if there was nothing to do */
    char decoder[128];    /* what decoded, such as "14 NVDEC sessions and 12 CPU decoders" */
    latchpipe_error note; /* why an automatic choice did without a GPU; otherwise empty */
    uint64_t reserved[8];
} latchpipe_batch_summary;

typedef struct latchpipe_batch latchpipe_batch;

LATCHPIPE_API void latchpipe_default_batch_settings(latchpipe_batch_settings *settings);

/* Checks the settings. Threads, GPUs and NVDEC sessions are opened once a task needs them, and stay open. */
LATCHPIPE_API latchpipe_status latchpipe_batch_open(const latchpipe_batch_settings *settings,
                                                    latchpipe_batch **batch, latchpipe_error *error);

/* Runs the tasks, several at once, and gives each one's outcome as it ends. Call it any number of times; the
 * more tasks a call has, the better they fill the machine.
 *
 * A task that fails is no failure of the call. That fails only for what would fail every task, such as a full
 * disk or the loss of a demanded GPU, or when it is stopped. Tasks that had not begun then get no outcome. */
LATCHPIPE_API latchpipe_status latchpipe_batch_run(latchpipe_batch *batch, const latchpipe_task *tasks,
                                                   int64_t count, latchpipe_error *error);

LATCHPIPE_API void latchpipe_batch_get_summary(latchpipe_batch *batch, latchpipe_batch_summary *summary);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_batch_close(latchpipe_batch *batch);

/* A JSON Lines file of outcomes. */
typedef struct latchpipe_report latchpipe_report;

/* Makes the folders on the way, and starts the file anew. A report that another run has open is added to. */
LATCHPIPE_API latchpipe_status latchpipe_report_open(const latchpipe_destination *destination,
                                                     latchpipe_report **report, latchpipe_error *error);

/* Writes one whole line at once. The outcome may come from any batch, on any machine. */
LATCHPIPE_API latchpipe_status latchpipe_report_add(latchpipe_report *report,
                                                    const latchpipe_outcome *outcome, latchpipe_error *error);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_report_close(latchpipe_report *report);

#endif
