/* DJI's drones have written these layouts, each among other fields:
 *
 *   [latitude: 59.3] [longitude: 18.2] [rel_alt: 1.3 abs_alt: 132.8]    also "longtitude", and "altitude"
 *   GPS (18.2, 59.3, 17), D 5.0m, H 1.3m                                the third number counts satellites
 *   GPS(18.2,59.3,17) BAROMETER:1.3                                     also "Hb:", and "RTK" for "GPS"
 *   GPS(59.3,18.2,132.8M)                                               with a unit, the latitude is first */
#include "io/video/subtitles.h"

#include "common/errors.h"
#include "io/video/demuxer.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <limits.h>
#include <sys/stat.h>

enum { MAX_TEXT = 2048, MOV_TEXT_HEADER = 2 };
static const double REACH = 1.5; /* seconds for which a position holds; some drones write one a second */

/* Reads a plain decimal, whatever the locale, and moves past it. NaN if there is none. */
static double take_number(const char **at, bool needs_point) {
    const char *text = *at + strspn(*at, " \t");
    double value = 0, divisor = *text == '-' ? -1 : 1;
    bool has_point = false;
    text += *text == '-' || *text == '+';
    if (!av_isdigit(*text))
        return NAN;
    for (; av_isdigit(*text) || (*text == '.' && !has_point); text++) {
        if (*text != '.')
            value = 10 * value + (*text - '0'), divisor *= has_point ? 10 : 1;
        has_point |= *text == '.';
    }
    *at = text;
    return (has_point || !needs_point) && isfinite(value) ? value / divisor : NAN;
}

/* Where the text goes on after a word that is followed by `sign`, or NULL. */
static const char *after_word(const char *text, const char *word, char sign) {
    for (const char *at = text; (at = av_stristr(at, word)); at++) {
        const char *end = at + strlen(word);
        bool starts_word = at == text || av_tolower(at[-1]) < 'a' || av_tolower(at[-1]) > 'z';
        end += sign == ' ' ? 0 : strspn(end, " \t");
        if (starts_word && *end == sign)
            return end + 1;
    }
    return NULL;
}

/* The number after the first of the words that the text has. */
static double labelled(const char *text, const char *const *words, bool needs_point) {
    for (; *words; words++) {
        const char *at = after_word(text, *words, strlen(*words) == 1 ? ' ' : ':');
        if (at)
            return take_number(&at, needs_point);
    }
    return NAN;
}

static lp_position in_brackets(const char *at, double altitude) {
    double numbers[3] = {NAN, NAN, NAN};
    for (int i = 0; i < 3 && (i == 0 || *at++ == ','); i++) {
        numbers[i] = take_number(&at, i < 2);
        at += strspn(at, " \t");
        if (!*at)
            return (lp_position){0};
    }
    if (isnan(numbers[2]) || av_tolower(*at) != 'm')
        return (lp_position){numbers[1], numbers[0], altitude};
    return (lp_position){numbers[0], numbers[1], isnan(altitude) ? numbers[2] : altitude};
}

lp_position lp_position_in_subtitle(const char *bytes, size_t size) {
    static const char *const latitudes[] = {"latitude", NULL};
    static const char *const longitudes[] = {"longitude", "longtitude", NULL};
    static const char *const altitudes[] = {"abs_alt", "altitude", "rel_alt", "BAROMETER", "Hb", "H", NULL};
    char text[MAX_TEXT];
    if (size >= sizeof text)
        return (lp_position){0};
    memcpy(text, bytes, size);
    text[size] = 0;
    lp_position position = {labelled(text, latitudes, true), labelled(text, longitudes, true),
                            labelled(text, altitudes, false)};
    const char *brackets = after_word(text, "RTK", '(');
    if (!brackets)
        brackets = after_word(text, "GPS", '(');
    if (brackets && !lp_position_is_known(position))
        position = in_brackets(brackets, position.altitude);
    return lp_position_is_known(position) ? position : (lp_position){0};
}

typedef struct fix {
    double time; /* in seconds, as the frames have it */
    lp_position position;
} fix;

typedef struct flight_log {
    fix *fixes; /* by rising time */
    int count;
    double offset; /* a file of subtitles counts its time from the first frame */
} flight_log;

static bool is_text(const AVStream *stream) {
    const AVCodecDescriptor *codec = avcodec_descriptor_get(stream->codecpar->codec_id);
    return codec && codec->props & AV_CODEC_PROP_TEXT_SUB;
}

