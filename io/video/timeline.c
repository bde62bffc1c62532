#include "io/video/timeline.h"

#include <math.h>

enum {
    SETTLING_PACKETS = 6, /* after a fault, libavformat may guess timestamps wrongly for this long */
    WATCHED_PACKETS = 64,
};
static const double JITTER = 0.25; /* of a frame's duration */

/* Returns whether the step is irregular. */
static bool take_step(lp_timeline *timeline, const AVPacket *packet) {
    double step = (double)av_sat_sub64(packet->dts, timeline->last_dts), frame = timeline->frame_ticks;
    double expected = timeline->packets_since * frame;
    /* Some muxers store reordered timestamps as dts, so a short way back counts only at a key frame. */
    bool goes_back = step < 0 && ((packet->flags & AV_PKT_FLAG_KEY) || -step > (LP_MAX_REORDER + 1) * frame);
    if (goes_back) {
        int64_t resumed_at = av_sat_add64(timeline->last_dts, llrint(expected));
        timeline->offset = av_sat_add64(timeline->offset, av_sat_sub64(resumed_at, packet->dts));
        return false;
    }
    bool is_field = fabs(step - expected / 2) <= 1;
    return !timeline->settling && !is_field && fabs(step - expected) > JITTER * frame;
}

lp_packet_time lp_timeline_advance(lp_timeline *timeline, const AVPacket *packet, bool follows_loss) {
    if (follows_loss || (packet->flags & AV_PKT_FLAG_CORRUPT))
        timeline->settling = SETTLING_PACKETS;
    if (follows_loss)
        timeline->watching = WATCHED_PACKETS;
    timeline->packets_since = av_sat_add32(timeline->packets_since, 1);
    bool irregular = false;
    if (packet->dts != AV_NOPTS_VALUE) {
        irregular = timeline->steps > 0 && take_step(timeline, packet);
        timeline->unsteady |= irregular && timeline->steps > 1;
        timeline->miscounted |= irregular && timeline->watching;
        timeline->steps += timeline->steps < 2;
        timeline->last_dts = packet->dts;
        timeline->packets_since = 0;
    }
    timeline->settling -= timeline->settling > 0;
    timeline->watching -= timeline->watching > 0;
    return (lp_packet_time){packet->pts, timeline->offset, !timeline->unsteady && !irregular,
                            timeline->miscounted};
}
