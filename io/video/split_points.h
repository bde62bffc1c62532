/* Says, packet by packet, what the bitstream tells without decoding: where a fresh decoder can take over and
 * give the same frames, in which order pictures are shown, and which of them cannot be right.
 *
 * The container's key flag is not enough for a split: H.264 recovery points carry it too, and frames after
 * them depend on frames before. So the bitstream decides, and whatever is not known to be safe is not split.
 */
#ifndef LATCHPIPE_IO_VIDEO_SPLIT_POINTS_H
#define LATCHPIPE_IO_VIDEO_SPLIT_POINTS_H

#include "io/video/demuxer.h"

typedef enum lp_packet_role {
    LP_PACKET_INSIDE,  /* needs the decoder of the packets before it */
    LP_PACKET_START,   /* a fresh decoder can start here */
    LP_PACKET_OPEN,    /* the same, but leading pictures may follow: the key picture of an open GOP */
    LP_PACKET_LEADING, /* follows an open start, yet needs the decoder from before that start */
    LP_PACKET_USELESS, /* no decoder needs it */
    LP_PACKET_LOST,    /* not a packet: it stands for a part of the file that could not be read */
} lp_packet_role;

typedef struct lp_packet_facts {
    lp_packet_role role;
    bool needs_fresh_decoder; /* a start at which NVDEC would lose or misplace the pictures before it */
    bool software_only;       /* NVDEC may give other frames for it than libavcodec */

    bool shown;      /* it gives exactly one frame */
    bool uncounted;  /* how many frames it gives is not known */
    bool field;      /* it may be half of a frame */
    bool interlaced; /* its headers say so */
    bool key;        /* errors in earlier pictures end here */
    bool damaged;    /* its own data, or a picture that it may refer to, is corrupt or missing */

    bool ranked;     /* `rank` is known */
    int64_t rank;    /* rises in the order of display, with gaps */
    int layer;       /* its temporal layer */
    bool disposable; /* no later packet of its layer, or of a lower one, needs anything in it */

    int orientation; /* the EXIF code that turns its picture upright */
    lp_packet_time time;
} lp_packet_facts;

typedef struct lp_splitter lp_splitter;

/* NULL if memory is short. `info` must outlast the splitter. */
lp_splitter *lp_splitter_open(const lp_video_info *info);

/* Call it for every packet and every loss, in order. It may add to the packet. False if memory is short. */
bool lp_splitter_inspect(lp_splitter *splitter, AVPacket *packet, lp_demuxed found, lp_packet_facts *facts);

/* Adds to the packet just inspected what a fresh decoder has missed. False if memory is short. */
bool lp_splitter_prepare_start(const lp_splitter *splitter, AVPacket *packet);

/* Whether every packet of the codec is a picture that stands alone. */
bool lp_codec_is_intra(enum AVCodecID codec);

/* NULL is allowed. */
void lp_splitter_close(lp_splitter *splitter);

#endif
