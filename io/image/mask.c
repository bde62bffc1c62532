#include "io/image/mask.h"

#include "io/image/read.h"

/* Lossy formats leave ripples in the black around white. */
enum { LOSSY_BLACK = 48 };

static unsigned upright_sample(const latchpipe_image *image, int x, int y) {
    int code = image->orientation;
    bool transposed = lp_turn_of(code).transpose;
    int column = transposed ? y : x, row = transposed ? x : y;
    if (lp_turn_of(code).mirror_x)
        column = image->width - 1 - column;
    if (lp_turn_of(code).mirror_y)
        row = image->height - 1 - row;
    const uint8_t *line = (const uint8_t *)image->pixels + row * image->stride;
    return image->depth > 8 ? ((const uint16_t *)line)[column] : line[column];
}

static latchpipe_status threshold(const char *path, const latchpipe_image *image, bool lossy,
                                  latchpipe_image *mask, latchpipe_error *error) {
    bool transposed = lp_turn_of(image->orientation).transpose, any = false;
    int width = transposed ? image->height : image->width, height = transposed ? image->width : image->height;
    unsigned black = lossy || image->limited_range ? (unsigned)LOSSY_BLACK << (image->depth - 8) : 0;
    uint8_t *pixels = malloc((size_t)width * height);
    if (!pixels)
        return lp_out_of_memory(error);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            bool kept = upright_sample(image, x, y) > black;
            pixels[(size_t)y * width + x] = kept ? UINT8_MAX : 0;
            any |= kept;
        }
    }
    if (!any) {
        free(pixels);
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: the mask is all black, so it leaves nothing",
                              path);
    }
    *mask = (latchpipe_image){
        .pixels = pixels, .width = width, .height = height, .stride = (size_t)width, .depth = 8};
    return LATCHPIPE_OK;
}

latchpipe_status lp_mask_read(const char *path, latchpipe_image *mask, latchpipe_error *error) {
    lp_image_reader reader = {0};
    lp_luma_converter converter = {0};
    lp_picture picture;
    latchpipe_image image;
    latchpipe_status status = lp_image_read(&reader, path, &picture, error);
    if (status == LATCHPIPE_OK && picture.damaged)
        status = latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: the mask is damaged", path);
    if (status == LATCHPIPE_OK)
        status = lp_luma_of(&converter, &picture, &image, error);
    if (status == LATCHPIPE_OK)
        status = threshold(path, &image, picture.lossy, mask, error);
    av_frame_free(&picture.frame);
    lp_luma_converter_free(&converter);
    lp_image_reader_free(&reader);
    return status;
}
