/* Exports matches as a table of point pairs. */
#include "io/export/csv.h"
#include "io/files/overwrite_guard.h"
#include "io/format/feature_file.h"
#include "io/format/match_file.h"

#include <latchpipe/export.h>

static latchpipe_status read_frame(const latchpipe_file *file, int64_t index, latchpipe_frame *frame,
                                   latchpipe_error *error) {
    int64_t position = 0;
    latchpipe_status status = latchpipe_file_find(file, index, &position, error);
    return status ? status : lp_file_read_unconfirmed(file, position, frame, error);
}

static latchpipe_status add_pair(const latchpipe_match_export *request, int64_t position, lp_csv *table,
                                 latchpipe_error *error) {
    latchpipe_pair pair;
    latchpipe_frame first, second;
    latchpipe_status status = latchpipe_matches_read(request->matches, position, &pair, error);
    if (status || pair.count == 0)
        return status;
    status = read_frame(request->files[0], pair.first_frame, &first, error);
    if (!status)
        status = read_frame(request->files[request->file_count - 1], pair.second_frame, &second, error);
    if (!status)
        status = lp_matches_check_rows(request->matches, &pair, first.count, second.count, error);
    if (status)
        return status;
    return lp_csv_add_matches(table, &pair, (const latchpipe_keypoint *[]){first.keypoints, second.keypoints},
                              error);
}

latchpipe_status latchpipe_export_matches(const latchpipe_match_export *request, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(request);
    LP_REQUIRE(request->files && request->matches);
    if (request->file_count < 1 || request->file_count > 2)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "matches are of one feature file or two");
    const lp_protected_inputs inputs = {
        .files = {request->files[0], request->file_count > 1 ? request->files[1] : NULL},
        .matches = request->matches};
    lp_csv *table = NULL;
    latchpipe_status status =
        latchpipe_matches_check_source(request->matches, inputs.files[0], inputs.files[1], error);
    if (!status)
        status = lp_protect_inputs(request->destination.path, &inputs, error);
    if (!status)
        status = lp_csv_open_matches(&request->destination, &table, error);
    for (int64_t i = 0; !status && i < request->matches->info.pairs; i++) {
        bool stop = request->should_stop && request->should_stop(request->user);
        status = stop ? lp_stopped(error) : add_pair(request, i, table, error);
    }
    for (int i = 0; i < request->file_count; i++)
        status = lp_block_reader_confirm(&request->files[i]->blocks, status, error);
    return lp_csv_close(table, status, error);
}
