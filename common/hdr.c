/* Light is measured against HDR's reference white. Up to a knee it is kept as it is. Above that, highlights
 * are compressed so that none is clipped, by one factor for all three channels, which keeps their hue. */
#include "common/hdr.h"

#include <math.h>
#include <pthread.h>

enum { SIGNAL_SHIFT = 4, SIGNAL_STEPS = 1 << (16 - SIGNAL_SHIFT), LIGHT_STEPS = 8192 };

static const double WHITE_NITS = 203; /* ITU-R BT.2408 */
static const float KNEE = 0.6f;

static float light_of[LP_TRANSFER_HLG + 1][SIGNAL_STEPS];
static uint8_t srgb_of[LIGHT_STEPS + 1];

static double pq_nits(double signal) {
    const double m1 = 2610.0 / 16384, m2 = 2523.0 / 32, c2 = 2413.0 / 128, c3 = 2392.0 / 128,
                 c1 = c3 - c2 + 1;
    double root = pow(signal, 1 / m2);
    return 10000 * pow(fmax(root - c1, 0) / (c2 - c3 * root), 1 / m1);
}

/* On the reference display of 1,000 nits. Its gamma of 1.2 is applied to each channel. */
static double hlg_nits(double signal) {
    const double a = 0.17883277, b = 1 - 4 * a, c = 0.5 - a * log(4 * a);
    double scene = signal <= 0.5 ? signal * signal / 3 : (exp((signal - c) / a) + b) / 12;
    return 1000 * pow(scene, 1.2);
}

static void fill_tables(void) {
    for (int i = 0; i < SIGNAL_STEPS; i++) {
        light_of[LP_TRANSFER_PQ][i] = (float)(pq_nits(i / (SIGNAL_STEPS - 1.0)) / WHITE_NITS);
        light_of[LP_TRANSFER_HLG][i] = (float)(hlg_nits(i / (SIGNAL_STEPS - 1.0)) / WHITE_NITS);
    }
    for (int i = 0; i <= LIGHT_STEPS; i++) {
        double light = (double)i / LIGHT_STEPS;
        srgb_of[i] =
            (uint8_t)lround(255 * (light <= 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055));
    }
}

static float larger(float a, float b) {
    return a > b ? a : b;
}

void lp_hdr_to_srgb(lp_transfer transfer, const uint16_t *from, uint8_t *to, size_t count) {
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_tables);
    const float *light = light_of[transfer];
    for (; count > 0; count--, from += 3, to += 3) {
        float r = light[from[0] >> SIGNAL_SHIFT], g = light[from[1] >> SIGNAL_SHIFT],
              b = light[from[2] >> SIGNAL_SHIFT];
        /* To BT.709's primaries, which are sRGB's. Written as differences, so that grey stays grey. */
        float rgb[3] = {r + 0.5876f * (r - g) + 0.0728f * (r - b), g + 0.1246f * (g - r) + 0.0083f * (g - b),
                        b + 0.0182f * (b - r) + 0.1006f * (b - g)};
        float peak = larger(rgb[0], larger(rgb[1], rgb[2])), excess = peak - KNEE;
        float factor = excess > 0 ? (KNEE + (1 - KNEE) * excess / (excess + 1 - KNEE)) / peak : 1;
        for (int i = 0; i < 3; i++)
            to[i] = srgb_of[(int)(larger(rgb[i], 0) * factor * LIGHT_STEPS)];
    }
}
