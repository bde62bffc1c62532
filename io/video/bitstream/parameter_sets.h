/* Remembers the H.264 or HEVC parameter sets that came inside packets, for decoders that start later. */
#ifndef LATCHPIPE_IO_VIDEO_BITSTREAM_PARAMETER_SETS_H
#define LATCHPIPE_IO_VIDEO_BITSTREAM_PARAMETER_SETS_H

#include "io/video/bitstream/nal.h"

#include <libavcodec/packet.h>

enum { LP_MAX_PARAMETER_SETS = 64 };

/* Start it at zero. */
typedef struct lp_parameter_sets {
    lp_nal sets[LP_MAX_PARAMETER_SETS]; /* distinct copies, the most recently seen last */
    int count;
    bool forgot; /* some were dropped, so only a packet with its own SPS is sure to have what it needs */
} lp_parameter_sets;

bool lp_parameter_sets_have(const lp_parameter_sets *sets, const lp_nal *nal);

/* Takes note of a parameter set. False if memory is short. */
bool lp_parameter_sets_add(lp_parameter_sets *sets, const lp_nal *nal);

/* Puts the remembered sets in front of the packet's own units. False if memory is short. */
bool lp_parameter_sets_replay(const lp_parameter_sets *sets, lp_nal_syntax syntax, AVPacket *packet);

void lp_parameter_sets_clear(lp_parameter_sets *sets);

#endif
