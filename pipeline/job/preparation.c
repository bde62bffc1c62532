#include "pipeline/job/preparation.h"

static latchpipe_status read_mask(lp_decoder *decoder, const lp_mask_list *masks,
                                  const latchpipe_frame *record, lp_picture *picture) {
    latchpipe_error *error = &decoder->error;
    const char *path = NULL;
    latchpipe_status status = lp_mask_list_find(masks, record->index, &path, error);
    if (status == LATCHPIPE_OK)
        status = lp_mask_read(&decoder->masks, path, &picture->mask, error);
    const AVFrame *mask = picture->mask;
    if (status == LATCHPIPE_OK && (mask->width != record->width || mask->height != record->height))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: the mask is %dx%d, but the upright frame is %dx%d", path, mask->width,
                              mask->height, record->width, record->height);
    return status;
}

latchpipe_status lp_prepare_picture(lp_decoder *decoder, const latchpipe_frame *record,
                                    lp_pending_picture *pending) {
    const lp_job_input *input = (const lp_job_input *)pending->input;
    lp_picture *picture = &pending->decoded;
    latchpipe_status status =
        input->masks.folder ? read_mask(decoder, &input->masks, record, picture) : LATCHPIPE_OK;
    if (status == LATCHPIPE_OK)
        status = lp_mask_transparency(&decoder->masks, picture, &decoder->error);
    av_frame_free(&picture->alpha);
    if (status != LATCHPIPE_OK || !decoder->context->samples_colours)
        return status;
    return lp_keep_colours(&decoder->colours, input->base.source->parameters, picture, &decoder->error);
}
