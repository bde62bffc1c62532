/* The text of report.txt. */
#include "pipeline/reconstruct/project.h"

static const char *const CAUSES[] = {
    [LP_CAUSE_SEPARATE] = "in a separate group, which shares too little with the model",
    [LP_CAUSE_PURE_TURN] = "a pure turn: the camera only turned, or stood still",
    [LP_CAUSE_BLUR] = "blur",
    [LP_CAUSE_NO_TEXTURE] = "too little texture",
    [LP_CAUSE_OVERLAP] = "too little overlap with other images",
};

void lp_print_report(AVBPrint *text, const lp_project *self) {
    const latchpipe_reconstruction_summary *summary = &self->summary;
    av_bprintf(text, "Verdict: %s\n\n", *self->flaw.message ? self->flaw.message : "a sound model");
    av_bprintf(text, "Registered: %" PRId64 " of %" PRId64 " images\n", summary->registered, summary->images);
    av_bprintf(text, "Points: %" PRId64 "\nReprojection error: %.2f px\n", summary->points,
               summary->reprojection_error);
    av_bprintf(text, "Verified pairs: %" PRId64 "\nFeatures: %s\n", summary->pairs,
               summary->upright ? "upright" : "oriented");
    for (int i = 0; i < self->model.size; i++) {
        const lp_model_camera *camera = &self->model.cameras[i];
        if (camera->image_count)
            av_bprintf(text, "Camera %d: %dx%d, focal length %.1f px, %d of the images\n", i + 1,
                       camera->width, camera->height, camera->focal_lengths[0], camera->image_count);
    }
    av_bprintf(text, "\nSeconds in this run:\n");
    for (int step = 0; step < LATCHPIPE_STEP_OUTPUTS; step++)
        av_bprintf(text, "  %-10s %8.2f\n", latchpipe_step_name((latchpipe_step)step),
                   summary->seconds[step]);
    if (summary->registered < summary->images)
        av_bprintf(text, "\nNot registered, and the likely cause:\n");
    for (int i = 0; i < self->graph.image_count; i++)
        if (self->causes[i] != LP_REGISTERED)
            av_bprintf(text, "  %s: %s\n", self->graph.images[i].name, CAUSES[self->causes[i]]);
}
