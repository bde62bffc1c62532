#include "io/image/write.h"

#include "io/colour.h"
#include "io/files/atomic_output.h"
#include "io/image/metadata.h"
#include "io/image/rgb.h"

#include <jpeglib.h>
#include <libavformat/avformat.h>
#include <png.h>
#include <setjmp.h>
#include <zlib.h>

#define MARK "latchpipe"
#define PNG_MARK_TEXT "Software\0" MARK

enum {
    JPEG_QUALITY = 95,
    JPEG_MAX_SEGMENT = 65533,
    JPEG_MARK_OFFSET = 24, /* after the JFIF segment, and a comment's marker and length */
    PNG_MARK_OFFSET =
        50, /* after the signature, the IHDR chunk, and a text chunk's length, name and keyword */
};

typedef struct contents {
    const lp_rgb *picture;
    bool grey; /* it has one sample for each pixel; only for a PNG */
    lp_span exif, profile;
} contents;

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

static void write_png_chunk(png_structp png, const char *name, const void *data, size_t size) {
    if (size)
        png_write_chunk(png, (png_const_bytep)name, data, size);
}

/* The chunks are written by hand, because libpng would put them ahead of the mark. */
static bool write_png_rows(png_structp png, png_infop info, const contents *image, lp_span profile_chunk,
                           FILE *stream) {
    const lp_rgb *picture = image->picture;
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_init_io(png, stream);
    png_set_IHDR(png, info, (png_uint_32)picture->width, (png_uint_32)picture->height, 8,
                 image->grey ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, 1); /* photographs hardly shrink further, and it takes far longer */
    png_set_filter(png, PNG_FILTER_TYPE_DEFAULT, PNG_FILTER_NONE);
    png_write_info(png, info);
    write_png_chunk(png, "tEXt", PNG_MARK_TEXT, sizeof PNG_MARK_TEXT - 1);
    write_png_chunk(png, "iCCP", profile_chunk.data, profile_chunk.size);
    write_png_chunk(png, "eXIf", image->exif.data, image->exif.size);
    for (int y = 0; y < picture->height; y++)
        png_write_row(png, picture->pixels + y * picture->stride);
    png_write_end(png, NULL);
    return true;
}

static bool encode_png(const contents *image, FILE *stream) {
    static const char PROFILE_HEADER[] = "ICC\0"; /* a name, and the method of compression */
    uLongf packed = compressBound(image->profile.size);
    uint8_t *chunk = malloc(sizeof PROFILE_HEADER + packed);
    lp_span profile = {0};
    if (chunk && image->profile.size &&
        compress(chunk + sizeof PROFILE_HEADER, &packed, image->profile.data, image->profile.size) == Z_OK)
        profile =
            (lp_span){memcpy(chunk, PROFILE_HEADER, sizeof PROFILE_HEADER), sizeof PROFILE_HEADER + packed};
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, leave_png_encoder, leave_png_encoder);
    png_infop info = png_create_info_struct(png);
    bool done =
        info && (profile.size || !image->profile.size) && write_png_rows(png, info, image, profile, stream);
    png_destroy_write_struct(&png, &info);
    free(chunk);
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

static void write_jpeg_metadata(j_compress_ptr state, const contents *image) {
    static const char NAME[] = "Exif\0";
    if (image->exif.size && sizeof NAME + image->exif.size <= JPEG_MAX_SEGMENT) {
        jpeg_write_m_header(state, JPEG_APP0 + 1, (unsigned)(sizeof NAME + image->exif.size));
        for (size_t i = 0; i < sizeof NAME; i++)
            jpeg_write_m_byte(state, NAME[i]);
        for (size_t i = 0; i < image->exif.size; i++)
            jpeg_write_m_byte(state, image->exif.data[i]);
    }
    if (image->profile.size)
        jpeg_write_icc_profile(state, image->profile.data, (unsigned)image->profile.size);
}

static bool compress_jpeg(jpeg_encoder *encoder, const contents *image, FILE *stream) {
    const lp_rgb *picture = image->picture;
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
    write_jpeg_metadata(state, image);
    while (state->next_scanline < state->image_height)
        jpeg_write_scanlines(state, &(JSAMPROW){picture->pixels + state->next_scanline * picture->stride}, 1);
    jpeg_finish_compress(state);
    return true;
}

static bool encode_jpeg(const contents *image, FILE *stream) {
    jpeg_encoder encoder = {0};
    bool done = compress_jpeg(&encoder, image, stream);
    jpeg_destroy_compress(&encoder.state);
    return done;
}

/* The encoders write to memory, so they can fail only for lack of it. */
static latchpipe_status save(const contents *image, lp_rgb_format format,
                             const latchpipe_destination *destination, latchpipe_error *error) {
    const lp_file_kind kind = {"picture", MARK, format == LP_RGB_PNG ? PNG_MARK_OFFSET : JPEG_MARK_OFFSET};
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return lp_out_of_memory(error);
    bool done = (format == LP_RGB_PNG ? encode_png : encode_jpeg)(image, stream);
    done &= fclose(stream) == 0 && bytes;
    latchpipe_status status =
        done ? lp_save_file(destination, &kind, bytes, size, error) : lp_out_of_memory(error);
    free(bytes);
    return status;
}

latchpipe_status lp_rgb_save(const lp_rgb *picture, lp_rgb_format format,
                             const latchpipe_destination *destination, latchpipe_error *error) {
    return save(&(contents){.picture = picture}, format, destination, error);
}

latchpipe_status lp_picture_save(const lp_picture *source, lp_size size, lp_rgb_format format,
                                 const latchpipe_destination *destination, latchpipe_error *error) {
    lp_rgb picture = {0};
    contents image = {.picture = &picture};
    if (source->metadata)
        image.exif = source->metadata->exif;
    if (source->metadata && lp_transfer_of(source->frame) == LP_TRANSFER_SDR) /* HDR becomes sRGB */
        image.profile = source->metadata->profile;
    latchpipe_status status = lp_rgb_at_size(source, size, &picture, error);
    if (!status)
        status = save(&image, format, destination, error);
    free(picture.pixels);
    return status;
}

/* Whether no pixel of the mask that lies under this one of the smaller picture is black. */
static bool is_clear(const AVFrame *mask, lp_size size, int x, int y) {
    int left = x * mask->width / size.width, right = ((x + 1) * mask->width - 1) / size.width;
    for (ptrdiff_t row = y * mask->height / size.height; row <= ((y + 1) * mask->height - 1) / size.height;
         row++)
        for (int column = left; column <= right; column++)
            if (!mask->data[0][row * mask->linesize[0] + column])
                return false;
    return true;
}

latchpipe_status lp_mask_save(const AVFrame *mask, lp_size size, const latchpipe_destination *destination,
                              latchpipe_error *error) {
    lp_rgb picture = {size.width, size.height, (size_t)size.width, malloc((size_t)size.width * size.height)};
    if (!picture.pixels)
        return lp_out_of_memory(error);
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x++)
            picture.pixels[y * picture.stride + x] = is_clear(mask, size, x, y) ? UINT8_MAX : 0;
    latchpipe_status status =
        save(&(contents){.picture = &picture, .grey = true}, LP_RGB_PNG, destination, error);
    free(picture.pixels);
    return status;
}
