/* Where on the earth a picture was taken. */
#ifndef LATCHPIPE_IO_POSITION_H
#define LATCHPIPE_IO_POSITION_H

#include <math.h>
#include <stdbool.h>

/* All is zero if it is unknown, as receivers write it when they have no fix. */
typedef struct lp_position {
    double latitude, longitude; /* in degrees north and east, on WGS 84 */
    double altitude;            /* in metres; NaN if it alone is unknown */
} lp_position;

static inline bool lp_position_is_known(lp_position position) {
    return fabs(position.latitude) <= 90 && fabs(position.longitude) <= 180 &&
           (position.latitude != 0 || position.longitude != 0);
}

#endif
