/* Paths, lists of them, and the folders that an output needs. */
#ifndef LATCHPIPE_IO_FILES_PATHS_H
#define LATCHPIPE_IO_FILES_PATHS_H

#include <latchpipe/common.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define LP_PARTIAL_SUFFIX ".partial"

static inline bool lp_is_standard_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

static inline bool lp_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* For qsort and bsearch on arrays of paths. */
static inline int lp_compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* In nanoseconds. */
static inline int64_t lp_modification_time(const struct stat *facts) {
    return (int64_t)((uint64_t)facts->st_mtim.tv_sec * 1000000000 + (uint64_t)facts->st_mtim.tv_nsec);
}

/* The failure for a file that another program wrote to. Its system error, ESTALE, tells it from damage. */
latchpipe_status lp_changed_while_read(const char *path, latchpipe_error *error);

/* Whether an errno says that a path leads to no file that the user may read. Any other is a fault of the
 * machine, which tells nothing about the file. */
bool lp_is_bad_path(int code);

/* Gives `path` with its links followed, if it exists, and then `suffix`. On failure errno is set. */
bool lp_follow_links(const char *path, const char *suffix, char result[PATH_MAX]);

/* Makes each missing folder on the way to the file. Other processes may be making them too. */
latchpipe_status lp_make_folders_for(const char *path, latchpipe_error *error);

/* Names are read from files, so they must not be able to lead out of a folder. */
bool lp_stays_inside(const char *name);

/* Sets `path` to FOLDER/NAME. Fails if that is too long. */
latchpipe_status lp_path_in(const char *folder, const char *name, char path[PATH_MAX],
                            latchpipe_error *error);

/* A growing list of paths. Start it at zero. */
typedef struct lp_paths {
    char **items;
    int count;
} lp_paths;

/* Takes over `path`, which is from av_malloc, or NULL if that failed. */
latchpipe_status lp_paths_add(lp_paths *paths, char *path, latchpipe_error *error);
void lp_paths_free(lp_paths *paths);

#endif
