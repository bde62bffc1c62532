/* Decodes PNG with libpng, to grey or RGB of 8 or 16 bits, with alpha if it is wanted. Gamma is not applied.
 */
#include "io/image/formats/formats.h"

#include <png.h>

typedef struct reader {
    const lp_image_file *file;
    lp_span unread;
    lp_picture *picture;
    latchpipe_error *error;
    int rows_done;
} reader;

/* After the signature, each chunk is a length, a name, data and a checksum. */
lp_span lp_png_chunk(lp_span file, const char *name) {
    for (size_t at = 8; at + 8 <= file.size; at += 12 + lp_big_endian(file, at, 4))
        if (lp_span_has(file, at + 4, name, 4))
            return lp_span_part(file, at + 8, lp_big_endian(file, at, 4));
    return (lp_span){0};
}

bool lp_is_png(lp_span file) {
    return LP_HAS_AT(file, 0, "\x89PNG\r\n\x1A\n");
}

static void read_bytes(png_structp png, png_bytep bytes, size_t size) {
    reader *self = png_get_io_ptr(png);
    if (size > self->unread.size)
        png_error(png, "it is cut short");
    memcpy(bytes, self->unread.data, size);
    self->unread = lp_span_from(self->unread, size);
}

static void leave_decoder(png_structp png, const char *cause) {
    const reader *self = png_get_error_ptr(png);
    latchpipe_fail(self->error, LATCHPIPE_ERROR_INPUT, "%s: its PNG data is damaged: %s", self->file->path,
                   cause);
    png_longjmp(png, 1);
}

/* A wrong checksum is damage in a chunk that the picture depends on. libpng starts a warning with the chunk's
 * name, and the name of a critical chunk starts with a capital. */
static void note_warning(png_structp png, const char *warning) {
    const reader *self = png_get_error_ptr(png);
    bool needed = (*warning >= 'A' && *warning <= 'Z') || strncmp(warning, "eXIf", 4) == 0;
    self->picture->damaged |= needed && strstr(warning, "CRC");
}

static void blacken_from(AVFrame *frame, int row) {
    memset(frame->data[0] + (size_t)row * frame->linesize[0], 0,
           (size_t)(frame->height - row) * frame->linesize[0]);
}

static latchpipe_status read_picture(reader *self, png_structp png, png_infop info) {
    png_set_read_fn(png, self, read_bytes);
    png_set_crc_action(png, PNG_CRC_WARN_USE, PNG_CRC_WARN_DISCARD);
#ifdef PNG_IGNORE_ADLER32
    png_set_option(png, PNG_IGNORE_ADLER32, PNG_OPTION_ON); /* the chunks' checksums cover the same data */
#endif
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* skips text and profiles */
    png_set_chunk_malloc_max(png, 0);                                   /* whatever their size */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    int width = (int)png_get_image_width(png, info), height = (int)png_get_image_height(png, info);
    latchpipe_status status = lp_check_size(self->file->path, width, height, self->error);
    if (status != LATCHPIPE_OK)
        return status;

    png_set_expand(png);
    if (!self->file->alpha)
        png_set_strip_alpha(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    static const enum AVPixelFormat FORMATS[][2] = {{AV_PIX_FMT_GRAY8, AV_PIX_FMT_GRAY16LE},
                                                    {AV_PIX_FMT_YA8, AV_PIX_FMT_YA16LE},
                                                    {AV_PIX_FMT_RGB24, AV_PIX_FMT_RGB48LE},
                                                    {AV_PIX_FMT_RGBA, AV_PIX_FMT_RGBA64LE}};
    enum AVPixelFormat format = FORMATS[png_get_channels(png, info) - 1][png_get_bit_depth(png, info) > 8];
    AVFrame *frame = self->picture->frame = lp_frame_pool_get(self->file->pool, format, width, height);
    if (!frame)
        return lp_out_of_memory(self->error);
    if (passes > 1)
        blacken_from(frame, 0);
    for (int pass = 0; pass < passes; pass++) {
        for (int y = 0; y < height; y++) {
            png_read_row(png, frame->data[0] + (size_t)y * frame->linesize[0], NULL);
            self->rows_done = FFMAX(self->rows_done, y + 1);
        }
    }
    png_read_end(png, NULL);
    return LATCHPIPE_OK;
}

/* The reader lives in the caller's frame, so that a jump back here leaves it defined. */
static latchpipe_status read_or_salvage(reader *self, png_structp png, png_infop info) {
    if (!setjmp(png_jmpbuf(png)))
        return read_picture(self, png, info);
    if (self->rows_done == 0)
        return LATCHPIPE_ERROR_INPUT;
    blacken_from(self->picture->frame, self->rows_done);
    self->picture->damaged = true;
    return LATCHPIPE_OK;
}

latchpipe_status lp_png_decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    if (lp_big_endian(lp_png_chunk(file->bytes, "acTL"), 0, 4) > 1) /* an APNG's count of frames */
        return lp_refuse_image(file, LP_NOT_ONE_IMAGE, error);
    picture->frame = lp_grey_png_decode(file);
    if (picture->frame)
        return LATCHPIPE_OK;
    reader self = {file, file->bytes, picture, error, 0};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &self, leave_decoder, note_warning);
    png_infop info = png_create_info_struct(png);
    latchpipe_status status = info ? read_or_salvage(&self, png, info) : lp_out_of_memory(error);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
