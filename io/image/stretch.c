#include "io/image/stretch.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_SAMPLES = 16384,
    OUTLIER_SHARE = 1000, /* one sample in so many, at either end, may be an outlier */
    NO_DATA_GAP = 4,      /* in ranges of the other values */
};

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Takes one value from each of up to MAX_SAMPLES equal stretches, and sorts the finite ones. The place within
 * the stretch is scattered, so that the samples do not fall in a few columns or in one channel. */
static int sample(const float *values, size_t count, float *samples) {
    size_t step = count / MAX_SAMPLES + 1;
    int kept = 0;
    for (size_t i = 0; i < count / step; i++) {
        float value = values[i * step + (i * i / 7 + i) % step];
        if (isfinite(value))
            samples[kept++] = value;
    }
    qsort(samples, (size_t)kept, sizeof *samples, compare_floats);
    return kept;
}

lp_value_range lp_value_range_of(const float *values, size_t count) {
    float sorted[MAX_SAMPLES];
    int first = 0, last = sample(values, count, sorted) - 1;
    if (last < 0)
        return (lp_value_range){0, 1};
    if (sorted[first] == sorted[last]) /* flat: white if it is positive, as a mask needs */
        return (lp_value_range){0, sorted[first] > 0 ? sorted[first] : 1};

    /* One value far beyond all others, such as -9999, stands for missing data, however often it occurs. */
    int second = first, second_last = last;
    while (sorted[second] == sorted[first])
        second++;
    while (sorted[second_last] == sorted[last])
        second_last--;
    double inner = (double)sorted[second_last] - sorted[second];
    if (inner > 0 && (double)sorted[second] - sorted[first] > NO_DATA_GAP * inner)
        first = second;
    if (inner > 0 && (double)sorted[last] - sorted[second_last] > NO_DATA_GAP * inner)
        last = second_last;

    int outliers = (last - first) / OUTLIER_SHARE;
    double low = sorted[first + outliers], high = sorted[last - outliers];
    double margin = high > low ? (high - low) / 4 : INFINITY;
    return (lp_value_range){fmax(sorted[first], low - margin), fmin(sorted[last], high + margin)};
}

void lp_stretch(const float *values, size_t count, lp_value_range range, uint16_t *out) {
    double scale = UINT16_MAX / (range.white - range.black);
    for (size_t i = 0; i < count; i++) {
        double level = (values[i] - range.black) * scale + 0.5;
        level = level > 0 ? level : 0;
        out[i] = (uint16_t)(level < UINT16_MAX ? level : UINT16_MAX);
    }
}
