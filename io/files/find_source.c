#include "io/files/find_source.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <libavutil/avstring.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char ATTRIBUTE[] = "user.latchpipe.source";

void lp_remember_source(int fd, const char *path, bool is_image) {
    char copy[PATH_MAX];
    char absolute[PATH_MAX];
    av_strlcpy(copy, path, sizeof copy);
    if (!lp_is_standard_stream(path) && realpath(is_image ? dirname(copy) : copy, absolute))
        (void)fsetxattr(fd, ATTRIBUTE, absolute, strlen(absolute), 0);
    else
        (void)fremovexattr(fd, ATTRIBUTE);
}

typedef struct search {
    const char *image;       /* its name; NULL for a video */
    const char *video_bytes; /* NULL if unknown */
    char *path;              /* the place last tried */
    int fault;               /* the errno, if the machine could not tell what is at some place */
} search;

static bool is_at(search *sought, const char *folder, const char *name) {
    char image[2 * PATH_MAX];
    struct stat found;
    if (snprintf(sought->path, PATH_MAX, "%s%s%s", folder, *folder && *name ? "/" : "", name) >= PATH_MAX)
        return false;
    if (sought->image)
        (void)snprintf(image, sizeof image, "%s/%s", sought->path, sought->image);
    if (stat(sought->image ? image : sought->path, &found) != 0) {
        if (!lp_is_bad_path(errno))
            sought->fault = errno;
        return false;
    }
    return sought->image ||
           (S_ISREG(found.st_mode) &&
            (!sought->video_bytes || found.st_size == strtoll(sought->video_bytes, NULL, 10)));
}

static bool is_where_noted(search *sought, const char *feature_path) {
    char noted[PATH_MAX] = "";
    ssize_t size = getxattr(feature_path, ATTRIBUTE, noted, sizeof noted - 1);
    if (size < 0 && (errno == EIO || errno == ENOMEM))
        sought->fault = errno;
    if (size <= 0)
        return false;
    /* Images of several folders are named from the folder that holds them all. */
    while (!is_at(sought, noted, "")) {
        char *slash = strrchr(noted, '/');
        if (!slash || !sought->image || !strchr(sought->image, '/'))
            return false;
        *slash = 0;
    }
    return true;
}

latchpipe_status lp_find_source(const latchpipe_file *file, const latchpipe_frame *frame, const char *named,
                                char path[PATH_MAX], latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    const char *source = latchpipe_header_property(&info->header, "source");
    source = source ? source : "";
    *path = 0;
    search sought = {frame->name, latchpipe_header_property(&info->header, "source_bytes"), path, 0};
    char copy[PATH_MAX];
    av_strlcpy(copy, named ? named : info->path, sizeof copy);
    const char *folder = dirname(copy);
    if (named && (is_at(&sought, named, "") ||
                  is_at(&sought, frame->name ? folder : named, frame->name ? "" : source)))
        return LATCHPIPE_OK;
    if (!named && (is_where_noted(&sought, info->path) || is_at(&sought, folder, source) ||
                   is_at(&sought, ".", source) || is_at(&sought, folder, "") || is_at(&sought, ".", "")))
        return LATCHPIPE_OK;
    if (sought.fault)
        return lp_cannot_read(named ? named : source, sought.fault, error);
    if (named)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is not the %s that %s was made from", named,
                              frame->name ? "folder of images" : "video", info->path);
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                          "%s: cannot find its source '%s'; name the %s with --source", info->path,
                          frame->name ? frame->name : source, frame->name ? "folder of images" : "video");
}
