#include "io/export/colmap_priors.h"

#include <sqlite3.h>
#include <stddef.h>

static const char TABLE[] =
    "CREATE TABLE pose_priors (image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images(image_id)"
    " ON DELETE CASCADE, position BLOB, coordinate_system INTEGER NOT NULL, position_covariance BLOB)";

/* Coordinate system 0 is WGS 84. */
static const char *const STATEMENTS[] = {
    "UPDATE images SET prior_tx = ?2, prior_ty = ?3, prior_tz = ?4 WHERE image_id = ?1",
    "INSERT INTO pose_priors VALUES (?1, ?5, 0, ?6)",
};

static int run_for_each(sqlite3 *connection, const char *sql, const lp_position *positions, int64_t count) {
    static const double unknown_covariance[9] = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
    for (int64_t i = 0; result == SQLITE_OK && i < count; i++) {
        if (!lp_position_is_known(positions[i]))
            continue;
        const double numbers[3] = {positions[i].latitude, positions[i].longitude, positions[i].altitude};
        sqlite3_bind_int64(statement, 1, i + 1);
        for (int k = 0; k < 3; k++)
            sqlite3_bind_double(statement, 2 + k, numbers[k]);
        if (sqlite3_bind_parameter_count(statement) == 6) {
            sqlite3_bind_blob(statement, 5, numbers, sizeof numbers, SQLITE_STATIC);
            sqlite3_bind_blob(statement, 6, unknown_covariance, sizeof unknown_covariance, SQLITE_STATIC);
        }
        sqlite3_step(statement);
        result = sqlite3_reset(statement); /* which repeats the step's failure */
    }
    sqlite3_finalize(statement);
    return result;
}

int lp_colmap_insert_priors(sqlite3 *connection, const lp_position *positions, int64_t count) {
    bool any = false;
    for (int64_t i = 0; i < count; i++)
        any |= lp_position_is_known(positions[i]);
    if (!any)
        return SQLITE_OK;
    int result = sqlite3_exec(connection, TABLE, NULL, NULL, NULL);
    for (size_t i = 0; result == SQLITE_OK && i < sizeof STATEMENTS / sizeof *STATEMENTS; i++)
        result = run_for_each(connection, STATEMENTS[i], positions, count);
    return result;
}
