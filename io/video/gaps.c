#include "io/video/gaps.h"

#include <ctype.h>
#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>

enum { TS_PACKET_BYTES = 188, TS_SYNC_BYTE = 0x47, ASF_PACKET_MARK = 0x82, AVI_HEADER_BYTES = 8 };
enum { MAX_REPEATED_HEADER = 4096 };
enum { SCAN_BYTES = 1 << 16, ZERO_RUN_BYTES = 2048 }; /* a DVD's navigation packs have 1,000 zeros in a row */

static int count_index_entries(AVStream *stream) {
#if LIBAVFORMAT_VERSION_MAJOR < 59
    return stream->nb_index_entries;
#else
    return avformat_index_get_entries_count(stream);
#endif
}

const AVIndexEntry *lp_index_entry(AVStream *stream, int number) {
    int count = count_index_entries(stream);
    number = number < 0 ? count - 1 : number;
#if LIBAVFORMAT_VERSION_MAJOR < 59
    return number >= 0 && number < count ? &stream->index_entries[number] : NULL;
#else
    return avformat_index_get_entry(stream, number);
#endif
}

/* Whether one of the container's equal packets, from `first` on, does not begin with `mark`. */
static bool lacks_mark(lp_gap_watch *watch, int64_t first, int64_t up_to, uint8_t mark) {
    uint8_t bytes[SCAN_BYTES];
    while (first < up_to) {
        int64_t size =
            (int64_t)lp_byte_source_peek(watch->bytes, first, bytes, FFMIN(up_to - first, SCAN_BYTES));
        int64_t at = 0;
        for (; at < size; at += watch->packet_size)
            if (bytes[at] != mark)
                return true;
        first = size > 0 ? first + at : up_to;
    }
    return false;
}

/* The continuity counters have 4 bits, so they miss one loss in 16. libavformat's positions are those of a
 * packet's end less its size, so the sync byte comes after whatever the packet has beyond 188 bytes. */
static bool lacks_ts_sync(lp_gap_watch *watch, int64_t up_to) {
    return lacks_mark(watch, watch->last_start + watch->packet_size - TS_PACKET_BYTES, up_to, TS_SYNC_BYTE);
}

/* Whether the first break in the stream's continuity counter after `position` is where two files were joined:
 * a frame ends there, which stuffing shows, and the next begins with a counter of 0. */
static bool is_ts_join(lp_gap_watch *watch, int64_t position) {
    enum { STARTS_FRAME = 0x40, HAS_STUFFING = 0x20, HAS_PAYLOAD = 0x10, COUNTER = 0x0F, STREAM_ID = 0x1FFF };
    int last = -1;
    uint8_t header[4];
    for (int64_t at = position + watch->packet_size - TS_PACKET_BYTES;
         at < avio_tell(watch->bytes->context) && lp_byte_source_peek(watch->bytes, at, header, 4) == 4;
         at += watch->packet_size) {
        if ((AV_RB16(header + 1) & STREAM_ID) != watch->stream->id || !(header[3] & HAS_PAYLOAD))
            continue;
        if (last >= 0 && (header[3] & COUNTER) != ((last + 1) & COUNTER))
            return (last & HAS_STUFFING) && (header[1] & STARTS_FRAME) && !(header[3] & COUNTER);
        last = header[3];
    }
    return false;
}

/* Nearly every ASF file begins each packet with the same flags for error correction. The first frame after a
 * gap may have the position at which the demuxer began to search. */
static bool lacks_asf_mark(lp_gap_watch *watch, int64_t up_to) {
    return !lacks_mark(watch, watch->last_start, watch->last_start + 1, ASF_PACKET_MARK) &&
           lacks_mark(watch, watch->last_start, up_to + 1, ASF_PACKET_MARK);
}

/* Whether the bytes at `offset` into a gap are zeros. A packet's position may be that of its header, which
 * `offset` passes. */
static bool begins_with_zeros(lp_gap_watch *watch, int offset, size_t size) {
    static const uint8_t zeros[32];
    uint8_t bytes[sizeof zeros];
    return lp_byte_source_peek(watch->bytes, watch->read_up_to + offset, bytes, size) == size &&
           memcmp(bytes, zeros, size) == 0;
}

/* A short gap is corrupt too if it begins with zeros, as no element does. Only after video is its beginning
 * known exactly, since sound may be laced. */
