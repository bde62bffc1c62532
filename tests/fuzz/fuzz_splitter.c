/* Fuzzes the splitter, with its readers of NAL units, parameter sets and slice headers. The input is a byte
 * that chooses the codec, and then pieces, each after a byte of length and a byte of flags. The first piece
 * is the extradata.
 */
#include "io/video/split_points.h"

enum { NEW_EXTRADATA = 0x80, PACKET_FLAGS = AV_PKT_FLAG_KEY | AV_PKT_FLAG_CORRUPT | AV_PKT_FLAG_DISCARD };

static void inspect(lp_splitter *splitter, const uint8_t *piece, int size, int flags) {
    AVPacket *packet = av_packet_alloc();
    if (av_new_packet(packet, size) < 0)
        abort();
    memcpy(packet->data, piece, (size_t)size);
    packet->flags = flags & PACKET_FLAGS;
    if (flags & NEW_EXTRADATA)
        memcpy(av_packet_new_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, size), piece, (size_t)size);
    lp_packet_facts facts;
    if (!lp_splitter_inspect(splitter, packet, (lp_demuxed){.next = packet}, &facts) ||
        !lp_splitter_prepare_start(splitter, packet))
        abort();
    /* What is added goes in front, and the packet's own bytes stay as they were. */
    if (packet->size < size || memcmp(packet->data + packet->size - size, piece, (size_t)size) != 0)
        abort();
    av_packet_free(&packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const enum AVCodecID codecs[] = {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_VP8,
                                            AV_CODEC_ID_VP9};
    if (size < 3 || size < 3U + data[1])
        return 0;
    av_log_set_level(AV_LOG_QUIET);
    uint8_t extradata[UINT8_MAX + AV_INPUT_BUFFER_PADDING_SIZE] = {0};
    memcpy(extradata, data + 3, data[1]);
    AVCodecParameters *parameters = avcodec_parameters_alloc();
    parameters->codec_type = AVMEDIA_TYPE_VIDEO;
    parameters->codec_id = codecs[data[0] % FF_ARRAY_ELEMS(codecs)];
    parameters->video_delay = data[2] & 1;
    parameters->extradata = av_memdup(extradata, sizeof extradata);
    parameters->extradata_size = data[1];
    lp_video_info info = {.parameters = parameters};
    lp_splitter *splitter = lp_splitter_open(&info);
    for (size_t at = 3U + data[1]; at + 2 <= size && at + 2 + data[at] <= size; at += 2U + data[at])
        if (data[at] > 0)
            inspect(splitter, data + at + 2, data[at], data[at + 1]);
    lp_splitter_close(splitter);
    avcodec_parameters_free(&parameters);
    return 0;
}
