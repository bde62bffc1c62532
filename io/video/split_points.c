#include "io/video/split_points.h"

#include "io/video/parameter_sets.h"

#include <libavutil/pixdesc.h>

/* What the NAL units of one packet are. */
typedef struct contents {
    lp_nal picture; /* its first slice; of kind LP_NAL_OTHER if there is none */
    bool has_sps, has_sets, ends_sequence, malformed, has_hole;
} contents;

struct lp_splitter {
    const lp_video_info *info;
    AVCodecContext *context;      /* the parser's, with the extradata now in force */
    AVCodecParserContext *parser; /* for H.264, HEVC and AV1 */
    lp_nal_syntax syntax;
    lp_parameter_sets sets;
    bool started;        /* a key picture has been seen */
    bool sequential;     /* nothing more is split */
    bool new_extradata;  /* the header's extradata has been replaced */
    bool sets_unsent;    /* a useless packet had parameter sets */
    bool after_open;     /* leading pictures belong to an open start */
    bool drop_skippable; /* RASL pictures need frames that do not exist */
    bool sequence_ended;
    contents last;     /* of the packet just inspected */
    int64_t sequences; /* how often the pictures' counts have started afresh */
};

bool lp_codec_is_intra(enum AVCodecID codec) {
    return codec == AV_CODEC_ID_MJPEG || codec == AV_CODEC_ID_PRORES || codec == AV_CODEC_ID_DNXHD ||
           codec == AV_CODEC_ID_DVVIDEO || codec == AV_CODEC_ID_JPEG2000;
}

static bool restart_parser(lp_splitter *splitter) {
    const AVCodecContext *context = splitter->context;
    enum AVCodecID codec = context->codec_id;
    splitter->syntax =
        lp_nal_syntax_of(codec == AV_CODEC_ID_HEVC, context->extradata, (size_t)context->extradata_size);
    if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC && codec != AV_CODEC_ID_AV1)
        return true;
    av_parser_close(splitter->parser);
    splitter->parser = av_parser_init((int)codec);
    if (splitter->parser)
        splitter->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    return splitter->parser != NULL;
}

lp_splitter *lp_splitter_open(const lp_video_info *info) {
    lp_splitter *splitter = calloc(1, sizeof *splitter);
    if (!splitter)
        return NULL;
    splitter->info = info;
    splitter->context = avcodec_alloc_context3(NULL);
    if (splitter->context && avcodec_parameters_to_context(splitter->context, info->parameters) >= 0 &&
        restart_parser(splitter))
        return splitter;
    lp_splitter_close(splitter);
    return NULL;
}

static bool take_new_extradata(lp_splitter *splitter, const AVPacket *packet) {
    AVCodecContext *context = splitter->context;
    for (int i = 0; i < packet->side_data_elems; i++) {
        const AVPacketSideData *side = &packet->side_data[i];
        if (side->type != AV_PKT_DATA_NEW_EXTRADATA)
            continue;
        av_free(context->extradata);
        context->extradata = av_mallocz(side->size + AV_INPUT_BUFFER_PADDING_SIZE);
        context->extradata_size = context->extradata ? (int)side->size : 0;
        if (!context->extradata)
            return false;
        memcpy(context->extradata, side->data, side->size);
        splitter->new_extradata = true;
        lp_parameter_sets_clear(&splitter->sets);
        return restart_parser(splitter);
    }
    return true;
}

