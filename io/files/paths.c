#include "io/files/paths.h"

#include "common/errors.h"

#include <libavutil/avstring.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

bool lp_is_folder(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

latchpipe_status lp_make_folders_for(const char *path, latchpipe_error *error) {
    char folder[PATH_MAX];
    av_strlcpy(folder, path, sizeof folder);
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (!lp_is_folder(folder) && mkdir(folder, ACCESSPERMS) != 0 &&
            !(errno == EEXIST && lp_is_folder(folder)))
            return lp_cannot_write(folder, errno == EEXIST ? ENOTDIR : errno, error);
    }
    return LATCHPIPE_OK;
}
