/* Exports matches as a table of point pairs. */
#include "io/export/csv.h"
#include "io/files/overwrite_guard.h"
#include "io/format/feature_file.h"
#include "io/format/match_file.h"
#include "pipeline/refine/files.h"

#include <latchpipe/export.h>

static latchpipe_status add_pair(const latchpipe_match_export *request, const lp_refined_files *refined,
                                 int64_t position, lp_csv *table, latchpipe_error *error) {
    latchpipe_pair pair;
    latchpipe_frame first, second;
    latchpipe_status status = latchpipe_matches_read(request->matches, position, &pair, error);
    if (status || pair.count == 0)
        return status;
    status = lp_file_read_index(request->files[pair.first_file], pair.first_frame, &first, error);
    if (!status)
        status = lp_file_read_index(request->files[pair.second_file], pair.second_frame, &second, error);
    if (!status)
        status = lp_matches_check_rows(request->matches, &pair, first.count, second.count, error);
    if (status)
        return status;
    if (request->refine) {
        lp_use_refined_points(refined, pair.first_file, &first);
        lp_use_refined_points(refined, pair.second_file, &second);
        lp_use_refined_matches(refined, position, &pair);
    }
    return lp_csv_add_matches(table, &pair, (const latchpipe_keypoint *[]){first.keypoints, second.keypoints},
                              error);
}

static latchpipe_status open_table(const latchpipe_match_export *request, lp_csv **table,
                                   latchpipe_error *error) {
    latchpipe_status status =
        latchpipe_matches_check_sources(request->matches, request->files, request->file_count, error);
    for (int i = 0; !status && i < request->file_count; i++) {
        const lp_protected_inputs inputs = {.files = {request->files[i]},
                                            .sources = {request->sources ? request->sources[i] : NULL},
                                            .matches = request->matches};
        status = lp_protect_inputs(request->destination.path, &inputs, error);
    }
    return status ? status
                  : lp_csv_open_matches(&request->destination, request->file_count > 1, table, error);
}

latchpipe_status latchpipe_export_matches(const latchpipe_match_export *request, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(request);
    LP_REQUIRE(request->files && request->matches);
    lp_csv *table = NULL;
    lp_refined_files refined = {.files = request->files,
                                .sources = request->sources,
                                .file_count = request->file_count,
                                .matches = request->matches,
                                .settings = request->refine,
                                .threads = request->threads,
                                .user = request->user,
                                .on_progress = request->on_progress,
                                .should_stop = request->should_stop};
    latchpipe_status status = open_table(request, &table, error);
    if (!status && request->refine)
        status = lp_refine_files(&refined, error);
    for (int64_t i = 0; !status && i < request->matches->info.pairs; i++) {
        bool stop = request->should_stop && request->should_stop(request->user);
        status = stop ? lp_stopped(error) : add_pair(request, &refined, i, table, error);
    }
    for (int i = 0; table && i < request->file_count; i++)
        status = lp_block_reader_confirm(&request->files[i]->blocks, status, error);
    lp_refined_files_free(&refined);
    return lp_csv_close(table, lp_block_reader_confirm(&request->matches->blocks, status, error), error);
}