static bool exceeds_matroska_headers(lp_gap_watch *watch, int64_t up_to) {
    enum { BLOCK_HEADER_BYTES = 4, USUAL_GAP = 24 };
    int64_t gap = up_to - watch->read_up_to;
    return gap > LP_MAX_MATROSKA_GAP ||
           (gap > USUAL_GAP && watch->last_was_video && begins_with_zeros(watch, BLOCK_HEADER_BYTES, 8));
}

/* Padding, lists and indexes may lie between AVI's chunks, but each of them begins with a name. */
static bool lacks_avi_chunk(lp_gap_watch *watch, int64_t up_to) {
    uint8_t name[4];
    int64_t next = FFALIGN(watch->read_up_to, 2);
    if (up_to - next <= 2 * AVI_HEADER_BYTES || lp_byte_source_peek(watch->bytes, next, name, 4) < 4)
        return false;
    return !isalnum(name[1]) || !isalnum(name[2]) || !isalnum(name[3]);
}

static bool has_zero_run(lp_gap_watch *watch, int64_t up_to) {
    static const uint8_t zeros[ZERO_RUN_BYTES];
    uint8_t bytes[SCAN_BYTES];
    if (up_to - watch->read_up_to < ZERO_RUN_BYTES)
        return false;
    size_t size = lp_byte_source_peek(watch->bytes, watch->read_up_to, bytes,
                                      FFMIN(up_to - watch->read_up_to, SCAN_BYTES));
    return memmem(bytes, size, zeros, sizeof zeros);
}

/* Whether a sound program stream may have long runs of zeros: as silent PCM, or as the empty sectors of a
 * Video CD. Such a disc's stream has a pack in each sector, and a RIFF header if it was copied with the
 * sectors' own. */
static bool may_hold_zeros(const lp_gap_watch *watch) {
    enum { CD_SECTOR_BYTES = 2324, PACK_START_CODE = 0x1BA };
    uint8_t second_sector[4] = {0};
    lp_byte_source_peek(watch->bytes, CD_SECTOR_BYTES, second_sector, sizeof second_sector);
    bool found = AV_RB32(second_sector) == PACK_START_CODE || memcmp(watch->bytes->head, "RIFF", 4) == 0;
    for (unsigned i = 0; i < watch->format->nb_streams; i++)
        found |= av_strstart(avcodec_get_name(watch->format->streams[i]->codecpar->codec_id), "pcm_", NULL);
    return found;
}

/* FLV and NUT have nothing between packets but short repeats of their headers. The first may be of any
 * length. */
static bool exceeds_stream_headers(lp_gap_watch *watch, int64_t up_to) {
    enum { TAG_HEADER_BYTES = 16, USUAL_GAP = 64 };
    int64_t gap = watch->last_start >= 0 ? up_to - watch->read_up_to : 0;
    return gap > MAX_REPEATED_HEADER || has_zero_run(watch, up_to) ||
           (gap > USUAL_GAP && begins_with_zeros(watch, TAG_HEADER_BYTES, 32));
}

bool lp_share_zeroed_stretch(enum AVCodecID codec, const AVPacket *packet, const AVPacket *next) {
    static const uint8_t zeros[16];
    const AVCodecDescriptor *about = avcodec_descriptor_get(codec);
    return next->size >= (int)sizeof zeros && memcmp(next->data, zeros, sizeof zeros) == 0 &&
           packet->data[packet->size - 1] == 0 && about && (about->props & AV_CODEC_PROP_LOSSY);
}

