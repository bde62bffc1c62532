#include "io/export/colmap_database.h"

#include "io/export/colmap_geometry.h"
#include "io/export/colmap_priors.h"
#include "io/files/read_file.h"

#include <libavutil/avstring.h>
#include <libavutil/mem.h>
#include <math.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

enum { CAMERAS, IMAGES, KEYPOINTS, MATCHES, GEOMETRIES };
enum { MAX_INTEGERS = 5, GEOMETRY_INTEGERS = 4, KEYPOINT_COLUMNS = 4, MATCH_COLUMNS = 2 };
static const float PIXEL_CENTRE = 0.5F; /* COLMAP measures from the top-left pixel's corner */

/* SQLite keeps the application id, which spells this signature, at byte 68. COLMAP leaves it alone. */
static const char SIGNATURE[] = "LTCH";
static const lp_file_kind database_kind = {
    .noun = "COLMAP export", .signature = SIGNATURE, .signature_offset = 68};

#define MATRIX "rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB"
#define OF_IMAGE "image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images(image_id) ON DELETE CASCADE"

/* An export has no descriptors, so the images that have some are those that COLMAP has added. */
#define ADDED_IMAGES "SELECT image_id FROM descriptors WHERE rows > 0"

/* The file is not yet under its name, so it needs no journal. */
static const char SCHEMA[] =
    "PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
    "PRAGMA application_id = 0x4c544348; PRAGMA user_version = 3800; BEGIN;"
    "CREATE TABLE cameras (camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, model INTEGER NOT NULL,"
    " width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB, prior_focal_length INTEGER NOT NULL);"
    "CREATE TABLE images (image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, name TEXT NOT NULL UNIQUE,"
    " camera_id INTEGER NOT NULL REFERENCES cameras(camera_id), prior_qw REAL, prior_qx REAL, prior_qy REAL,"
    " prior_qz REAL, prior_tx REAL, prior_ty REAL, prior_tz REAL);"
    "CREATE TABLE keypoints (" OF_IMAGE ", " MATRIX ");"
    "CREATE TABLE descriptors (" OF_IMAGE ", " MATRIX ");"
    "CREATE TABLE matches (pair_id INTEGER PRIMARY KEY NOT NULL, " MATRIX ");"
    "CREATE TABLE two_view_geometries (pair_id INTEGER PRIMARY KEY NOT NULL, " MATRIX ","
    " config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB);";

static const char *const INSERTS[LP_COLMAP_TABLES] = {
    [CAMERAS] = "INSERT INTO cameras VALUES (?1, ?2, ?3, ?4, ?6, ?5)",
    [IMAGES] = "INSERT INTO images (image_id, camera_id, name) VALUES (?, ?, CAST(? AS TEXT))",
    [KEYPOINTS] = "INSERT INTO keypoints VALUES (?, ?, ?, ?)",
    [MATCHES] = "INSERT INTO matches VALUES (?, ?, ?, ?)",
    [GEOMETRIES] = "INSERT INTO two_view_geometries VALUES (?1, ?2, ?3, ?10, ?4, ?5, ?6, ?7, ?8, ?9)",
};

static latchpipe_status explain(sqlite3 *connection, int result, const char *path, const char *action,
                                latchpipe_error *error) {
    if (result == SQLITE_OK || result == SQLITE_DONE)
        return LATCHPIPE_OK;
    if (result == SQLITE_NOMEM)
        return lp_out_of_memory(error);
    int code = 0;
    if (result == SQLITE_CORRUPT) /* which SQLite also says if the disk cannot read the file */
        sqlite3_file_control(connection, NULL, SQLITE_FCNTL_LAST_ERRNO, &code);
    return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: cannot %s: %s", path, action,
                          code ? strerror(code) : sqlite3_errstr(result));
}

static latchpipe_status check(const lp_colmap_database *database, int result, latchpipe_error *error) {
    return explain(database->connection, result, database->file.name, "write", error);
}

