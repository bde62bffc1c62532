/* Maps measurements with no natural black and white, such as temperatures or heights, to 16 bits. */
#ifndef LATCHPIPE_IO_IMAGE_STRETCH_H
#define LATCHPIPE_IO_IMAGE_STRETCH_H

#include <stddef.h>
#include <stdint.h>

typedef struct lp_value_range {
    double black, white;
} lp_value_range;

/* From the least to the greatest of the finite values, leaving out those that lie far from the rest. */
lp_value_range lp_value_range_of(const float *values, size_t count);

/* Values outside the range are clipped, and NaN becomes black. */
void lp_stretch(const float *values, size_t count, lp_value_range range, uint16_t *out);

#endif
