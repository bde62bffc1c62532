/* Finds the main picture of a TIFF file, opens it with libtiff, and collects libtiff's complaints. */
#include "io/allocation.h"
#include "io/image/exif.h"
#include "io/image/formats/tiff_pixels.h"

#include <libavutil/avstring.h>
#include <math.h>
#include <pthread.h>

enum { MAX_DIRECTORIES = 256 }; /* that are searched for the main picture and for pages */

typedef struct reader {
    lp_span bytes;
    uint64_t position;
    bool damaged, out_of_memory;
    char cause[200]; /* the first error */
} reader;

static double width_of(lp_ifd directory) {
    return lp_ifd_number(directory, TIFFTAG_IMAGEWIDTH);
}

static double height_of(lp_ifd directory) {
    return lp_ifd_number(directory, TIFFTAG_IMAGELENGTH);
}

static bool is_marked(lp_ifd directory, unsigned file_types) {
    return lp_ifd_fraction(directory, TIFFTAG_SUBFILETYPE).numerator & file_types;
}

/* A picture that the file does not mark as a reduced copy or a mask of another. */
static bool is_full_picture(lp_ifd directory) {
    return width_of(directory) > 0 && !is_marked(directory, FILETYPE_REDUCEDIMAGE | FILETYPE_MASK) &&
           lp_ifd_number(directory, TIFFTAG_OSUBFILETYPE) != OFILETYPE_REDUCEDIMAGE;
}

/* The first full picture. It may follow a thumbnail, or be the thumbnail's child. */
static lp_ifd find_main(lp_ifd first) {
    lp_ifd next = first;
    for (int i = 0; i < MAX_DIRECTORIES; i++, next = lp_ifd_next(next)) {
        if (is_full_picture(next))
            return next;
        if (is_full_picture(lp_ifd_child(first, TIFFTAG_SUBIFD, i)))
            return lp_ifd_child(first, TIFFTAG_SUBIFD, i);
    }
    return first;
}

/* Many writers do not mark their thumbnails. Those are much smaller than the picture, or smaller and of its
 * shape. */
static bool looks_reduced(lp_ifd other, lp_ifd main) {
    double across = width_of(other) / width_of(main), down = height_of(other) / height_of(main);
    return !is_marked(other, FILETYPE_PAGE) && across < 1 &&
           (across * down < 0.3 || fabs(across - down) < 0.01);
}

static bool has_more_pages(lp_ifd main) {
    lp_ifd other = lp_ifd_next(main);
    for (int i = 0; i < MAX_DIRECTORIES && other.offset && other.offset != main.offset;
         i++, other = lp_ifd_next(other))
        if (is_full_picture(other) && !looks_reduced(other, main))
            return true;
    return lp_ifd_number(main, TIFFTAG_IMAGEDEPTH) > 1;
}

/* libtiff reads the file's bytes through these functions. */

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t wanted) {
    reader *self = handle;
    lp_span rest = lp_span_from(self->bytes, self->position);
    size_t size = FFMIN((size_t)wanted, rest.size);
    if (size)
        memcpy(bytes, rest.data, size);
    self->position += size;
    return (tmsize_t)size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    reader *self = handle;
    if (whence != SEEK_SET)
        offset += whence == SEEK_CUR ? self->position : self->bytes.size;
    return self->position = offset;
}

static toff_t size_of(thandle_t handle) {
    return ((reader *)handle)->bytes.size;
}

static int map(thandle_t handle, void **bytes, toff_t *size) {
    *bytes = (void *)((reader *)handle)->bytes.data;
    *size = size_of(handle);
    return true;
}

static int close_nothing(thandle_t handle) {
    (void)handle;
    return 0;
}

/* The handlers return true to keep libtiff from printing. After a failed allocation libtiff may go on without
 * a tag, so that counts even if the picture is read. */

