#include "pipeline/export/source_check.h"

#include "io/files/fingerprint.h"

#include <string.h>

latchpipe_status lp_not_the_source(const latchpipe_file *file, const char *path, latchpipe_error *error) {
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_INPUT,
        "%s: is not what %s was made from; name the original with --source, or extract again", path,
        latchpipe_file_get_info(file)->path);
}

latchpipe_status lp_check_source_video(const latchpipe_file *file, const char *path, latchpipe_error *error) {
    const char *recorded = latchpipe_header_property(&latchpipe_file_get_info(file)->header, "fingerprint");
    if (!recorded)
        return LATCHPIPE_OK;
    lp_video_fingerprint found;
    latchpipe_status status = lp_fingerprint_video(path, &found, &(struct stat){0}, error);
    return status || strcmp(found.text, recorded) == 0 ? status : lp_not_the_source(file, path, error);
}

latchpipe_status lp_check_source_image(const latchpipe_file *file, const latchpipe_frame *frame,
                                       const char *path, latchpipe_error *error) {
    if (!frame->fingerprint)
        return LATCHPIPE_OK;
    uint64_t found = 0;
    latchpipe_status status = lp_fingerprint_image(path, &found, error);
    return status || found == frame->fingerprint ? status : lp_not_the_source(file, path, error);
}
