#include "pipeline/job/output.h"

#include "io/files/find_source.h"
#include "io/format/feature_file.h"
#include "pipeline/job/keyframes.h"

#include <stdlib.h>

struct lp_output {
    latchpipe_writer *writer;
    lp_keyframes *keyframes; /* NULL if every frame is kept */
    bool finished;
};

static latchpipe_status check_request(const latchpipe_job_output *request, latchpipe_error *error) {
    const char *path = request->destination.path;
    if (!path)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the output has no name");
    if (request->keyframes < 0 && request->keyframes != LATCHPIPE_KEYFRAMES_AUTO)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the number of keyframes is negative");
    if (request->resume && lp_atomic_output_is_direct(path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "--resume needs an output that is a file");
    return LATCHPIPE_OK;
}

static latchpipe_status open_files(lp_output *output, const lp_output_plan *plan,
                                   const lp_job_header *job_header, latchpipe_error *error) {
    const latchpipe_job_output *request = &plan->request;
    const lp_source *source = plan->source;
    lp_path_list images = {source->files, lp_is_video(source) ? 0 : source->file_count};
    lp_writer_options options = {LP_PARTIAL_SUFFIX, job_header->stamp, request->resume, images};
    latchpipe_status status = LATCHPIPE_OK;
    if (request->keyframes) {
        status = lp_keyframes_open(request->keyframes, &request->destination, &job_header->header, &options,
                                   &output->keyframes, error);
        options = (lp_writer_options){.suffix = ".chosen" LP_PARTIAL_SUFFIX};
    }
    if (!status)
        status = lp_writer_open(&request->destination, &job_header->header, &options, &output->writer, error);
    if (status)
        return status;
    lp_atomic_output *file = &output->writer->blocks.file;
    file->writes_behind = plan->writes_behind;
    if (file->partial)
        lp_remember_source(file->fd, source->files[0], !lp_is_video(source));
    return LATCHPIPE_OK;
}

latchpipe_status lp_output_open(const lp_output_plan *plan, lp_output **result, latchpipe_error *error) {
    lp_output *output = *result = calloc(1, sizeof *output);
    if (!output)
        return lp_out_of_memory(error);
    lp_job_header job_header;
    latchpipe_status status = check_request(&plan->request, error);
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
