#include "pipeline/decode/source.h"

#include "common/errors.h"
#include "io/lists/image_list.h"

latchpipe_status lp_source_open(const latchpipe_job_settings *settings, lp_source *source,
                                latchpipe_error *error) {
    *source = (lp_source){.selection = lp_select_all()};
    if (settings->input_count < 1)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no input");
    for (int i = 0; i < settings->input_count; i++)
        LP_REQUIRE(settings->inputs && settings->inputs[i]);
    av_log_set_level(AV_LOG_QUIET);
    source->selection.every = settings->every;
    bool images = settings->input_count > 1;
    latchpipe_status status = images ? LATCHPIPE_OK : lp_names_images(settings->inputs[0], &images, error);
    if (status != LATCHPIPE_OK)
        return status;
    source->type = images ? &lp_image_source : &lp_video_source;
    status = source->type->open(settings, source, error);
    if (status == LATCHPIPE_OK && settings->decoder == LATCHPIPE_DECODER_NVDEC && source->nvdec_speed == 0)
        return lp_pass_on(LATCHPIPE_ERROR_DEVICE, &source->nvdec_refusal, error);
    return status;
}

void lp_source_skip_to(lp_source *source, int64_t index) {
    source->selection.first_index = FFMAX(source->selection.first_index, index);
}

int64_t lp_source_expected_frames(const lp_source *source) {
    const lp_selection *selection = &source->selection;
    int64_t first = lp_next_wanted(selection, source->first_index);
    return first < source->end_index ? (source->end_index - first - 1) / selection->every + 1 : 0;
}

void lp_source_close(lp_source *source) {
    if (source->own)
        source->type->close(source);
}
