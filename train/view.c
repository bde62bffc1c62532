#include "train/view.h"

#include "train/work.h"

#include <stdlib.h>

#include <jpeglib.h>

enum { BLUR_RADIUS = 7, LIGHT_CELLS = 5, BACKGROUND = 110, WORST_QUALITY = 40, BEST_QUALITY = 98 };

#define MAX_NOISE 5.0f     /* grey levels */
#define MAX_LOG_GAMMA 0.6f /* of the tone curve's slope at black */
#define LIGHT_SPREAD 0.15f /* of the logarithm of the light, from place to place */

typedef struct picture {
    float *pixels;
    int width, height;
} picture;

affine inverse_map(affine map) {
    float over = 1 / (squared_length(map.turn) - squared_length(map.skew));
    affine inverse = {scaled(conjugate(map.turn), over), scaled(map.skew, -over), {0, 0}};
    inverse.shift = scaled(map_direction(inverse, map.shift), -1);
    return inverse;
}

affine compose_maps(affine first, affine second) {
    return (affine){plus(lp_times(second.turn, first.turn), lp_times(second.skew, conjugate(first.skew))),
                    plus(lp_times(second.turn, first.skew), lp_times(second.skew, conjugate(first.turn))),
                    map_point(second, first.shift)};
}

static picture new_picture(int width, int height) {
    return (picture){allocate((size_t)width * height, sizeof(float)), width, height};
}

static void add_row(float *restrict sum, const float *row, float weight, int count) {
    for (int x = 0; x < count; x++)
        sum[x] += weight * row[x];
}

static void blur(picture *image, float sigma) {
    if (sigma < 0.3f)
        return;
    int radius = lp_min((int)(3 * sigma) + 1, BLUR_RADIUS), width = image->width;
    float taps[2 * BLUR_RADIUS + 1] = {0}, total = 0;
    for (int d = -radius; d <= radius; d++)
        total += taps[d + radius] = exponential((float)(-d * d) / (2 * sigma * sigma));
    picture blurred = new_picture(width, image->height);
    float *padded = allocate(width + 2 * radius, sizeof *padded), *row = padded + radius;
    for (int y = 0; y < image->height; y++) {
        memset(row, 0, width * sizeof *row);
        for (int d = -radius; d <= radius; d++)
            add_row(row, image->pixels + lp_clamp(y + d, 0, image->height - 1) * width,
                    taps[d + radius] / total, width);
        for (int d = 1; d <= radius; d++)
            row[-d] = row[0], row[width - 1 + d] = row[width - 1];
        for (int d = -radius; d <= radius; d++)
            add_row(blurred.pixels + y * width, row + d, taps[d + radius] / total, width);
    }
    free(padded);
    free(image->pixels);
    *image = blurred;
}

/* Catmull-Rom weights for the four pixels around a point that is t past the second. */
static void cubic_weights(float t, float *weights) {
    weights[0] = -0.5f * t * (1 - t) * (1 - t);
    weights[1] = 1 + t * t * (1.5f * t - 2.5f);
    weights[3] = -0.5f * t * t * (1 - t);
    weights[2] = 1 - weights[0] - weights[1] - weights[3];
}

static float cubic_sample(picture image, lp_complex at) {
    if (at.re < 1 || at.im < 1 || at.re >= (float)image.width - 2 || at.im >= (float)image.height - 2)
        return BACKGROUND;
    int x = (int)at.re, y = (int)at.im;
    float across[4], down[4], columns[4] = {0};
    cubic_weights(at.re - (float)x, across);
    cubic_weights(at.im - (float)y, down);
    for (int row = 0; row < 4; row++)
        add_row(columns, image.pixels + (y - 1 + row) * image.width + x - 1, down[row], 4);
    return (columns[0] * across[0] + columns[1] * across[1]) +
           (columns[2] * across[2] + columns[3] * across[3]);
}

