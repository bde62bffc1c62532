/* Follows the timestamps of a video's packets: where they start again, as in files joined end to end, and
 * whether frames come at a constant rate. */
#ifndef LATCHPIPE_IO_VIDEO_TIMELINE_H
#define LATCHPIPE_IO_VIDEO_TIMELINE_H

#include <libavcodec/packet.h>
#include <libavutil/avutil.h>
#include <stdbool.h>

enum { LP_MAX_REORDER = 16 }; /* the most frames that can be decoded before a frame and shown after it */

typedef struct lp_packet_time {
    int64_t pts;    /* as the container has it; AV_NOPTS_VALUE if it has none */
    int64_t offset; /* from a timestamp to the time on a player's clock, which never starts again */
    bool steady;    /* every frame so far came at the nominal rate, so time tells how many a loss has taken */
    bool miscounted; /* the rate has turned out to vary just after a loss, so time told it wrongly */
} lp_packet_time;

/* The time on a player's clock, or AV_NOPTS_VALUE. */
static inline int64_t lp_player_time(lp_packet_time time) {
    return time.pts == AV_NOPTS_VALUE ? AV_NOPTS_VALUE : av_sat_add64(time.pts, time.offset);
}

/* Set the first field, and zero the rest. */
typedef struct lp_timeline {
    double frame_ticks; /* the nominal duration of a frame */

    int steps; /* timestamps seen, up to 2. The first step is not judged: muxers stretch it to fit the sound
                */
    bool unsteady, miscounted;
    int64_t last_dts, offset;
    int packets_since; /* packets since the last that had a dts */
    int watching;      /* packets that still count as just after a loss */
    int settling;      /* packets whose steps are not judged */
} lp_timeline;

/* Takes each packet in turn. */
lp_packet_time lp_timeline_advance(lp_timeline *timeline, const AVPacket *packet, bool follows_loss);

#endif