__attribute__((format(printf, 4, 0))) static int note_error(TIFF *tiff, void *user, const char *module,
                                                            const char *format, va_list arguments) {
    (void)tiff, (void)module;
    reader *self = user;
    self->out_of_memory |= lp_allocation_is_suspect();
    self->damaged = true;
    if (!*self->cause)
        (void)vsnprintf(self->cause, sizeof self->cause, format, arguments);
    return true;
}

/* These codecs report corrupt data with a mere warning. Other warnings are about odd or unknown tags. */
static int note_warning(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments) {
    (void)tiff, (void)format, (void)arguments;
    reader *self = user;
    self->out_of_memory |= lp_allocation_is_suspect();
    self->damaged |= module && (av_strstart(module, "JPEGLib", NULL) || av_strstart(module, "Fax", NULL) ||
                                av_strstart(module, "PackBits", NULL));
    return true;
}

#if TIFFLIB_VERSION >= 20221213 /* 4.5 */
static TIFF *open_tiff(reader *self) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    self->out_of_memory = !options;
    if (!options)
        return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, note_error, self);
    TIFFOpenOptionsSetWarningHandlerExtR(options, note_warning, self);
    TIFF *tiff = TIFFClientOpenExt("TIFF", "r", self, read_bytes, read_bytes, seek, close_nothing, size_of,
                                   map, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}

static void close_tiff(TIFF *tiff) {
    if (tiff)
        TIFFClose(tiff);
}
#else
/* An older libtiff has handlers only for the whole process. Ours pass on the messages of its other users. */
static _Thread_local reader *current;
static TIFFErrorHandler other_errors, other_warnings;

static void route_error(const char *module, const char *format, va_list arguments) {
    if (current)
        note_error(NULL, current, module, format, arguments);
    else if (other_errors)
        other_errors(module, format, arguments);
}

static void route_warning(const char *module, const char *format, va_list arguments) {
    if (current)
        note_warning(NULL, current, module, format, arguments);
    else if (other_warnings)
        other_warnings(module, format, arguments);
}

static void set_handlers(void) {
    other_errors = TIFFSetErrorHandler(route_error);
    other_warnings = TIFFSetWarningHandler(route_warning);
}

static TIFF *open_tiff(reader *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    current = self;
    return TIFFClientOpen("TIFF", "r", self, read_bytes, read_bytes, seek, close_nothing, size_of, map, NULL);
}

static void close_tiff(TIFF *tiff) {
    if (tiff)
        TIFFClose(tiff);
    current = NULL;
}
#endif

latchpipe_status lp_tiff_decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    lp_ifd main = find_main(lp_ifd_first(file->bytes));
    if (has_more_pages(main))
        return lp_refuse_image(file, "a TIFF of several pages is not supported; save each page as a file",
                               error);
    picture->orientation = lp_exif_orientation(main, picture->orientation);

    reader self = {.bytes = file->bytes};
    latchpipe_error refusal = {0};
    latchpipe_status status = LATCHPIPE_ERROR_INPUT;
    TIFF *tiff = open_tiff(&self);
    bool found =
        tiff && (TIFFCurrentDirOffset(tiff) == main.offset || TIFFSetSubDirectory(tiff, main.offset));
    self.out_of_memory |=
        lp_allocation_failed(); /* libtiff may keep a tag without its value, and say nothing */
    if (found && !self.out_of_memory) {
        self.damaged = false; /* libtiff could do without the tags that it has complained of */
        *self.cause = 0;
        status = lp_tiff_read_pixels(tiff, main, file, picture, &refusal);
        picture->damaged |= self.damaged;
    }
    close_tiff(tiff);
    if (self.out_of_memory)
        return lp_out_of_memory(error);
    if (status == LATCHPIPE_OK)
        return status;
    if (*refusal.message)
        return lp_pass_on(status, &refusal, error);
    self.cause[strcspn(self.cause, "\n")] = 0;
    return latchpipe_fail(error, status, "%s: its TIFF data is damaged or unsupported%s%s", file->path,
                          *self.cause ? ": " : "", self.cause);
}