/* Every row is some integers, then some bytes. The caller has bound any columns between them. */
static latchpipe_status insert(const lp_colmap_database *database, int table, const int64_t *integers,
                               const void *bytes, size_t size, latchpipe_error *error) {
    sqlite3_stmt *statement = database->inserts[table];
    int columns = sqlite3_bind_parameter_count(statement);
    for (int i = 1; i < columns && i <= (table == GEOMETRIES ? GEOMETRY_INTEGERS : MAX_INTEGERS); i++)
        sqlite3_bind_int64(statement, i, integers[i - 1]);
    int result = sqlite3_bind_blob64(statement, columns, bytes, size, SQLITE_STATIC);
    latchpipe_status status = check(database, result == SQLITE_OK ? sqlite3_step(statement) : result, error);
    sqlite3_reset(statement);
    return status;
}

static void convert_keypoint(const latchpipe_keypoint *keypoint, float row[KEYPOINT_COLUMNS]) {
    row[0] = keypoint->x + PIXEL_CENTRE;
    row[1] = keypoint->y + PIXEL_CENTRE;
    row[2] = keypoint->size / 2;
    row[3] = keypoint->angle * (float)(M_PI / 180);
}

typedef latchpipe_status row_visitor(void *user, sqlite3_stmt *row, latchpipe_error *error);

/* Visits the rows of a query on an earlier export. A missing or foreign file has none. */
static latchpipe_status query_earlier(const char *path, const char *sql, row_visitor *visit, void *user,
                                      latchpipe_error *error) {
    char found[sizeof SIGNATURE] = "";
    if (lp_read_part(path, database_kind.signature_offset, found, strlen(SIGNATURE)) < 0 && errno != ENOENT)
        return lp_cannot_read(path, errno, error);
    if (strcmp(found, SIGNATURE) != 0)
        return LATCHPIPE_OK;
    latchpipe_status status = LATCHPIPE_OK;
    sqlite3 *connection = NULL;
    sqlite3_stmt *query = NULL;
    /* Read-only, SQLite could not take in the log of an interrupted COLMAP. */
    int result = sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_prepare_v2(connection, sql, -1, &query, NULL);
    if (result == SQLITE_OK)
        while (!status && (result = sqlite3_step(query)) == SQLITE_ROW)
            status = visit(user, query, error);
    if (!status)
        status = explain(connection, result, path, "read the earlier export", error);
    sqlite3_finalize(query);
    sqlite3_close(connection);
    return status;
}

typedef struct name_visitor {
    latchpipe_status (*visit)(void *user, const char *name, latchpipe_error *error);
    void *user;
} name_visitor;

static latchpipe_status visit_name(void *user, sqlite3_stmt *row, latchpipe_error *error) {
    const name_visitor *visitor = user;
    const char *name = (const char *)sqlite3_column_text(row, 0);
    return name ? visitor->visit(visitor->user, name, error) : lp_out_of_memory(error);
}

latchpipe_status lp_colmap_database_list_images(const char *path,
                                                latchpipe_status (*visit)(void *user, const char *name,
                                                                          latchpipe_error *error),
                                                void *user, latchpipe_error *error) {
    return query_earlier(path, "SELECT name FROM images WHERE image_id NOT IN (" ADDED_IMAGES ")", visit_name,
                         &(name_visitor){visit, user}, error);
}

typedef struct comparison {
    const lp_image_names *names;
    int64_t rows, equal_rows;
} comparison;

static bool has_keypoints(const uint8_t *rows, size_t size, const latchpipe_frame *frame) {
    float row[KEYPOINT_COLUMNS];
    bool same = size == frame->count * sizeof row && (rows || !frame->count);
    for (int i = 0; same && i < frame->count; i++) {
        convert_keypoint(&frame->keypoints[i], row);
        same = memcmp(rows + i * sizeof row, (const uint8_t *)row, sizeof row) == 0;
    }
    return same;
}

