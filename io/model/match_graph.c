#include "io/model/match_graph.h"

#include "common/errors.h"
#include "io/export/colmap_geometry.h"

#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <sqlite3.h>

enum {
    PINHOLE = 1,
    OPENCV = 4
}; /* the first five of COLMAP's camera models are perspective, and these have two focal lengths */

/* These read one row of a query, and return SQLite's codes. */
typedef int row_reader(sqlite3_stmt *row, lp_match_graph *graph);

static int read_sizes(sqlite3_stmt *row, lp_match_graph *graph) {
    graph->images = av_calloc((size_t)sqlite3_column_int64(row, 0) + 1, sizeof *graph->images);
    graph->keypoints = calloc((size_t)sqlite3_column_int64(row, 1) + 1, sizeof *graph->keypoints);
    graph->pairs = av_calloc((size_t)sqlite3_column_int64(row, 2) + 1, sizeof *graph->pairs);
    graph->cameras = av_calloc((size_t)sqlite3_column_int64(row, 3) + 1, sizeof *graph->cameras);
    return graph->cameras && graph->images && graph->keypoints && graph->pairs ? SQLITE_OK : SQLITE_NOMEM;
}

/* Gives the blob's size, or 0 if it does not fit. */
static size_t copy_blob(sqlite3_stmt *row, int column, void *to, size_t room) {
    const void *bytes = sqlite3_column_blob(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    if (!bytes || size > room)
        return 0;
    memcpy(to, bytes, size);
    return size;
}

static int read_camera(sqlite3_stmt *row, lp_match_graph *graph) {
    lp_graph_camera *camera = &graph->cameras[graph->camera_count++];
    int model = sqlite3_column_int(row, 1);
    *camera = (lp_graph_camera){sqlite3_column_int(row, 2),
                                .guessed = !sqlite3_column_int(row, 3) && model <= OPENCV,
                                .focal_lengths = model == PINHOLE || model == OPENCV ? 2 : 1};
    camera->parameter_count =
        (int)(copy_blob(row, 4, camera->parameters, sizeof camera->parameters) / sizeof(double));
    return sqlite3_column_int(row, 0) == graph->camera_count && camera->parameter_count ? SQLITE_OK
                                                                                        : SQLITE_CORRUPT;
}

static int read_image(sqlite3_stmt *row, lp_match_graph *graph) {
    int camera = sqlite3_column_int(row, 2) - 1;
    if (camera < 0 || camera >= graph->camera_count)
        return SQLITE_CORRUPT;
    lp_graph_image *image = &graph->images[graph->image_count++];
    *image = (lp_graph_image){av_strdup((const char *)sqlite3_column_text(row, 1)), &graph->cameras[camera],
                              graph->keypoint_count, sqlite3_column_int(row, 3)};
    size_t row_size = (size_t)sqlite3_column_int(row, 4) * sizeof(float);
    const uint8_t *data = sqlite3_column_blob(row, 5);
    if (!image->name || (!data && image->keypoint_count))
        return SQLITE_NOMEM;
    if (sqlite3_column_int(row, 0) != graph->image_count || row_size < sizeof *graph->keypoints ||
        (size_t)sqlite3_column_bytes(row, 5) != image->keypoint_count * row_size)
        return SQLITE_CORRUPT;
    for (int i = 0; i < image->keypoint_count; i++)
        memcpy(graph->keypoints[graph->keypoint_count++], data + i * row_size, sizeof *graph->keypoints);
    return SQLITE_OK;
}

static int read_pair(sqlite3_stmt *row, lp_match_graph *graph) {
    lp_graph_pair *pair = &graph->pairs[graph->pair_count++];
    int64_t id = sqlite3_column_int64(row, 0);
    const void *rows = sqlite3_column_blob(row, 3);
    size_t size = (size_t)sqlite3_column_bytes(row, 3);
    *pair = (lp_graph_pair){{(int)(id / LP_PAIR_ID_FACTOR) - 1, (int)(id % LP_PAIR_ID_FACTOR) - 1},
                            .kind = lp_kind_of_configuration(sqlite3_column_int(row, 1)),
                            .count = (int)(size / sizeof *pair->rows),
                            .rows = av_memdup(rows, size)};
    if (!pair->rows)
        return SQLITE_NOMEM;
    copy_blob(row, 2, pair->homography, sizeof pair->homography);
    copy_blob(row, 4, pair->fundamental, sizeof pair->fundamental);
    for (int side = 0; side < 2; side++) {
        if (pair->images[side] < 0 || pair->images[side] >= graph->image_count)
            return SQLITE_CORRUPT;
        for (int i = 0; i < pair->count; i++)
            if (pair->rows[i][side] >= (uint32_t)graph->images[pair->images[side]].keypoint_count)
                return SQLITE_CORRUPT;
    }
    return SQLITE_OK;
}

static int query(sqlite3 *connection, const char *sql, row_reader *read, lp_match_graph *graph) {
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
    while (result == SQLITE_OK && (result = sqlite3_step(statement)) == SQLITE_ROW)
        result = read(statement, graph);
    sqlite3_finalize(statement);
    return result == SQLITE_DONE ? SQLITE_OK : result;
}

static latchpipe_status conclude(sqlite3 *connection, int result, const char *path, latchpipe_error *error) {
    sqlite3_close(connection);
    if (result == SQLITE_NOMEM)
        return lp_out_of_memory(error);
    if (result != SQLITE_OK)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: %s", path, sqlite3_errstr(result));
    return LATCHPIPE_OK;
}

latchpipe_status lp_match_graph_read(const char *path, lp_match_graph *graph, latchpipe_error *error) {
    static const struct {
        const char *sql;
        row_reader *read;
    } queries[] = {
        {"SELECT count(*), sum(rows), (SELECT count(*) FROM two_view_geometries),"
         " (SELECT count(*) FROM cameras) FROM keypoints",
         read_sizes},
        {"SELECT camera_id, model, max(width, height), prior_focal_length, params FROM cameras ORDER BY "
         "camera_id",
         read_camera},
        {"SELECT image_id, name, camera_id, rows, cols, data FROM images"
         " JOIN keypoints USING (image_id) ORDER BY image_id",
         read_image},
        {"SELECT pair_id, config, H, data, F FROM two_view_geometries WHERE rows > 0", read_pair},
    };
    *graph = (lp_match_graph){0};
    sqlite3 *connection = NULL;
    int result = sqlite3_open_v2(path, &connection, SQLITE_OPEN_READONLY, NULL);
    if (result == SQLITE_OK) /* so that the counts hold for the rows */
        result = sqlite3_exec(connection, "BEGIN", NULL, NULL, NULL);
    for (size_t i = 0; result == SQLITE_OK && i < FF_ARRAY_ELEMS(queries); i++)
        result = query(connection, queries[i].sql, queries[i].read, graph);
    return conclude(connection, result, path, error);
}

static int reduce_pair(const lp_match_graph *graph, const lp_graph_pair *pair, const bool *kept,
                       sqlite3_stmt *update) {
    uint32_t(*rows)[2] = malloc(((size_t)pair->count + 1) * sizeof *rows);
    if (!rows)
        return SQLITE_NOMEM;
    int count = 0;
    for (int i = 0; i < pair->count; i++)
        if (kept[lp_matched_keypoint(graph, pair, i, 0)] && kept[lp_matched_keypoint(graph, pair, i, 1)])
            memcpy(rows[count++], pair->rows[i], sizeof *rows);
    sqlite3_bind_int(update, 1, count);
    sqlite3_bind_blob(update, 2, rows, count * (int)sizeof *rows, free);
    sqlite3_bind_int64(update, 3, (pair->images[0] + 1) * LP_PAIR_ID_FACTOR + pair->images[1] + 1);
    sqlite3_step(update);
    return sqlite3_reset(update);
}

static int update_cameras(const lp_match_graph *graph, sqlite3 *connection) {
    sqlite3_stmt *update = NULL;
    int result = sqlite3_prepare_v2(connection, "UPDATE cameras SET params = ? WHERE camera_id = ?", -1,
                                    &update, NULL);
    for (int i = 0; result == SQLITE_OK && i < graph->camera_count; i++) {
        const lp_graph_camera *camera = &graph->cameras[i];
        sqlite3_bind_blob(update, 1, camera->parameters, camera->parameter_count * (int)sizeof(double),
                          SQLITE_STATIC);
        sqlite3_bind_int(update, 2, i + 1);
        sqlite3_step(update);
        result = sqlite3_reset(update);
    }
    sqlite3_finalize(update);
    return result;
}

latchpipe_status lp_match_graph_reduce(const lp_match_graph *graph, const bool *kept, const char *copy,
                                       latchpipe_error *error) {
    sqlite3 *connection = NULL;
    sqlite3_stmt *update = NULL;
    int result = sqlite3_open_v2(copy, &connection, SQLITE_OPEN_READWRITE, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_exec(connection, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN", NULL,
                              NULL, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_prepare_v2(connection,
                                    "UPDATE two_view_geometries SET rows = ?, data = ? WHERE pair_id = ?", -1,
                                    &update, NULL);
    for (int64_t i = 0; result == SQLITE_OK && i < graph->pair_count; i++)
        result = reduce_pair(graph, &graph->pairs[i], kept, update);
    sqlite3_finalize(update);
    if (result == SQLITE_OK)
        result = update_cameras(graph, connection);
    if (result == SQLITE_OK)
        result = sqlite3_exec(connection,
                              "DELETE FROM matches; INSERT INTO matches"
                              " SELECT pair_id, rows, cols, data FROM two_view_geometries; COMMIT",
                              NULL, NULL, NULL);
    return conclude(connection, result, copy, error);
}

void lp_match_graph_free(lp_match_graph *graph) {
    for (int i = 0; i < graph->image_count; i++)
        av_free(graph->images[i].name);
    for (int64_t i = 0; i < graph->pair_count; i++)
        av_free(graph->pairs[i].rows);
    av_free(graph->cameras);
    av_free(graph->images);
    free(graph->keypoints);
    av_free(graph->pairs);
}
