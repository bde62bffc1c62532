#include "io/files/paths.h"

#include "common/errors.h"

#include <libavutil/avstring.h>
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