lp_gap_watch lp_watch_gaps(AVFormatContext *format, AVStream *stream, lp_byte_source *bytes,
                           int64_t header_end, bool has_index) {
    lp_gap_watch watch = {
        format, stream, bytes, .read_up_to = header_end, .last_start = -1, .has_index = has_index};
    const char *name = format->iformat->name;
    if (av_opt_get_int(format, "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &watch.packet_size) >= 0 &&
        watch.packet_size >= TS_PACKET_BYTES) {
        watch.is_corrupt = lacks_ts_sync;
    } else if (av_match_name(name, "asf") && format->packet_size > 0) {
        watch.packet_size = format->packet_size;
        watch.is_corrupt = lacks_asf_mark;
    } else if (av_match_name("matroska", name)) {
        watch.is_corrupt = exceeds_matroska_headers;
    } else if (av_match_name(name, "avi")) {
        watch.is_corrupt = lacks_avi_chunk;
    } else if (av_match_name(name, "flv,nut")) {
        watch.is_corrupt = exceeds_stream_headers;
    } else if (av_match_name(name, "ogg") || (av_match_name(name, "mpeg") && !may_hold_zeros(&watch))) {
        watch.is_corrupt = has_zero_run;
    }
    watch.needs_every_stream = watch.is_corrupt && !watch.packet_size;
    return watch;
}

/* The number of the index entry of the AVI chunk that holds `packet`, or -1. */
static int find_avi_entry(AVStream *stream, const AVPacket *packet) {
    for (int low = 0, high = count_index_entries(stream); low < high;) {
        int middle = low + (high - low) / 2;
        int64_t position = lp_index_entry(stream, middle)->pos + AVI_HEADER_BYTES;
        if (position == packet->pos)
            return middle;
        if (position < packet->pos)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

/* Whether the index has a frame at every step in time from entry `first` to the one after `last`. */
static bool is_evenly_spaced(AVStream *stream, int first, int last) {
    const AVIndexEntry *from = lp_index_entry(stream, first), *to = lp_index_entry(stream, last);
    const AVIndexEntry *next = lp_index_entry(stream, last + 1);
    return !next || to->timestamp - from->timestamp == (last - first) * (next->timestamp - to->timestamp);
}

/* AVI has no timestamps: the demuxer counts chunks, and so falls behind at each gap. The file's index still
 * has every chunk. Returns whether the count has fallen further behind. */
static bool retime_from_index(lp_gap_watch *watch, AVPacket *packet) {
    int number = find_avi_entry(watch->stream, packet);
    const AVIndexEntry *entry = number < 0 ? NULL : lp_index_entry(watch->stream, number);
    if (packet->dts == AV_NOPTS_VALUE)
        return false;
    bool fell_behind = entry && entry->timestamp - packet->dts > watch->lost_ticks;
    if (fell_behind)
        watch->lost_ticks = entry->timestamp - packet->dts;
    if (entry && (fell_behind || watch->gap_since_frame))
        watch->count_is_lost |= !is_evenly_spaced(watch->stream, watch->last_entry, number);
    watch->last_entry = FFMAX(number, watch->last_entry);
    if (watch->lost_ticks == 0)
        return false;
    packet->dts += watch->lost_ticks;
    packet->pts += packet->pts == AV_NOPTS_VALUE ? 0 : watch->lost_ticks;
    if (entry)
        packet->flags =
            (packet->flags & ~AV_PKT_FLAG_KEY) | (entry->flags & AVINDEX_KEYFRAME ? AV_PKT_FLAG_KEY : 0);
    return fell_behind;
}

bool lp_follows_gap(lp_gap_watch *watch, AVPacket *packet) {
    bool is_video = packet->stream_index == watch->stream->index,
         is_avi = watch->is_corrupt == lacks_avi_chunk;
    if (packet->pos < 0 || (!is_video && !watch->needs_every_stream))
        return false;
    if (watch->is_corrupt == lacks_ts_sync && (packet->flags & AV_PKT_FLAG_CORRUPT) &&
        is_ts_join(watch, packet->pos))
        packet->flags &= ~AV_PKT_FLAG_CORRUPT;
    /* A stream of equal packets may be joined anywhere, and an AVI's index shows a gap at its start. */
    bool can_tell = watch->last_start >= 0 || (watch->needs_every_stream && !is_avi);
    bool gap = watch->is_corrupt && can_tell && watch->is_corrupt(watch, packet->pos);
    watch->count_is_lost |= gap && is_avi && !watch->has_index;
    watch->gap_since_frame |= gap;
    if (is_avi && is_video)
        gap |= retime_from_index(watch, packet);
    watch->gap_since_frame &= !is_video;
    watch->last_was_video = is_video && packet->side_data_elems == 0;
    watch->last_start = packet->pos;
    watch->last_end = packet->pos + packet->size;
    /* Matroska's laced packets share one position. */
    watch->read_up_to = (is_avi ? packet->pos : FFMAX(watch->read_up_to, packet->pos)) + packet->size;
    for (int i = 0; !is_avi && i < packet->side_data_elems; i++)
        watch->read_up_to += (int64_t)packet->side_data[i].size;
    return gap;
}