static latchpipe_status compare_image(void *user, sqlite3_stmt *row, latchpipe_error *error) {
    comparison *self = user;
    int64_t place = self->rows++;
    if (place >= self->names->count || sqlite3_column_int64(row, 0) != place + 1)
        return LATCHPIPE_OK;
    const char *found = (const char *)sqlite3_column_text(row, 1);
    const uint8_t *keypoints = sqlite3_column_blob(row, 2);
    if (!found || (!keypoints && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM))
        return lp_out_of_memory(error);
    size_t size = (size_t)sqlite3_column_bytes(row, 2);
    const latchpipe_frame *frame = &self->names->frames[place];
    char name[PATH_MAX]; /* without the ".png" that a converted still gets */
    latchpipe_status status = lp_name_image(self->names, frame, true, name, error);
    self->equal_rows += !status && av_strstart(found, name, NULL) && has_keypoints(keypoints, size, frame);
    return status;
}

latchpipe_status lp_colmap_database_has_images(const char *path, const lp_image_names *names, bool *same,
                                               latchpipe_error *error) {
    comparison result = {.names = names};
    latchpipe_status status =
        query_earlier(path,
                      "SELECT image_id, name, data FROM images JOIN keypoints USING (image_id)"
                      " WHERE image_id NOT IN (" ADDED_IMAGES ") ORDER BY image_id",
                      compare_image, &result, error);
    *same = result.rows == names->count && result.equal_rows == names->count;
    return status;
}

/* Exporting would not restore the images that COLMAP has added. */
static latchpipe_status refuse_added_image(void *path, sqlite3_stmt *row, latchpipe_error *error) {
    (void)row;
    return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                          "%s: holds features that COLMAP has added; --force replaces it",
                          (const char *)path);
}

