/* Shows the colours of HDR video in sRGB. */
#ifndef LATCHPIPE_COMMON_HDR_H
#define LATCHPIPE_COMMON_HDR_H

#include <stddef.h>
#include <stdint.h>

/* The two transfer functions of ITU-R BT.2100. */
typedef enum lp_hdr_transfer { LP_HDR_PQ, LP_HDR_HLG } lp_hdr_transfer;

/* Takes `count` pixels of full-range R'G'B' with BT.2020's primaries, in which 65,535 is the peak. */
void lp_hdr_to_srgb(lp_hdr_transfer transfer, const uint16_t *from, uint8_t *to, size_t count);

#endif
