#include "io/video/truncation.h"

#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <unistd.h>

enum { MAX_MATROSKA_GAP = 1024 }; /* bytes between two blocks; their own headers take a few dozen */

lp_loss_watch lp_watch_losses(AVFormatContext *format, AVStream *stream, const lp_byte_source *bytes) {
    return (lp_loss_watch){.format = format,
                           .stream = stream,
                           .bytes = bytes,
                           .needs_every_stream = av_match_name("matroska", format->iformat->name)};
}

const AVIndexEntry *lp_mp4_sample(const AVFormatContext *format, AVStream *stream, bool last) {
    if (!stream || !av_match_name("mov", format->iformat->name))
        return NULL;
#if LIBAVFORMAT_VERSION_MAJOR < 59
    return stream->nb_index_entries ? &stream->index_entries[last ? stream->nb_index_entries - 1 : 0] : NULL;
#else
    return avformat_index_get_entry(stream, last ? avformat_index_get_entries_count(stream) - 1 : 0);
#endif
}

/* A GIF's last picture ends with a 0, and a trailer usually follows. Packets cannot tell: newer demuxers only
 * parse. */
static bool lacks_gif_ending(const lp_loss_watch *watch) {
    char tail[1024];
    int64_t start = FFMAX(watch->bytes->size - (int64_t)sizeof tail, 0);
    ssize_t size = pread(watch->bytes->descriptor, tail, sizeof tail, start);
    return size > 0 && tail[size - 1] != 0 && !memmem(tail, size, "\0;", 2);
}

/* These formats declare no size, and their demuxers drop an unfinished last part without an error. Padding
 * after a GIF's trailer, and junk before a transport stream's first packet, are no cuts. */
static bool ends_in_part(const lp_loss_watch *watch) {
    const char *name = watch->format->iformat->name;
    int64_t size = watch->bytes->size, end = watch->last_end, unit = 0;
    if (av_match_name(name, "yuv4mpegpipe"))
        return end > 0 && size > end;
    if (av_match_name(name, "gif"))
        return lacks_gif_ending(watch);
    return av_opt_get_int(watch->format, "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &unit) >= 0 && unit > 0 &&
           size % unit != 0 && (size - watch->last_start) % unit != 0;
}

bool lp_is_cut_short(const lp_loss_watch *watch) {
    int64_t size = lp_container_declared_size(watch->bytes->head, watch->bytes->head_size);
    const AVIndexEntry *last = lp_mp4_sample(watch->format, watch->stream, true);
    if (last)
        size = av_sat_add64(last->pos, last->size);
    /* A Matroska recording that was never closed declares no size, and ends in a part of a block. */
    bool ends_in_block =
        size == 0 && watch->needs_every_stream && watch->bytes->size - watch->read_up_to > MAX_MATROSKA_GAP;
    return watch->bytes->has_size && (size > watch->bytes->size || ends_in_block || ends_in_part(watch));
}

/* Laced packets share one position. */
bool lp_follows_gap(lp_loss_watch *watch, const AVPacket *packet) {
    if (packet->pos < 0)
        return false;
    watch->last_start = packet->pos;
    watch->last_end = packet->pos + packet->size;
    if (!watch->needs_every_stream)
        return false;
    bool gap = watch->read_up_to > 0 && packet->pos - watch->read_up_to > MAX_MATROSKA_GAP;
    watch->read_up_to = FFMAX(watch->read_up_to, packet->pos) + packet->size;
    for (int i = 0; i < packet->side_data_elems; i++)
        watch->read_up_to += (int64_t)packet->side_data[i].size;
    return gap;
}
