/* Keeps sharp frames at even steps along the camera's path.
 *
 * The path's length is known only at the end, so candidates wait in the output's partial file. Early on
 * every frame is one; later only the best of each short span is, so their number grows with the logarithm of
 * the video's length. Each carries the state from which an interrupted run goes on. */
#ifndef LATCHPIPE_PIPELINE_JOB_KEYFRAMES_H
#define LATCHPIPE_PIPELINE_JOB_KEYFRAMES_H

#include "io/format/feature_file.h"

typedef struct lp_keyframes lp_keyframes;

/* `wanted` is as in latchpipe_job_output. `options` are those of the candidates' file. lp_keyframes_close is
 * due whether or not this succeeds. */
latchpipe_status lp_keyframes_open(int wanted, const latchpipe_destination *destination,
                                   const latchpipe_header *header, const lp_writer_options *options,
                                   lp_keyframes **keyframes, latchpipe_error *error);

int64_t lp_keyframes_next_index(const lp_keyframes *keyframes);

latchpipe_status lp_keyframes_add(lp_keyframes *keyframes, const latchpipe_frame *frame,
                                  latchpipe_error *error);

latchpipe_status lp_keyframes_note_loss(lp_keyframes *keyframes, latchpipe_error *error);

/* Adds the chosen frames to `writer`. */
latchpipe_status lp_keyframes_write(lp_keyframes *keyframes, latchpipe_writer *writer,
                                    latchpipe_error *error);

/* The candidates are deleted if the output is `finished`, and otherwise stay for --resume. */
void lp_keyframes_close(lp_keyframes *keyframes, bool finished);

#endif