static latchpipe_status add_fix(flight_log *log, const AVStream *stream, const AVPacket *packet,
                                latchpipe_error *error) {
    int header = stream->codecpar->codec_id == AV_CODEC_ID_MOV_TEXT ? MOV_TEXT_HEADER : 0;
    if (!is_text(stream) || packet->size <= header || packet->pts == AV_NOPTS_VALUE)
        return LATCHPIPE_OK;
    const fix found = {
        log->offset + (double)packet->pts * av_q2d(stream->time_base),
        lp_position_in_subtitle((const char *)packet->data + header, (size_t)(packet->size - header))};
    if (!lp_position_is_known(found.position) ||
        (log->count && found.time <= log->fixes[log->count - 1].time))
        return LATCHPIPE_OK;
    return av_dynarray2_add((void **)&log->fixes, &log->count, sizeof found, (const uint8_t *)&found)
               ? LATCHPIPE_OK
               : lp_out_of_memory(error);
}

static latchpipe_status read_fixes(void *user, AVFormatContext *format, latchpipe_error *error) {
    flight_log *log = user;
    bool has_text = false;
    for (unsigned i = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        stream->discard = is_text(stream) ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
        has_text |= is_text(stream);
    }
    AVPacket *packet = av_packet_alloc();
    latchpipe_status status = packet ? LATCHPIPE_OK : lp_out_of_memory(error);
    while (!status && has_text && av_read_frame(format, packet) >= 0) {
        status = add_fix(log, format->streams[packet->stream_index], packet, error);
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    return status;
}

static latchpipe_status note_start(void *user, AVFormatContext *format, latchpipe_error *error) {
    (void)error;
    flight_log *log = user;
    int stream = avformat_find_stream_info(format, NULL) < 0
                     ? -1
                     : av_find_best_stream(format, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    if (stream >= 0 && format->streams[stream]->start_time != AV_NOPTS_VALUE)
        log->offset =
            (double)format->streams[stream]->start_time * av_q2d(format->streams[stream]->time_base);
    return LATCHPIPE_OK;
}

static latchpipe_status read_file_beside(flight_log *log, const char *video, const char *extension,
                                         latchpipe_error *error) {
    const char *dot = strrchr(av_basename(video), '.');
    char path[PATH_MAX];
    struct stat facts;
    int length = snprintf(path, sizeof path, "%.*s%s", dot ? (int)(dot - video) : INT_MAX, video, extension);
    if (length >= (int)sizeof path || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return LATCHPIPE_OK;
    latchpipe_status status = lp_visit_container(video, note_start, log, error);
    return status ? status : lp_visit_container(path, read_fixes, log, error);
}

static lp_position position_at(const flight_log *log, double time) {
    int low = 0, high = log->count - 1; /* end as the fixes before and after, or the nearest two */
    while (high - low > 1)
        *(log->fixes[(low + high) / 2].time <= time ? &low : &high) = (low + high) / 2;
    const fix *before = &log->fixes[low], *after = &log->fixes[high];
    double since = time - before->time, until = after->time - time;
    if (since > 0 && until > 0 && since + until <= 2 * REACH) {
        double share = since / (since + until);
        lp_position from = before->position, to = after->position;
        return (lp_position){
            from.latitude + share * (to.latitude - from.latitude),
            remainder(from.longitude + share * remainder(to.longitude - from.longitude, 360), 360),
            from.altitude + share * (to.altitude - from.altitude)};
    }
    const fix *nearest = fabs(since) <= fabs(until) ? before : after;
    return fabs(nearest->time - time) <= REACH ? nearest->position : (lp_position){0};
}

latchpipe_status lp_locate_frames(const char *video, const latchpipe_frame *frames, int64_t count,
                                  lp_position *positions, latchpipe_error *error) {
    flight_log log = {0};
    latchpipe_status status = lp_visit_container(video, read_fixes, &log, error);
    if (!status && !log.count)
        status = read_file_beside(&log, video, ".SRT", error);
    if (!status && !log.count)
        status = read_file_beside(&log, video, ".srt", error);
    for (int64_t i = 0; i < count; i++)
        positions[i] = log.count ? position_at(&log, frames[i].time) : (lp_position){0};
    av_free(log.fixes);
    return status;
}
