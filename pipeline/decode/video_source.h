/* The parts of lp_video_source that have files of their own. The source's `own` is its lp_demuxer. */
#ifndef LATCHPIPE_PIPELINE_DECODE_VIDEO_SOURCE_H
#define LATCHPIPE_PIPELINE_DECODE_VIDEO_SOURCE_H

#include "io/video/cpu_decoder.h"
#include "pipeline/decode/decode_thread.h"
#include "pipeline/decode/packet_skipping.h"

/* What a decoder thread keeps between the segments of videos. */
typedef struct lp_video_decoders {
    lp_nvdec *session;
    lp_cpu_decoder *cpu;
    int cpu_threads;
    int64_t cpu_index; /* the first frame of the CPU decoder's last segment */
    int64_t packets;   /* how many have been numbered, in all segments */
    AVPacket *packet;
    lp_frame_order order;
    lp_skip_plan skips;
    lp_frame_pool downloads; /* for interlaced frames from NVDEC */
} lp_video_decoders;

latchpipe_status lp_split_video(const lp_input *input, latchpipe_error *error);

latchpipe_status lp_decode_video(lp_decoder *decoder);

void lp_video_decoders_close(void *decoders);

#endif
