/* Judges what earlier runs left at a task's output: whether it is up to date, and whether it may be replaced.
 */
#ifndef LATCHPIPE_PIPELINE_BATCH_EARLIER_OUTPUT_H
#define LATCHPIPE_PIPELINE_BATCH_EARLIER_OUTPUT_H

#include <latchpipe/batch.h>

typedef struct lp_earlier_output {
    int64_t video_modified; /* in nanoseconds */
    bool up_to_date;
    latchpipe_totals totals; /* these two are filled if it is */
    latchpipe_error notice;
    /* For the output and its partial file: it holds no fingerprint, but the size of this video. It may be
     * this video's or another's, so it is neither refused nor replaced, but set aside. */
    bool uncertain[2];
} lp_earlier_output;

/* Fails if the output or its partial file holds the features of another video, unless `force` is set.
 * `options` is their hash. */
latchpipe_status lp_earlier_output_examine(const latchpipe_task *task, uint64_t options, bool force,
                                           lp_earlier_output *earlier, latchpipe_error *error);

/* Renames the uncertain files to NAME.old, and says so in `notice`. */
latchpipe_status lp_earlier_output_set_aside(const lp_earlier_output *earlier, const char *output,
                                             latchpipe_error *notice, latchpipe_error *error);

#endif