latchpipe_status lp_colmap_database_open(lp_colmap_database *database,
                                         const latchpipe_destination *destination, const char *const *inputs,
                                         int input_count, latchpipe_error *error) {
    *database = (lp_colmap_database){0};
    if (lp_atomic_output_is_direct(destination->path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: is not a regular file", destination->path);
    latchpipe_status status =
        lp_atomic_output_create(&database->file, destination, &database_kind, inputs, input_count, error);
    if (!status && !destination->force)
        status = query_earlier(destination->path, ADDED_IMAGES, refuse_added_image, (void *)destination->path,
                               error);
    if (status)
        return status;
    /* The partial file is locked already, and on NFS a second lock would wait for the first. */
    int result =
        sqlite3_open_v2(database->file.partial, &database->connection, SQLITE_OPEN_READWRITE, "unix-none");
    if (result == SQLITE_OK)
        result = sqlite3_exec(database->connection, SCHEMA, NULL, NULL, NULL);
    for (int i = 0; result == SQLITE_OK && i < LP_COLMAP_TABLES; i++)
        result = sqlite3_prepare_v2(database->connection, INSERTS[i], -1, &database->inserts[i], NULL);
    return check(database, result, error);
}

latchpipe_status lp_colmap_add_camera(lp_colmap_database *database, int64_t id,
                                      const lp_colmap_camera *camera, latchpipe_error *error) {
    const int64_t integers[MAX_INTEGERS] = {id, camera->model, camera->width, camera->height,
                                            camera->focal_length_known};
    return insert(database, CAMERAS, integers, camera->parameters,
                  camera->parameter_count * sizeof *camera->parameters, error);
}

static void *reserve(lp_colmap_database *database, size_t size) {
    av_fast_malloc(&database->blob, &database->blob_capacity, size + 1);
    return database->blob;
}

latchpipe_status lp_colmap_add_image(lp_colmap_database *database, int64_t id, const char *name,
                                     int64_t camera_id, const latchpipe_frame *frame,
                                     latchpipe_error *error) {
    float(*rows)[KEYPOINT_COLUMNS] = reserve(database, frame->count * sizeof *rows);
    if (!rows)
        return lp_out_of_memory(error);
    for (int i = 0; i < frame->count; i++)
        convert_keypoint(&frame->keypoints[i], rows[i]);
    latchpipe_status status =
        insert(database, IMAGES, (int64_t[MAX_INTEGERS]){id, camera_id}, name, strlen(name), error);
    return status ? status
                  : insert(database, KEYPOINTS, (int64_t[MAX_INTEGERS]){id, frame->count, KEYPOINT_COLUMNS},
                           rows, frame->count * sizeof *rows, error);
}

latchpipe_status lp_colmap_add_priors(lp_colmap_database *database, const lp_position *positions,
                                      int64_t count, latchpipe_error *error) {
    return check(database, lp_colmap_insert_priors(database->connection, positions, count), error);
}

static void bind_geometry(sqlite3_stmt *statement, const lp_colmap_geometry *geometry) {
    const struct {
        const double *values;
        int count;
    } arrays[] = {{geometry->fundamental, 9},
                  {geometry->has_pose ? geometry->essential : NULL, 9},
                  {geometry->homography, 9},
                  {geometry->has_pose ? geometry->quaternion : NULL, 4},
                  {geometry->has_pose ? geometry->translation : NULL, 3}};
    for (int i = 0; i < (int)FF_ARRAY_ELEMS(arrays); i++)
        sqlite3_bind_blob(statement, GEOMETRY_INTEGERS + 1 + i, arrays[i].values,
                          arrays[i].count * (int)sizeof(double), SQLITE_STATIC);
}

latchpipe_status lp_colmap_add_matches(lp_colmap_database *database, int64_t first_id, int64_t second_id,
                                       const latchpipe_pair *pair, latchpipe_error *error) {
    uint32_t(*rows)[MATCH_COLUMNS] = reserve(database, pair->count * sizeof *rows);
    if (!rows)
        return lp_out_of_memory(error);
    for (int i = 0; i < pair->count; i++) {
        rows[i][0] = pair->matches[i].first;
        rows[i][1] = pair->matches[i].second;
    }
    int64_t integers[MAX_INTEGERS] = {LP_PAIR_ID_FACTOR * first_id + second_id, pair->count, MATCH_COLUMNS};
    latchpipe_status status = insert(database, MATCHES, integers, rows, pair->count * sizeof *rows, error);
    if (status || !pair->geometry)
        return status;
    lp_colmap_geometry geometry = lp_colmap_geometry_of(pair->geometry);
    integers[GEOMETRY_INTEGERS - 1] = geometry.configuration;
    bind_geometry(database->inserts[GEOMETRIES], &geometry);
    return insert(database, GEOMETRIES, integers, rows, pair->count * sizeof *rows, error);
}

latchpipe_status lp_colmap_database_finish(lp_colmap_database *database, latchpipe_error *error) {
    latchpipe_status status =
        check(database, sqlite3_exec(database->connection, "COMMIT", NULL, NULL, NULL), error);
    if (!status &&
        fdatasync(database->file.fd) != 0) /* a full disk must show while the earlier export stands */
        return lp_cannot_write(database->file.name, errno, error);
    return status;
}

latchpipe_status lp_colmap_database_commit(lp_colmap_database *database, latchpipe_error *error) {
    /* The log or journal of an interrupted COLMAP would be played into the new database. */
    static const char *const suffixes[] = {"-wal", "-journal"};
    for (size_t i = 0; i < FF_ARRAY_ELEMS(suffixes); i++) {
        char log[PATH_MAX + sizeof "-journal"];
        (void)snprintf(log, sizeof log, "%s%s", database->file.target, suffixes[i]);
        if (unlink(log) != 0 && errno != ENOENT)
            return lp_cannot_write(log, errno, error);
    }
    return lp_atomic_output_commit(&database->file, error);
}

void lp_colmap_database_close(lp_colmap_database *database) {
    for (int i = 0; i < LP_COLMAP_TABLES; i++)
        sqlite3_finalize(database->inserts[i]);
    sqlite3_close(database->connection);
    lp_atomic_output_close(&database->file, false);
    av_free(database->blob);
}
