#include "io/image/write.h"

#include "io/files/atomic_output.h"
#include "io/image/rgb.h"

#include <jpeglib.h>
#include <libavformat/avformat.h>
#include <png.h>
#include <setjmp.h>

#define MARK "latchpipe"
#define PNG_MARK_TEXT "Software\0" MARK

enum {
    JPEG_QUALITY = 95,
    JPEG_MARK_OFFSET = 24, /* after the JFIF segment, and a comment's marker and length */
    PNG_MARK_OFFSET =
        50, /* after the signature, the IHDR chunk, and a text chunk's length, name and keyword */
};

bool lp_rgb_format_of(const char *name, lp_rgb_format *format) {
    *format = av_match_ext(name, "jpg,jpeg,jpe,jfif") ? LP_RGB_JPEG : LP_RGB_PNG;
    return *format == LP_RGB_JPEG || av_match_ext(name, "png");
}

bool lp_rgb_is_marked(const uint8_t *bytes, size_t size) {
    return size >= PNG_MARK_OFFSET + strlen(MARK) &&
           (memcmp(bytes + PNG_MARK_OFFSET, MARK, strlen(MARK)) == 0 ||
            memcmp(bytes + JPEG_MARK_OFFSET, MARK, strlen(MARK)) == 0);
}

static void leave_png_encoder(png_structp png, const char *cause) {
    (void)cause;
    png_longjmp(png, 1);
}

static bool write_png_rows(png_structp png, png_infop info, const lp_rgb *picture, FILE *stream) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_init_io(png, stream);
    png_set_IHDR(png, info, (png_uint_32)picture->width, (png_uint_32)picture->height, 8, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, 1); /* photographs hardly shrink further, and it takes far longer */
    png_set_filter(png, PNG_FILTER_TYPE_DEFAULT, PNG_FILTER_NONE);
    png_write_info(png, info);
    png_write_chunk(png, (png_const_bytep) "tEXt", (png_const_bytep)PNG_MARK_TEXT, sizeof PNG_MARK_TEXT - 1);
    for (int y = 0; y < picture->height; y++)
        png_write_row(png, picture->pixels + y * picture->stride);
    png_write_end(png, NULL);
    return true;
}

static bool encode_png(const lp_rgb *picture, FILE *stream) {
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, leave_png_encoder, leave_png_encoder);
    png_infop info = png_create_info_struct(png);
    bool done = info && write_png_rows(png, info, picture, stream);
    png_destroy_write_struct(&png, &info);
    return done;
}

typedef struct jpeg_encoder {
    struct jpeg_compress_struct state;
    struct jpeg_error_mgr errors;
    jmp_buf on_error;
} jpeg_encoder;

static void leave_encoder(j_common_ptr state) {
    longjmp(((jpeg_encoder *)state)->on_error, 1);
}

static bool compress_jpeg(jpeg_encoder *encoder, const lp_rgb *picture, FILE *stream) {
    struct jpeg_compress_struct *state = &encoder->state;
    state->err = jpeg_std_error(&encoder->errors);
    encoder->errors.error_exit = leave_encoder;
    if (setjmp(encoder->on_error))
        return false;
    jpeg_create_compress(state);
    jpeg_stdio_dest(state, stream);
    state->image_width = (JDIMENSION)picture->width;
    state->image_height = (JDIMENSION)picture->height;
    state->input_components = 3;
    state->in_color_space = JCS_RGB;
    jpeg_set_defaults(state);
    jpeg_set_quality(state, JPEG_QUALITY, TRUE);
    jpeg_start_compress(state, TRUE);
    jpeg_write_marker(state, JPEG_COM, (const JOCTET *)MARK, sizeof MARK - 1);
    while (state->next_scanline < state->image_height)
        jpeg_write_scanlines(state, &(JSAMPROW){picture->pixels + state->next_scanline * picture->stride}, 1);
    jpeg_finish_compress(state);
    return true;
}

static bool encode_jpeg(const lp_rgb *picture, FILE *stream) {
    jpeg_encoder encoder = {0};
    bool done = compress_jpeg(&encoder, picture, stream);
    jpeg_destroy_compress(&encoder.state);
    return done;
}

/* The encoders write to memory, so they can fail only for lack of it. */
latchpipe_status lp_rgb_save(const lp_rgb *picture, lp_rgb_format format,
                             const latchpipe_destination *destination, latchpipe_error *error) {
    const lp_file_kind kind = {"picture", MARK, format == LP_RGB_PNG ? PNG_MARK_OFFSET : JPEG_MARK_OFFSET};
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return lp_out_of_memory(error);
    bool done = (format == LP_RGB_PNG ? encode_png : encode_jpeg)(picture, stream);
    done &= fclose(stream) == 0 && bytes;
    latchpipe_status status =
        done ? lp_save_file(destination, &kind, bytes, size, error) : lp_out_of_memory(error);
    free(bytes);
    return status;
}
