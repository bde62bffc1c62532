#include "io/export/image_names.h"

#include "io/image/rgb.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>

static const char READ_BY_OTHERS[] = "jpg,jpeg,jpe,jfif,png,tif,tiff,pgm,ppm,bmp"; /* COLMAP and OpenCV */
enum { LEAST_DIGITS = 6 };

latchpipe_status lp_image_names_open(lp_image_names *names, const latchpipe_file *file,
                                     bool (*should_stop)(void *user), void *user, latchpipe_error *error) {
    int64_t records = latchpipe_file_get_info(file)->totals.frames;
    *names = (lp_image_names){.frames = calloc((size_t)records + 1, sizeof *names->frames),
                              .stills = (const char **)calloc((size_t)records + 1, sizeof *names->stills)};
    if (!names->frames || !names->stills)
        return lp_out_of_memory(error);
    for (int64_t i = 0; i < records; i++) {
        if (should_stop && should_stop(user))
            return lp_stopped(error);
        latchpipe_frame *frame = &names->frames[names->count];
        latchpipe_status status = latchpipe_file_read(file, i, frame, error);
        if (status)
            return status;
        names->digits = FFMAX(LEAST_DIGITS, snprintf(NULL, 0, "%" PRId64, frame->index));
        if (frame->name)
            names->stills[names->still_count++] = frame->name;
        names->count += frame->width > 0;
    }
    qsort((void *)names->stills, names->still_count, sizeof *names->stills, lp_compare_paths);
    return LATCHPIPE_OK;
}

void lp_image_names_close(lp_image_names *names) {
    free(names->frames);
    free((void *)names->stills);
}

bool lp_is_usable_unchanged(const latchpipe_frame *frame, const lp_picture *decoded) {
    return frame->name && decoded->orientation <= 1 && !decoded->damaged &&
           av_match_ext(frame->name, READ_BY_OTHERS) &&
           av_pix_fmt_desc_get(decoded->frame->format)->comp[0].depth == 8;
}

static bool is_taken(const lp_image_names *names, const char *name) {
    return bsearch((const void *)&name, (const void *)names->stills, names->still_count,
                   sizeof *names->stills, lp_compare_paths);
}

latchpipe_status lp_name_image(const lp_image_names *names, const latchpipe_frame *frame, bool unchanged,
                               char name[PATH_MAX], latchpipe_error *error) {
    if (!frame->name) {
        (void)snprintf(name, PATH_MAX, "%0*" PRId64 ".jpg", names->digits, frame->index);
        return LATCHPIPE_OK;
    }
    if (!lp_stays_inside(frame->name))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the image name '%s' leads out of its folder",
                              frame->name);
    size_t length = av_strlcpy(name, frame->name, PATH_MAX);
    lp_rgb_format format = LP_RGB_PNG;
    /* A name that ends in ".png" is never extended, so no two stills end up with the same name. */
    if (!unchanged && !lp_rgb_format_of(name, &format))
        while (length < PATH_MAX && is_taken(names, name))
            length = av_strlcat(name, ".png", PATH_MAX);
    return length < PATH_MAX ? LATCHPIPE_OK : lp_cannot_write(frame->name, ENAMETOOLONG, error);
}

latchpipe_status lp_encode_image(const lp_picture *decoded, const char *name, const char *path,
                                 latchpipe_error *error) {
    lp_rgb picture = {0};
    lp_rgb_format format = LP_RGB_PNG;
    lp_rgb_format_of(name, &format);
    latchpipe_status status = lp_rgb_of(decoded, &picture, error);
    if (!status)
        status = lp_rgb_save(&picture, format, &(latchpipe_destination){.path = path}, error);
    free(picture.pixels);
    return status;
}
