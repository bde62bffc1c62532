#include "io/export/image_names.h"

#include "io/image/rgb.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>

static const char READ_BY_OTHERS[] = "jpg,jpeg,jpe,jfif,png,tif,tiff,pgm,ppm,bmp"; /* COLMAP and OpenCV */
enum { LEAST_DIGITS = 6 };

static bool is_folder_taken(const lp_image_names *names, const lp_named_file *own) {
    for (const lp_named_file *earlier = names->files; earlier < own; earlier++)
        if (av_strcasecmp(earlier->folder, own->folder) == 0) /* as some file systems compare */
            return true;
    return false;
}

/* The feature file's name without its extension, and with a number if that is taken. */
static void name_folder(const lp_image_names *names, lp_named_file *own) {
    enum { LONGEST = NAME_MAX - 12 };
    const char *stem = av_basename(latchpipe_file_get_info(own->file)->path);
    stem += strspn(stem, ".");
    stem = *stem ? stem : "input";
    const char *dot = strrchr(stem, '.');
    int length = (int)FFMIN(dot ? (size_t)(dot - stem) : strlen(stem), LONGEST);
    (void)snprintf(own->folder, sizeof own->folder, "%.*s/", length, stem);
    for (int number = 2; is_folder_taken(names, own); number++)
        (void)snprintf(own->folder + length, sizeof own->folder - length, "-%d/", number);
}

static latchpipe_status read_records(lp_named_file *own, bool (*should_stop)(void *user), void *user,
                                     latchpipe_error *error) {
    for (int64_t i = 0; i < latchpipe_file_get_info(own->file)->totals.frames; i++) {
        if (should_stop && should_stop(user))
            return lp_stopped(error);
        latchpipe_frame *frame = &own->frames[own->count];
        latchpipe_status status = latchpipe_file_read(own->file, i, frame, error);
        if (status)
            return status;
        own->digits = FFMAX(LEAST_DIGITS, snprintf(NULL, 0, "%" PRId64, frame->index));
        if (frame->name)
            own->stills[own->still_count++] = frame->name;
        own->count += frame->width > 0;
    }
    qsort((void *)own->stills, own->still_count, sizeof *own->stills, lp_compare_paths);
    return LATCHPIPE_OK;
}

latchpipe_status lp_image_names_open_all(lp_image_names *names, const latchpipe_file *const *files,
                                         int file_count, bool (*should_stop)(void *user), void *user,
                                         latchpipe_error *error) {
    size_t room = 1;
    for (int i = 0; i < file_count; i++)
        room += (size_t)latchpipe_file_get_info(files[i])->totals.frames;
    *names = (lp_image_names){.frames = calloc(room, sizeof *names->frames),
                              .stills = (const char **)calloc(room, sizeof *names->stills),
                              .files = calloc((size_t)file_count + 1, sizeof *names->files)};
    latchpipe_status status =
        names->frames && names->stills && names->files ? LATCHPIPE_OK : lp_out_of_memory(error);
    for (int i = 0; !status && i < file_count; i++) {
        lp_named_file *own = &names->files[names->file_count++];
        *own = (lp_named_file){files[i], names->frames + names->count,
                               .stills = names->stills + names->still_count};
        if (file_count > 1)
            name_folder(names, own);
        status = read_records(own, should_stop, user, error);
        names->count += own->count;
        names->still_count += own->still_count;
    }
    return status;
}

latchpipe_status lp_image_names_open(lp_image_names *names, const latchpipe_file *file,
                                     bool (*should_stop)(void *user), void *user, latchpipe_error *error) {
    return lp_image_names_open_all(names, &file, 1, should_stop, user, error);
}

void lp_image_names_close(lp_image_names *names) {
    free(names->frames);
    free((void *)names->stills);
    free(names->files);
}

bool lp_is_usable_unchanged(const latchpipe_frame *frame, const lp_picture *decoded) {
    return frame->name && decoded->orientation <= 1 && !decoded->damaged &&
           av_match_ext(frame->name, READ_BY_OTHERS) &&
           av_pix_fmt_desc_get(decoded->frame->format)->comp[0].depth == 8;
}

static bool is_taken(const lp_named_file *own, const char *name) {
    return bsearch((const void *)&name, (const void *)own->stills, own->still_count, sizeof *own->stills,
                   lp_compare_paths);
}

latchpipe_status lp_name_image(const lp_image_names *names, const latchpipe_frame *frame, bool unchanged,
                               char name[PATH_MAX], latchpipe_error *error) {
    const lp_named_file *own = names->files;
    while (frame >= own->frames + own->count)
        own++;
    if (!frame->name) {
        (void)snprintf(name, PATH_MAX, "%s%0*" PRId64 ".jpg", own->folder, own->digits, frame->index);
        return LATCHPIPE_OK;
    }
    if (!lp_stays_inside(frame->name))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the image name '%s' leads out of its folder",
                              frame->name);
    size_t length = (size_t)snprintf(name, PATH_MAX, "%s%s", own->folder, frame->name);
    lp_rgb_format format = LP_RGB_PNG;
    /* A name that ends in ".png" is never extended, so no two stills end up with the same name. */
    if (!unchanged && !lp_rgb_format_of(name, &format))
        while (length < PATH_MAX && is_taken(own, name + strlen(own->folder)))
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
