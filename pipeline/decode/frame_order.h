/* Gives each picture of a segment its place, time and mark of damage, from the packet that it came from.
 *
 * Packets are numbered, and every decoder hands the number on with the picture. The frames that the packets
 * promise are listed here in the order of display, so a picture is known to be the one that is expected next,
 * and a frame that never comes leaves a gap in the indices. Where packets are lost or cannot be counted, a
 * constant frame rate tells how many frames are missing. Without one, later indices are unknown, and are
 * marked. */
#ifndef LATCHPIPE_PIPELINE_DECODE_FRAME_ORDER_H
#define LATCHPIPE_PIPELINE_DECODE_FRAME_ORDER_H

#include "io/video/split_points.h"

/* What may have taken frames just before this one. */
typedef enum lp_doubt { LP_DOUBT_NONE, LP_DOUBT_DAMAGE, LP_DOUBT_LOSS } lp_doubt;

typedef struct lp_expected_frame {
    lp_packet_facts facts;
    int64_t packet; /* its number */
    lp_doubt doubt;
    bool skipped; /* its packet is not decoded */
} lp_expected_frame;

/* Start it at zero. */
typedef struct lp_frame_order {
    lp_expected_frame *frames; /* those from `first` to `count` have not come yet */
    int first, count;
    unsigned capacity;
    const lp_video_info *info;

    /* From the packets so far. */
    lp_packet_facts latest;
    bool uncounted, lacks_timestamps;
    bool unsorted;     /* some frame was too far out of order to be put in its place */
    int64_t first_key; /* failures before this packet are those of a stream that was joined midway */
    bool before_start; /* the recording began in the middle of a GOP, and its first key frame has not come */
    int near_loss;     /* how many more packets count as near the last loss, at least up to a key frame */

    /* From the pictures so far. */
    int64_t position;       /* of the next frame, from the segment's first */
    int64_t last_timestamp; /* as the container has it */
    int64_t last_time;      /* on a player's clock; AV_NOPTS_VALUE if there is none */
    bool unsteady;          /* sound frames have not come at the nominal rate */
    bool suspect;           /* frames are damaged, up to a key frame that is decoded after `failed_packet` */
    int64_t failed_packet;
    int64_t last_dropped;  /* the highest packet whose frame was given up; -1 if there is none */
    bool failure_unmarked; /* no frame has been marked since the last failure */

    /* What the segment's decoder reports. */
    int64_t lost;     /* frames that did not come */
    bool lost_data;   /* a packet failed, or a picture had no place, with no frame to show for it */
    bool misnumbered; /* frames from here to the end of the video may have wrong indices */
} lp_frame_order;

typedef struct lp_frame_place {
    bool in_order;           /* it is the frame that was expected next */
    bool sound;              /* there is no sign of damage in it, or since the key frame before it */
    int64_t position;        /* -1 if it has no place */
    int64_t timestamp, time; /* the container's, and a player's. AV_NOPTS_VALUE in a bare bitstream */
    int orientation;
    bool interlaced, damaged;
    bool is_settled; /* every picture that it may refer to has come, with its errors if it has any */
} lp_frame_place;

/* Begins a segment. `misnumbered` is as the segment before it left it. */
void lp_frame_order_start(lp_frame_order *order, const lp_video_info *info, bool misnumbered);

/* Takes each packet and each loss, before it is decoded. False if memory is short. */
bool lp_frame_order_add(lp_frame_order *order, int64_t packet, const lp_packet_facts *facts);

/* Notes that the decoder refused a packet. Returns whether that is damage. */
bool lp_frame_order_fail(lp_frame_order *order, int64_t packet);

/* Takes each picture that the decoder gives. `dts` stands in for a timestamp that its packet lacks. */
lp_frame_place lp_frame_order_take(lp_frame_order *order, int64_t packet, int64_t dts, bool has_errors);

/* Counts the frames that are still missing. `end_time` is that of the next segment, or AV_NOPTS_VALUE.
 * Returns whether all that were promised have come. */
bool lp_frame_order_finish(lp_frame_order *order, int64_t end_time);

void lp_frame_order_free(lp_frame_order *order);

#endif
