#include "pipeline/decode/source.h"

#include "common/errors.h"
/* The first tick that is not before the time. Times are given to the nearest microsecond, so a tick that
 * rounds to the same microsecond counts. */
static int64_t ticks_of(int64_t microseconds, AVRational time_base) {
    int64_t halves = 2 * FFMIN(microseconds, INT64_MAX / 2) - 1;
    int64_t ticks = av_rescale_q_rnd(halves, (AVRational){1, 2 * AV_TIME_BASE}, time_base, AV_ROUND_UP);
    return ticks == INT64_MIN ? INT64_MAX : FFMAX(ticks, 0);
}

static int64_t frames_in(const lp_video_info *info, int64_t ticks) {
    return ticks / info->frame_duration + (ticks % info->frame_duration > 0);
}

static void select_times(lp_source *source, int64_t start, int64_t end) {
    const lp_video_info *info = source->info;
    lp_selection *selection = &source->selection;
    if (start > 0 && info->timed)
        selection->start = av_sat_add64(info->first_timestamp, ticks_of(start, info->time_base));
    if (end > 0 && info->timed)
        selection->end = av_sat_add64(info->first_timestamp, ticks_of(end, info->time_base));
    if (start > 0 && !info->timed)
        selection->first_index = frames_in(info, ticks_of(start, info->time_base));
    if (end > 0 && !info->timed)
        selection->end_index = frames_in(info, ticks_of(end, info->time_base));
}

latchpipe_status lp_source_open(const latchpipe_job_settings *settings, lp_source *source,
                                latchpipe_error *error) {
    *source = (lp_source){.time_base = {1, 1}, .selection = lp_select_all()};
    if (settings->input_count < 1)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no input");
    for (int i = 0; i < settings->input_count; i++)
        LP_REQUIRE(settings->inputs && settings->inputs[i]);
    av_log_set_level(AV_LOG_QUIET);
    source->name = settings->inputs[0];
    source->selection.every = settings->every;
    bool images = settings->input_count > 1 || lp_names_images(source->name);
    if (images && (settings->start > 0 || settings->end > 0 || settings->stream >= 0))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a start, an end or a stream can be chosen in a video, not in images");
    if (images)
        return lp_image_list_make(settings->inputs, settings->input_count, settings->order, &source->images,
                                  error);

    lp_demuxer_request request = {.path = source->name,
                                  .stream = settings->stream,
                                  .interrupt = {settings->should_stop, settings->user}};
    latchpipe_status status = lp_demuxer_open(&request, &source->video, error);
    if (status != LATCHPIPE_OK)
        return status;
    source->info = lp_demuxer_get_info(source->video);
    source->name = source->info->name;
    source->time_base = source->info->time_base;
    select_times(source, settings->start, settings->end);
    return LATCHPIPE_OK;
}

int64_t lp_source_expected_frames(const lp_source *source) {
    const lp_video_info *info = source->info;
    const lp_selection *selection = &source->selection;
    int64_t first = selection->first_index;
    int64_t end = FFMIN(info ? info->expected_frames : source->images.count, selection->end_index);
    if (info && selection->start != INT64_MIN)
        first = FFMAX(first, frames_in(info, av_sat_sub64(selection->start, info->first_timestamp)));
    if (info && selection->end != INT64_MAX)
        end = FFMIN(end, frames_in(info, av_sat_sub64(selection->end, info->first_timestamp)));
    first = lp_next_wanted(selection, first);
    return first < end ? (end - first - 1) / selection->every + 1 : 0;
}

void lp_source_close(lp_source *source) {
    lp_demuxer_close(source->video);
    lp_image_list_free(&source->images);
}
