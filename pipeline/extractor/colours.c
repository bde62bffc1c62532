#include "pipeline/extractor/colours.h"

#include "common/hdr.h"

enum { CHUNK = 256 }; /* keypoints that are converted at once */

lp_colour_source lp_colour_source_of_image(const latchpipe_image *image) {
    lp_colour_source source = {.planes = {.depth = lp_max(image->depth, 8),
                                          .orientation = image->orientation,
                                          .on_gpu = image->memory == LATCHPIPE_MEMORY_CUDA,
                                          .cuda_stream = &image->cuda_stream},
                               .limited_range = image->limited_range};
    for (int i = 0; i < LP_CHANNELS; i++) {
        int sample = lp_is_blue_first(image->format) ? LP_CHANNELS - 1 - i : i;
        source.planes.channels[i] = (lp_channel){
            .pixels = image->pixels,
            .stride = (ptrdiff_t)image->stride,
            .step = lp_pixel_bytes(image),
            .offset = image->format == LATCHPIPE_FORMAT_GREY ? 0 : sample * lp_sample_bytes(image),
            .width = image->width,
            .height = image->height};
    }
    return source;
}

/* R'G'B', from 0 to 1, is `weights` times the channels' distances from `zero`. Those are in the unit of a
 * weighted sum of 16-bit samples, so that a depth in the low bits and one in the high bits agree. */
typedef struct conversion {
    float zero[LP_CHANNELS], weights[LP_CHANNELS][LP_CHANNELS];
} conversion;

static conversion conversion_of(const lp_colour_source *source) {
    /* The shares of red and blue in luma, from ITU-T H.273. */
    static const float SHARES[][2] = {[LP_MATRIX_BT601] = {0.299f, 0.114f},
                                      [LP_MATRIX_BT709] = {0.2126f, 0.0722f},
                                      [LP_MATRIX_BT2020] = {0.2627f, 0.0593f},
                                      [LP_MATRIX_SMPTE240] = {0.212f, 0.087f}};
    conversion result = {.weights = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    if (source->matrix == LP_MATRIX_YCGCO) {
        result = (conversion){.weights = {{1, -1, 1}, {1, 1, 0}, {1, -1, -1}}};
    } else if (source->matrix != LP_MATRIX_RGB) {
        float red = SHARES[source->matrix][0], blue = SHARES[source->matrix][1], green = 1 - red - blue;
        float cr = 2 * (1 - red), cb = 2 * (1 - blue);
        result =
            (conversion){.weights = {{1, 0, cr}, {1, -cb * blue / green, -cr * red / green}, {1, cb, 0}}};
    }
    const float level = 1 << 16; /* one step of an 8-bit sample */
    for (int i = 0; i < LP_CHANNELS; i++) {
        bool chroma = i > 0 && source->matrix != LP_MATRIX_RGB;
        float black = 0, range = source->planes.depth > 8 ? UINT16_MAX / 256.0f : UINT8_MAX;
        if (source->limited_range) {
            black = 16;
            range = chroma ? 224 : 219;
        }
        result.zero[i] = (chroma ? 128 : black) * level;
        for (int row = 0; row < LP_CHANNELS; row++)
            result.weights[row][i] /= range * level;
    }
    return result;
}

static void convert(const lp_colour_source *source, const uint32_t *sums, int count, uint8_t *colours) {
    const conversion to_rgb = conversion_of(source);
    float scale = (float)(1 << (16 - source->planes.depth));
    bool hdr = source->transfer != LP_TRANSFER_SDR;
    float white = hdr ? UINT16_MAX : UINT8_MAX;
    uint16_t values[CHUNK * LP_CHANNELS];
    for (int first = 0; first < count * LP_CHANNELS; first += LP_CHANNELS) {
        for (int row = 0; row < LP_CHANNELS; row++) {
            float value = 0;
            for (int i = 0; i < LP_CHANNELS; i++)
                value += to_rgb.weights[row][i] * ((float)(int)sums[first + i] * scale - to_rgb.zero[i]);
            values[first + row] = (uint16_t)lp_round(lp_clampf(value, 0, 1) * white);
            colours[first + row] = (uint8_t)values[first + row];
        }
    }
    if (hdr)
        lp_hdr_to_srgb(source->transfer, values, colours, (size_t)count);
}

static void prefetch_place(const lp_channel *channel, lp_subpixel place) {
    const uint8_t *pixel = channel->pixels + (place.y >> LP_SUBPIXEL_BITS) * channel->stride +
                           (ptrdiff_t)(place.x >> LP_SUBPIXEL_BITS) * channel->step;
    __builtin_prefetch(pixel);
    __builtin_prefetch(pixel + channel->stride);
}

/* Nearly every row that is read misses the cache, so each is asked for a few keypoints ahead. A processor
 * drops the requests that it has no room for. */
static void sum_on_host(const lp_colour_planes *planes, const latchpipe_keypoint *keypoints, int count,
                        uint32_t *sums) {
    enum { AHEAD = 12 };
    lp_subpixel stored[CHUNK];
    for (int k = 0; k < count; k++)
        stored[k] = lp_stored_place(planes, keypoints[k]);
    for (int i = 0; i < LP_CHANNELS; i++) {
        const lp_channel channel = planes->channels[i];
        bool wide = planes->depth > 8;
        lp_subpixel places[CHUNK];
        for (int k = 0; k < count; k++)
            places[k] = lp_place_in_channel(&channel, stored[k]);
        for (int k = -AHEAD; k < count; k++) {
            if (k + AHEAD < count)
                prefetch_place(&channel, places[k + AHEAD]);
            if (k >= 0)
                sums[k * LP_CHANNELS + i] = lp_weighted_sum(&channel, wide, places[k]);
        }
    }
}

latchpipe_status lp_sample_colours(lp_backend *backend, const lp_colour_source *source,
                                   const latchpipe_keypoint *keypoints, int count, uint8_t *colours,
                                   latchpipe_error *error) {
    const lp_colour_planes *planes = &source->planes;
    const uint32_t *fetched = NULL;
    if (planes->on_gpu && count > 0) {
        latchpipe_status status = backend->fetch_colours(backend, planes, keypoints, count, &fetched, error);
        if (status != LATCHPIPE_OK)
            return status;
    }
    for (int first = 0; first < count; first += CHUNK) {
        uint32_t sums[CHUNK * LP_CHANNELS];
        int chunk = lp_min(CHUNK, count - first);
        if (!fetched)
            sum_on_host(planes, keypoints + first, chunk, sums);
        convert(source, fetched ? fetched + first * LP_CHANNELS : sums, chunk, colours + first * LP_CHANNELS);
    }
    return LATCHPIPE_OK;
}