static void segment_parser(lp_splitter *splitter, const AVPacket *packet) {
    uint8_t *unused_data = NULL;
    int unused_size = 0;
    splitter->parser->key_frame = 0;
    av_parser_parse2(splitter->parser, splitter->context, &unused_data, &unused_size, packet->data,
                     packet->size, AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
}

static bool read_units(lp_splitter *splitter, const AVPacket *packet, contents *found) {
    *found = (contents){.picture.kind = LP_NAL_OTHER};
    lp_nal_reader reader = lp_nal_begin(splitter->syntax, packet->data, (size_t)packet->size);
    bool any = false;
    for (lp_nal nal; lp_nal_next(&reader, &nal); any = true) {
        if (nal.kind >= LP_NAL_SLICE && found->picture.kind == LP_NAL_OTHER)
            found->picture = nal;
        if (nal.kind <= LP_NAL_PPS && !lp_parameter_sets_add(&splitter->sets, &nal))
            return false;
        found->has_sets |= nal.kind <= LP_NAL_PPS;
        found->has_hole |= nal.kind >= LP_NAL_SLICE && lp_nal_has_hole(&nal);
        found->has_sps |= nal.kind == LP_NAL_SPS;
        found->ends_sequence |= nal.kind == LP_NAL_END_OF_SEQUENCE;
    }
    found->malformed = reader.malformed || !any;
    return true;
}

static void inspect_h264(lp_splitter *splitter, const AVPacket *packet, const contents *found,
                         lp_packet_facts *facts) {
    segment_parser(splitter, packet);
    int structure = splitter->parser->picture_structure;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(splitter->parser->format);
    /* Two fields may or may not share a packet. And 4:4:4 is decoded according to the encoder's version,
     * which only the stream's first packet gives. */
    splitter->sequential |= structure == AV_PICTURE_STRUCTURE_TOP_FIELD ||
                            structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD ||
                            (layout && layout->nb_components > 1 && layout->log2_chroma_w == 0);
    if (found->picture.kind == LP_NAL_IDR)
        facts->role = LP_PACKET_START;
    if (!facts->shown) { /* libavcodec takes a packet with no picture for an error */
        facts->role = LP_PACKET_USELESS;
        splitter->sets_unsent |= found->has_sets;
    }
}

static void inspect_hevc(lp_splitter *splitter, const contents *found, lp_packet_facts *facts) {
    lp_nal_kind kind = found->picture.kind;
    if (kind == LP_NAL_IDR || kind == LP_NAL_CRA || kind == LP_NAL_BLA) {
        bool spliced = kind == LP_NAL_CRA && splitter->sequence_ended;
        bool open = kind == LP_NAL_CRA && splitter->started && !spliced;
        /* Both cases cancel an unknown number of the pictures that wait to be shown. */
        if (splitter->started && splitter->info->parameters->video_delay > 0)
            splitter->sequential |= spliced || found->picture.drops_earlier;
        facts->role = open ? LP_PACKET_OPEN : LP_PACKET_START;
        splitter->after_open = open;
        splitter->drop_skippable = !open;
    } else if (kind == LP_NAL_RASL && splitter->drop_skippable) {
        facts->role = LP_PACKET_USELESS;
        splitter->sets_unsent |= found->has_sets;
    } else if ((kind == LP_NAL_RASL || kind == LP_NAL_RADL) && splitter->after_open) {
        facts->role = LP_PACKET_LEADING;
        splitter->sets_unsent |= found->has_sets; /* the decoder that starts there will not see them */
    }
    splitter->sequence_ended = found->ends_sequence || (splitter->sequence_ended && !facts->shown);
}

static bool inspect_units(lp_splitter *splitter, AVPacket *packet, lp_packet_facts *facts) {
    contents found;
    if (!read_units(splitter, packet, &found))
        return false;
    splitter->last = found;
    if (found.has_hole)
        packet->flags |= AV_PKT_FLAG_CORRUPT;
    facts->shown = found.picture.kind != LP_NAL_OTHER || found.malformed;
    facts->software_only =
        found.malformed || splitter->new_extradata || (packet->flags & AV_PKT_FLAG_CORRUPT);
    if (splitter->syntax.hevc)
        inspect_hevc(splitter, &found, facts);
    else
        inspect_h264(splitter, packet, &found, facts);

    bool start = facts->role == LP_PACKET_START || facts->role == LP_PACKET_OPEN;
    if (start && splitter->started && splitter->sets.forgot && !found.has_sps)
        facts->role = LP_PACKET_INSIDE;
    if (!splitter->sets_unsent || facts->role == LP_PACKET_USELESS || facts->role == LP_PACKET_LEADING)
        return true;
    splitter->sets_unsent = false;
    return lp_parameter_sets_replay(&splitter->sets, splitter->syntax, packet);
}

/* RFC 6386, section 9.1. */
static void inspect_vp8(const AVPacket *packet, lp_packet_facts *facts) {
    enum { INTER_FRAME = 0x01, SHOW_FRAME = 0x10 };
    facts->shown = packet->data[0] & SHOW_FRAME;
    facts->role = packet->data[0] & INTER_FRAME ? LP_PACKET_INSIDE : LP_PACKET_START;
}

/* The VP9 specification, section 6.2 and annex B. A superframe holds hidden frames and then a shown one. */
static void inspect_vp9(const AVPacket *packet, lp_packet_facts *facts) {
    enum { PROFILE_3 = 0x30, SHOW_EXISTING = 0x08, INTER_FRAME = 0x04, SHOW_FRAME = 0x02, INDEX_MARK = 0xC0 };
    int header = packet->data[0];
    if ((header & PROFILE_3) == PROFILE_3)
        header <<= 1; /* past a reserved bit */
    bool superframe = (packet->data[packet->size - 1] & 0xE0) == INDEX_MARK;
    facts->shown = superframe || (header & (SHOW_EXISTING | SHOW_FRAME));
    facts->role = header & (SHOW_EXISTING | INTER_FRAME) ? LP_PACKET_INSIDE : LP_PACKET_START;
}

static bool inspect_codec(lp_splitter *splitter, AVPacket *packet, lp_packet_facts *facts) {
    enum AVCodecID codec = splitter->context->codec_id;
    if (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC)
        return inspect_units(splitter, packet, facts);
    if (codec == AV_CODEC_ID_VP8) {
        inspect_vp8(packet, facts);
    } else if (codec == AV_CODEC_ID_VP9) {
        inspect_vp9(packet, facts);
    } else if (codec == AV_CODEC_ID_AV1) {
        segment_parser(splitter, packet);
        if (splitter->parser->key_frame == 1 && (packet->flags & AV_PKT_FLAG_KEY))
            facts->role = LP_PACKET_START;
    } else if (lp_codec_is_intra(codec)) {
        facts->role = LP_PACKET_START;
    } else {
        splitter->sequential = true;
    }
    return true;
}

bool lp_splitter_inspect(lp_splitter *splitter, AVPacket *packet, lp_packet_facts *facts) {
    *facts = (lp_packet_facts){.role = LP_PACKET_INSIDE, .shown = true, .software_only = true};
    if (!take_new_extradata(splitter, packet) || !inspect_codec(splitter, packet, facts))
        return false;
    if (facts->role == LP_PACKET_USELESS)
        return true;
    /* A frame with no timestamp takes its time from the packets around it. */
    splitter->sequential |= facts->shown && splitter->info->timed && packet->pts == AV_NOPTS_VALUE;
    splitter->started |= facts->role == LP_PACKET_START;
    facts->shown &= !(packet->flags & AV_PKT_FLAG_DISCARD);
    facts->uncounted = splitter->sequential || !splitter->started;
    facts->software_only |= facts->uncounted;
    if (splitter->sequential && facts->role != LP_PACKET_LEADING)
        facts->role = LP_PACKET_INSIDE;
    return true;
}

bool lp_splitter_order(lp_splitter *splitter, const AVPacket *packet, lp_picture_order *order) {
    const contents *found = &splitter->last;
    if (found->picture.kind < LP_NAL_SLICE)
        return false;
    if (splitter->syntax.hevc) /* it reads the whole packet, so splitting does without it */
        segment_parser(splitter, packet);
    splitter->sequences += found->picture.kind == LP_NAL_IDR || found->picture.kind == LP_NAL_BLA;
    *order = (lp_picture_order){
        .rank = splitter->sequences * (INT64_C(1) << 32) + splitter->parser->output_picture_number,
        .layer = found->picture.layer,
        .disposable = found->picture.unreferenced && !found->has_sets && !found->ends_sequence};
    return true;
}

bool lp_splitter_prepare_start(const lp_splitter *splitter, AVPacket *packet) {
    const AVCodecContext *context = splitter->context;
    if (splitter->new_extradata && !av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL)) {
        uint8_t *side = av_packet_new_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, context->extradata_size);
        if (!side)
            return false;
        memcpy(side, context->extradata, (size_t)context->extradata_size);
    }
    return lp_parameter_sets_replay(&splitter->sets, splitter->syntax, packet);
}

void lp_splitter_close(lp_splitter *splitter) {
    if (!splitter)
        return;
    lp_parameter_sets_clear(&splitter->sets);
    av_parser_close(splitter->parser);
    avcodec_free_context(&splitter->context);
    free(splitter);
}