static picture warp(lp_plane photograph, view_limits limits, uint64_t *random, affine *map) {
    float zoom = exponential(-random_between(random, 0, logarithm(limits.zoom)));
    float axis = exponential(random_between(random, 0, logarithm(limits.slant)) / 2);
    map->turn = scaled(lp_direction(random_between(random, 0, 1)), zoom * (axis + 1 / axis) / 2);
    map->skew = scaled(lp_direction(random_between(random, 0, 1)), zoom * (axis - 1 / axis) / 2);

    picture source = new_picture(photograph.width, photograph.height);
    for (int y = 0; y < source.height; y++)
        for (int x = 0; x < source.width; x++)
            source.pixels[y * source.width + x] = photograph.pixels[y * photograph.pitch + x];
    blur(&source, 0.5f * sqrtf(fabsf(1 / (zoom * zoom) - 1))); /* as a camera farther off would see it */

    float share = (1 + 2 * zoom) / 3;
    picture view =
        new_picture((int)((float)source.width * share) + 1, (int)((float)source.height * share) + 1);
    lp_complex middle = {(float)source.width / 2, (float)source.height / 2};
    map->shift =
        minus((lp_complex){(float)view.width / 2, (float)view.height / 2}, map_direction(*map, middle));
    affine back = inverse_map(*map);
    for (int y = 0; y < view.height; y++)
        for (int x = 0; x < view.width; x++)
            view.pixels[y * view.width + x] =
                cubic_sample(source, map_point(back, (lp_complex){(float)x, (float)y}));
    free(source.pixels);
    return view;
}

/* Bends the tone curve, and shades the view by a light that is bilinear between random values. */
static void relight(picture view, uint64_t *random) {
    float bend = exponential(random_between(random, -MAX_LOG_GAMMA, MAX_LOG_GAMMA));
    float lights[LIGHT_CELLS + 1][LIGHT_CELLS + 1];
    for (int j = 0; j <= LIGHT_CELLS; j++)
        for (int i = 0; i <= LIGHT_CELLS; i++)
            lights[j][i] = exponential(LIGHT_SPREAD * (random_normal(random) - 1));
    for (int y = 0; y < view.height; y++) {
        float down = (float)(y * LIGHT_CELLS) / (float)view.height, row[LIGHT_CELLS + 1];
        int j = (int)down;
        for (int i = 0; i <= LIGHT_CELLS; i++)
            row[i] = lights[j][i] + (down - (float)j) * (lights[j + 1][i] - lights[j][i]);
        for (int x = 0; x < view.width; x++) {
            float across = (float)(x * LIGHT_CELLS) / (float)view.width,
                  *pixel = &view.pixels[y * view.width + x];
            int i = (int)across;
            float tone = lp_clampf(*pixel / UINT8_MAX, 0, 1);
            *pixel = UINT8_MAX * tone / (tone + bend * (1 - tone)) *
                     (row[i] + (across - (float)i) * (row[i + 1] - row[i]));
        }
    }
}

/* The library's own error handler ends the program, which suits: this can only fail for want of memory. */
void pass_through_jpeg(lp_plane view, int quality) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &bytes, &size);
    encoder.image_width = view.width;
    encoder.image_height = view.height;
    encoder.input_components = 1;
    encoder.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, quality, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    for (int y = 0; y < view.height; y++)
        jpeg_write_scanlines(&encoder, &(JSAMPROW){view.pixels + y * view.pitch}, 1);
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);

    struct jpeg_decompress_struct decoder = {.err = &errors};
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, bytes, size);
    jpeg_read_header(&decoder, TRUE);
    jpeg_start_decompress(&decoder);
    for (int y = 0; y < view.height; y++)
        jpeg_read_scanlines(&decoder, &(JSAMPROW){view.pixels + y * view.pitch}, 1);
    jpeg_destroy_decompress(&decoder);
    free(bytes);
}

lp_plane make_view(lp_plane photograph, view_limits limits, uint64_t *random, affine *map) {
    picture view = warp(photograph, limits, random, map);
    relight(view, random);
    float softness = random_between(random, 0, 1);
    blur(&view, limits.blur * softness * softness);

    float noise = random_between(random, 0, MAX_NOISE);
    lp_plane plane = {allocate(view.width, view.height), view.width, view.width, view.height};
    for (int i = 0; i < view.width * view.height; i++)
        plane.pixels[i] =
            (uint8_t)lp_clampf(view.pixels[i] + noise * random_normal(random) + 0.5f, 0, UINT8_MAX);
    free(view.pixels);
    pass_through_jpeg(plane, WORST_QUALITY + random_index(random, BEST_QUALITY - WORST_QUALITY));
    return plane;
}
