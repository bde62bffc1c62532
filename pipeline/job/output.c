#include "pipeline/job/output.h"

#include "io/files/find_source.h"
#include "io/format/feature_file.h"
#include "pipeline/job/header.h"
#include "pipeline/job/keyframes.h"

#include <stdlib.h>

struct lp_output {
    latchpipe_writer *writer;
    lp_keyframes *keyframes; /* NULL if every frame is kept */
    bool finished;
};

static latchpipe_status check_plan(const lp_output_plan *plan, latchpipe_error *error) {
    const char *path = plan->destination.path;
    if (!path)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the output has no name");
    if (plan->keyframes < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the number of keyframes is negative");
    if (plan->resume && lp_atomic_output_is_direct(path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "--resume needs an output that is a file");
    const lp_protected_inputs inputs = {.lists = {{plan->inputs, plan->input_count},
                                                  {plan->files, plan->file_count},
                                                  {plan->other_files, plan->other_file_count}}};
    return lp_protect_inputs(path, &inputs, error);
}

static latchpipe_status open_files(lp_output *output, const lp_output_plan *plan,
                                   const lp_job_header *job_header, latchpipe_error *error) {
    lp_path_list images = {plan->files, plan->stream < 0 ? plan->file_count : 0};
    lp_writer_options options = {LP_PARTIAL_SUFFIX, job_header->stamp, plan->resume, images};
    latchpipe_status status = LATCHPIPE_OK;
    if (plan->keyframes) {
        status = lp_keyframes_open(plan->keyframes, &plan->destination, &job_header->header, &options,
                                   &output->keyframes, error);
        options = (lp_writer_options){.suffix = ".chosen" LP_PARTIAL_SUFFIX};
    }
    if (!status)
        status = lp_writer_open(&plan->destination, &job_header->header, &options, &output->writer, error);
    if (!status && output->writer->blocks.file.partial && plan->file_count > 0)
        lp_remember_source(output->writer->blocks.file.fd, plan->files[0], plan->stream < 0);
    return status;
}

latchpipe_status lp_output_open(const lp_output_plan *plan, lp_output **result, latchpipe_error *error) {
    lp_output *output = *result = calloc(1, sizeof *output);
    if (!output)
        return lp_out_of_memory(error);
    lp_job_header job_header;
    latchpipe_status status = check_plan(plan, error);
    if (!status)
        status = lp_job_header_gather(plan, &job_header, error);
    if (!status)
        status = open_files(output, plan, &job_header, error);
    if (status) {
        lp_output_close(output);
        *result = NULL;
    }
    return status;
}

int64_t lp_output_next_index(const lp_output *output) {
    return output->keyframes ? lp_keyframes_next_index(output->keyframes) : output->writer->next_index;
}

latchpipe_status lp_output_add(lp_output *output, const latchpipe_frame *frame, latchpipe_error *error) {
    return output->keyframes ? lp_keyframes_add(output->keyframes, frame, error)
                             : latchpipe_writer_add(output->writer, frame, error);
}

latchpipe_status lp_output_note_loss(lp_output *output, latchpipe_error *error) {
    return output->keyframes ? lp_keyframes_note_loss(output->keyframes, error)
                             : latchpipe_writer_mark_lost_frames(output->writer, error);
}

latchpipe_status lp_output_finish(lp_output *output, latchpipe_error *error) {
    latchpipe_status status =
        output->keyframes ? lp_keyframes_write(output->keyframes, output->writer, error) : LATCHPIPE_OK;
    if (!status)
        status = latchpipe_writer_finish(output->writer, error);
    output->finished = !status;
    return status;
}

latchpipe_totals lp_output_totals(const lp_output *output) {
    const lp_block_writer *blocks = &output->writer->blocks;
    return (latchpipe_totals){blocks->offsets.count, blocks->sums[LP_SUM_KEYPOINTS],
                              blocks->sums[LP_SUM_DAMAGED_FRAMES],
                              .lost_frames = blocks->flags & LP_FLAG_LOSS};
}

void lp_output_close(lp_output *output) {
    if (!output)
        return;
    if (output->keyframes && output->writer)
        output->writer->keep_partial = false; /* the candidates are what --resume needs */
    latchpipe_writer_close(output->writer);
    lp_keyframes_close(output->keyframes, output->finished);
    free(output);
}
