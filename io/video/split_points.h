/* Says, packet by packet, where a fresh decoder can take over a stream and give the same frames.
 *
 * The container's key flag is not enough: H.264 recovery points carry it too, and frames after them depend
 * on frames before. So the bitstream decides, and whatever is not known to be safe is not split. */
#ifndef LATCHPIPE_IO_VIDEO_SPLIT_POINTS_H
#define LATCHPIPE_IO_VIDEO_SPLIT_POINTS_H

#include "io/video/demuxer.h"

typedef enum lp_packet_role {
    LP_PACKET_INSIDE,  /* needs the decoder of the packets before it */
    LP_PACKET_START,   /* a fresh decoder can start here */
    LP_PACKET_OPEN,    /* the same, but leading pictures may follow */
    LP_PACKET_LEADING, /* follows an open start, yet needs the decoder from before that start */
    LP_PACKET_USELESS, /* no decoder needs it */
} lp_packet_role;

typedef struct lp_packet_facts {
    lp_packet_role role;
    bool shown;         /* it gives exactly one frame */
    bool uncounted;     /* how many frames it gives is not known */
    bool software_only; /* NVDEC may give other frames for it than libavcodec */
} lp_packet_facts;

/* What decides whether a picture can be left undecoded. */
typedef struct lp_picture_order {
    int64_t rank;    /* rises in the order of display, with gaps */
    int layer;       /* its temporal layer */
    bool disposable; /* no later packet of its layer, or of a lower one, needs anything in it */
} lp_picture_order;

typedef struct lp_splitter lp_splitter;

/* NULL if memory is short. `info` must outlast the splitter. */
lp_splitter *lp_splitter_open(const lp_video_info *info);

/* Call it for every packet, in order. It may add to the packet. False if memory is short. */
bool lp_splitter_inspect(lp_splitter *splitter, AVPacket *packet, lp_packet_facts *facts);

/* Describes the packet just inspected. Call it for every packet or for none. False unless that is a picture
 * of H.264 or HEVC. */
bool lp_splitter_order(lp_splitter *splitter, const AVPacket *packet, lp_picture_order *order);

/* Adds to the packet just inspected what a fresh decoder has missed. False if memory is short. */
bool lp_splitter_prepare_start(const lp_splitter *splitter, AVPacket *packet);

/* Whether every packet of the codec is a picture that stands alone. */
bool lp_codec_is_intra(enum AVCodecID codec);

/* NULL is allowed. */
void lp_splitter_close(lp_splitter *splitter);

#endif
