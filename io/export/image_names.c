#include "io/export/image_names.h"

#include "io/files/atomic_output.h"
#include "io/files/read_file.h"
#include "io/image/write.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>

static const char READ_BY_OTHERS[] = "jpg,jpeg,jpe,jfif,png,tif,tiff,pgm,ppm,bmp"; /* COLMAP and OpenCV */
enum { LEAST_DIGITS = 6, MAX_IMAGE_BYTES = 1 << 30 };

static latchpipe_status take_options(lp_image_names *names, const latchpipe_image_options *given,
                                     latchpipe_error *error) {
    if (given)
        names->options = *given;
    const latchpipe_image_options *options = &names->options;
    LP_REQUIRE_STRUCT(options);
    if ((unsigned)options->format > LATCHPIPE_FORMAT_PNG ||
        (unsigned)options->cameras > LATCHPIPE_CAMERAS_IMAGE)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "there is no such image format, or way to share cameras");
    if ((unsigned)options->device > LATCHPIPE_DEVICE_CUDA || options->device_index < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no such device");
    if (options->max_size < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the size of the images is negative");
    return LATCHPIPE_OK;
}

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
                                         int file_count, const latchpipe_image_options *options,
                                         bool (*should_stop)(void *user), void *user,
                                         latchpipe_error *error) {
    size_t room = 1;
    for (int i = 0; i < file_count; i++)
        room += (size_t)latchpipe_file_get_info(files[i])->totals.frames;
    *names = (lp_image_names){.frames = calloc(room, sizeof *names->frames),
                              .stills = (const char **)calloc(room, sizeof *names->stills),
                              .files = calloc((size_t)file_count + 1, sizeof *names->files)};
    latchpipe_status status = names->frames && names->stills && names->files
                                  ? take_options(names, options, error)
                                  : lp_out_of_memory(error);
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
                                     const latchpipe_image_options *options, bool (*should_stop)(void *user),
                                     void *user, latchpipe_error *error) {
    return lp_image_names_open_all(names, &file, 1, options, should_stop, user, error);
}

void lp_image_names_close(lp_image_names *names) {
    free(names->frames);
    free((void *)names->stills);
    free(names->files);
    free(names->scaled);
}

latchpipe_status lp_image_names_scale_keypoints(lp_image_names *names, latchpipe_error *error) {
    if (!names->options.max_size)
        return LATCHPIPE_OK;
    size_t total = 0;
    for (int64_t i = 0; i < names->count; i++)
        total += (size_t)names->frames[i].count;
    latchpipe_keypoint *next = names->scaled = calloc(total + 1, sizeof *next);
    if (!next)
        return lp_out_of_memory(error);
    for (latchpipe_frame *frame = names->frames; frame < names->frames + names->count; frame++) {
        lp_scaling scaling = lp_scaling_of(frame, names->options.max_size);
        for (int i = 0; i < frame->count; i++)
            next[i] = lp_scale_keypoint(frame->keypoints[i], scaling);
        frame->keypoints = next;
        next += frame->count;
    }
    return LATCHPIPE_OK;
}

/* Whether a picture that is encoded again may keep this name. */
static bool suits_format(const lp_image_names *names, const char *name) {
    lp_rgb_format format = LP_RGB_PNG;
    return lp_rgb_format_of(name, &format) &&
           names->options.format != (format == LP_RGB_PNG ? LATCHPIPE_FORMAT_JPEG : LATCHPIPE_FORMAT_PNG);
}

bool lp_is_usable_unchanged(const lp_image_names *names, const latchpipe_frame *frame,
                            const lp_picture *decoded) {
    if (!frame->name || lp_scaling_of(frame, names->options.max_size).factor != 1)
        return false;
    bool format_suits =
        names->options.format ? suits_format(names, frame->name) : av_match_ext(frame->name, READ_BY_OTHERS);
    return format_suits && decoded->orientation <= 1 && !decoded->damaged &&
           av_pix_fmt_desc_get(decoded->frame->format)->comp[0].depth == 8;
}

const lp_named_file *lp_file_of_image(const lp_image_names *names, const latchpipe_frame *frame) {
    const lp_named_file *own = names->files;
    while (frame >= own->frames + own->count)
        own++;
    return own;
}

static bool is_taken(const lp_named_file *own, const char *name) {
    return bsearch((const void *)&name, (const void *)own->stills, own->still_count, sizeof *own->stills,
                   lp_compare_paths);
}

latchpipe_status lp_name_image(const lp_image_names *names, const latchpipe_frame *frame, bool unchanged,
                               char name[PATH_MAX], latchpipe_error *error) {
    const lp_named_file *own = lp_file_of_image(names, frame);
    if (!frame->name) {
        (void)snprintf(name, PATH_MAX, "%s%0*" PRId64 "%s", own->folder, own->digits, frame->index,
                       names->options.format == LATCHPIPE_FORMAT_PNG ? ".png" : ".jpg");
        return LATCHPIPE_OK;
    }
    if (!lp_stays_inside(frame->name))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the image name '%s' leads out of its folder",
                              frame->name);
    size_t length = (size_t)snprintf(name, PATH_MAX, "%s%s", own->folder, frame->name);
    const char *ending = names->options.format == LATCHPIPE_FORMAT_JPEG ? ".jpg" : ".png";
    /* A name that has the ending is never extended, so no two stills end up with the same name. */
    if (!unchanged && !suits_format(names, name))
        while (length < PATH_MAX && is_taken(own, name + strlen(own->folder)))
            length = av_strlcat(name, ending, PATH_MAX);
    return length < PATH_MAX ? LATCHPIPE_OK : lp_cannot_write(frame->name, ENAMETOOLONG, error);
}

latchpipe_status lp_encode_image(const lp_image_names *names, const latchpipe_frame *frame,
                                 const lp_picture *decoded, const char *name, const char *path,
                                 latchpipe_error *error) {
    lp_rgb_format format = LP_RGB_PNG;
    lp_rgb_format_of(name, &format);
    return lp_picture_save(decoded, lp_scaling_of(frame, names->options.max_size).size, format,
                           &(latchpipe_destination){.path = path}, error);
}

latchpipe_status lp_copy_image(const char *source, const char *path, latchpipe_error *error) {
    static const lp_file_kind kind = {.noun = "copy of an image", .signature = ""};
    uint8_t *bytes = NULL;
    size_t size = 0;
    latchpipe_status status = lp_read_file(source, MAX_IMAGE_BYTES, &bytes, &(unsigned){0}, &size, error);
    if (!status)
        status = lp_save_file(&(latchpipe_destination){.path = path}, &kind, bytes, size, error);
    av_free(bytes);
    return status;
}
