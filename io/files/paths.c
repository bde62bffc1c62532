#include "io/files/paths.h"

#include "common/errors.h"

#include <libavutil/avstring.h>
#include <libavutil/mem.h>
#include <stdlib.h>

latchpipe_status lp_changed_while_read(const char *path, latchpipe_error *error) {
    latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: was changed while it was being read", path);
    if (error)
        error->system_error = ESTALE;
    return LATCHPIPE_ERROR_INPUT;
}

bool lp_is_bad_path(int code) {
    return code == ENOENT || code == ENOTDIR || code == EISDIR || code == EACCES || code == EPERM ||
           code == ELOOP || code == ENAMETOOLONG;
}

static bool is_folder(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool lp_follow_links(const char *path, const char *suffix, char result[PATH_MAX]) {
    if (!realpath(path, result)) {
        if (!lp_is_bad_path(errno))
            return false;
        av_strlcpy(result, path, PATH_MAX);
    }
    errno = ENAMETOOLONG;
    return av_strlcat(result, suffix, PATH_MAX) < PATH_MAX - 1;
}

latchpipe_status lp_make_folders_for(const char *path, latchpipe_error *error) {
    char folder[PATH_MAX];
    av_strlcpy(folder, path, sizeof folder);
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (!is_folder(folder) && mkdir(folder, ACCESSPERMS) != 0 && !(errno == EEXIST && is_folder(folder)))
            return lp_cannot_write(folder, errno == EEXIST ? ENOTDIR : errno, error);
    }
    return LATCHPIPE_OK;
}

bool lp_stays_inside(const char *name) {
    return *name && *name != '/' && !av_strstart(name, "../", NULL) && !strstr(name, "/../");
}

latchpipe_status lp_path_in(const char *folder, const char *name, char path[PATH_MAX],
                            latchpipe_error *error) {
    const char *prefix = av_strstart(folder, "file:", NULL) ? "./" : ""; /* or SQLite would see a URI */
    const char *slash = !*folder || folder[strlen(folder) - 1] == '/' ? "" : "/";
    if (snprintf(path, PATH_MAX, "%s%s%s%s", prefix, folder, slash, name) >= PATH_MAX)
        return lp_cannot_write(folder, ENAMETOOLONG, error);
    return LATCHPIPE_OK;
}

latchpipe_status lp_paths_add(lp_paths *paths, char *path, latchpipe_error *error) {
    /* On failure, av_dynarray_add_nofree zeroes the count that it is given. */
    if (path && av_dynarray_add_nofree((void *)&paths->items, &(int){paths->count}, path) >= 0) {
        paths->count++;
        return LATCHPIPE_OK;
    }
    av_free(path);
    return lp_out_of_memory(error);
}

void lp_paths_free(lp_paths *paths) {
    for (int i = 0; i < paths->count; i++)
        av_free(paths->items[i]);
    av_free((void *)paths->items);
}
