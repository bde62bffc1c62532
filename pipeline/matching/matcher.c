#include "pipeline/matching/matcher.h"

#include "common/errors.h"
#include "kernels/matching/matcher.h"
#include "pipeline/extractor/cpu_dispatch.h"

#include <libavutil/common.h>
#include <stdlib.h>

static const size_t DEFAULT_DEVICE_MEMORY = (size_t)2 << 30;

_Static_assert((int)LATCHPIPE_MAX_KEYPOINTS <= LP_MAX_BATCH_ROWS, "any one pair must make a batch");

void latchpipe_default_match_settings(latchpipe_match_settings *settings) {
    *settings = (latchpipe_match_settings){
        .ratio = 0.8, .mutual = true, .max_distance = LP_MAX_BITS, .device_memory = DEFAULT_DEVICE_MEMORY};
}

latchpipe_status lp_match_rules_of(const latchpipe_match_settings *settings, lp_match_rules *rules,
                                   latchpipe_error *error) {
    LP_REQUIRE_STRUCT(settings);
    if (!(settings->ratio * LP_RATIO_ONE >= 1 && settings->ratio <= 1))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the ratio must be above 0, and at most 1");
    if (settings->max_distance < 0 || settings->max_distance > LP_MAX_BITS)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the largest distance must be from 0 to %d",
                              LP_MAX_BITS);
    *rules = (lp_match_rules){(int32_t)lround(settings->ratio * LP_RATIO_ONE), settings->mutual,
                              settings->max_distance};
    return LATCHPIPE_OK;
}

const char *lp_matcher_name(const latchpipe_matcher *matcher) {
    return matcher->gpu ? lp_gpu_matcher_name(matcher->gpu) : lp_best_cpu_functions()->name;
}

/* Goes on with the CPU after a GPU's failure, if the device was left to choice. */
static latchpipe_status fall_back(latchpipe_matcher *matcher, latchpipe_status status,
                                  const latchpipe_error *cause, latchpipe_error *error) {
    if (status != LATCHPIPE_ERROR_DEVICE || !matcher->may_fall_back)
        return lp_pass_on(status, cause, error);
    if (matcher->gpu && *lp_gpu_matcher_name(matcher->gpu))
        (void)latchpipe_fail(&matcher->note, status, "%s; using the CPU", cause->message);
    lp_gpu_matcher_close(matcher->gpu);
    matcher->gpu = NULL;
    return LATCHPIPE_OK;
}

latchpipe_status latchpipe_matcher_open(const latchpipe_match_settings *settings, int bits,
                                        latchpipe_matcher **result, latchpipe_error *error) {
    *result = NULL;
    LP_REQUIRE(settings);
    if (bits != 256 && bits != 512)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "descriptors have 256 or 512 bits");
    latchpipe_matcher *matcher = calloc(1, sizeof *matcher);
    if (!matcher)
        return lp_out_of_memory(error);
    matcher->cpu.bits = bits;
    matcher->may_fall_back = settings->device == LATCHPIPE_DEVICE_AUTO;
    matcher->cpu.search = lp_best_cpu_functions()->search;
    latchpipe_status status = lp_match_rules_of(settings, &matcher->cpu.rules, error);
    if (!status && settings->device != LATCHPIPE_DEVICE_CPU) {
        latchpipe_error cause;
        status = lp_gpu_matcher_open(settings, matcher->cpu.rules, bits, &matcher->gpu, &cause);
        status = status ? fall_back(matcher, status, &cause, error) : status;
    }
    if (status)
        latchpipe_matcher_close(matcher);
    else
        *result = matcher;
    return status;
}

static latchpipe_status reserve(latchpipe_matcher *matcher, const lp_match_task *tasks, int count,
                                latchpipe_error *error) {
    int rows = 1;
    size_t workspace_size = 0;
    for (const lp_match_task *task = tasks; task < tasks + count; task++) {
        rows += task->sets[0].count;
        workspace_size =
            FFMAX(workspace_size, lp_search_workspace_size(FFMAX(task->sets[0].count, task->sets[1].count)));
    }
    if (workspace_size > matcher->workspace_size) {
        free(matcher->cpu.workspace);
        matcher->cpu.workspace = aligned_alloc(LP_SEARCH_ALIGNMENT, workspace_size);
        matcher->workspace_size = matcher->cpu.workspace ? workspace_size : 0;
    }
    if (rows > matcher->capacity) {
        free(matcher->matches);
        matcher->matches = malloc(2 * sizeof *matcher->matches * rows);
        matcher->capacity = matcher->matches ? rows : 0;
        matcher->cpu.returns = matcher->matches ? matcher->matches + rows : NULL;
    }
    return matcher->capacity && matcher->workspace_size >= workspace_size ? LATCHPIPE_OK
                                                                          : lp_out_of_memory(error);
}

latchpipe_status lp_matcher_run(latchpipe_matcher *matcher, lp_match_task *tasks, int count,
                                latchpipe_error *error) {
    if (matcher->gpu) {
        latchpipe_error cause;
        latchpipe_status status = lp_gpu_matcher_run(matcher->gpu, tasks, count, &cause);
        status = status ? fall_back(matcher, status, &cause, error) : status;
        if (matcher->gpu)
            return status;
    }
    latchpipe_status status = reserve(matcher, tasks, count, error);
    latchpipe_match *matches = matcher->matches;
    for (lp_match_task *task = tasks; !status && task < tasks + count; task++) {
        task->matches = matches;
        task->count = lp_match_pair(&matcher->cpu, task->sets[0], task->sets[1], matches);
        matches += task->count;
    }
    return status;
}

latchpipe_status latchpipe_matcher_match(latchpipe_matcher *matcher, const uint8_t *first, int first_count,
                                         const uint8_t *second, int second_count,
                                         const latchpipe_match **matches, int *count,
                                         latchpipe_error *error) {
    LP_REQUIRE(matcher && matches && count);
    lp_match_task task = {.sets = {{first, first_count}, {second, second_count}},
                          .numbers = {LP_UNNAMED_SET, LP_UNNAMED_SET}};
    for (const lp_descriptor_set *set = task.sets; set < task.sets + 2; set++)
        if (set->count < 0 || set->count > LATCHPIPE_MAX_KEYPOINTS || (set->count && !set->rows))
            return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a set must have from 0 to %d descriptors",
                                  LATCHPIPE_MAX_KEYPOINTS);
    latchpipe_status status = lp_matcher_run(matcher, &task, 1, error);
    *matches = task.matches;
    *count = task.count;
    return status;
}

void latchpipe_matcher_close(latchpipe_matcher *matcher) {
    if (!matcher)
        return;
    lp_gpu_matcher_close(matcher->gpu);
    free(matcher->cpu.workspace);
    free(matcher->matches);
    free(matcher);
}
