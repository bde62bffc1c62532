/* Shows the colours of HDR video in sRGB. */
#ifndef LATCHPIPE_COMMON_HDR_H
#define LATCHPIPE_COMMON_HDR_H

#include "common/colour.h"

#include <stddef.h>
#include <stdint.h>

/* Takes `count` pixels of full-range R'G'B' with BT.2020's primaries, in which 65,535 is the peak. `transfer`
 * is PQ or HLG. */
void lp_hdr_to_srgb(lp_transfer transfer, const uint16_t *from, uint8_t *to, size_t count);

#endif
