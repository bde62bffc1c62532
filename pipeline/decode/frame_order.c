#include "pipeline/decode/frame_order.h"

enum {
    MAX_DELAY = 256,        /* packets. No frame is reordered by more, or held longer by a decoder */
    NEAR_LOSS_PACKETS = 20, /* after a loss, the demuxer may guess timestamps for this long */
};
static const double JITTER = 0.25; /* of a frame's duration */

void lp_frame_order_start(lp_frame_order *order, const lp_video_info *info, bool misnumbered) {
    *order = (lp_frame_order){.frames = order->frames,
                              .capacity = order->capacity,
                              .info = info,
                              .first_key = INT64_MAX,
                              .last_time = AV_NOPTS_VALUE,
                              .failed_packet = -1,
                              .last_dropped = -1,
                              .misnumbered = misnumbered};
}

static bool is_timed_before(const lp_packet_facts *a, const lp_packet_facts *b) {
    int64_t time = lp_player_time(a->time);
    return time != AV_NOPTS_VALUE && time < lp_player_time(b->time);
}

/* Order counts decide, since some files have timestamps in the order of decoding. After damage, they may be
 * of another sequence than they seem. */
static bool is_shown_before(const lp_packet_facts *a, const lp_packet_facts *b) {
    bool timed = a->time.pts != AV_NOPTS_VALUE && b->time.pts != AV_NOPTS_VALUE;
    if (!a->ranked || !b->ranked || (timed && (a->damaged || b->damaged)))
        return is_timed_before(a, b);
    return a->rank < b->rank;
}

/* The frames that a decoder holds back at a fault are shown after it. One with no timestamp then takes its
 * time from a packet on the other side. */
static void doubt_held_frames(lp_frame_order *order, lp_doubt doubt) {
    int held = order->info->parameters->video_delay;
    for (int i = order->count - 1; i >= order->first && held > 0; i--) {
        lp_expected_frame *frame = &order->frames[i];
        bool lacks_timestamp = order->info->timed && frame->facts.time.pts == AV_NOPTS_VALUE;
        frame->doubt = FFMAX(frame->doubt, doubt);
        frame->facts.damaged |= lacks_timestamp;
        held -= lacks_timestamp || !order->lacks_timestamps;
    }
}

static bool insert(lp_frame_order *order, lp_expected_frame added) {
    if (order->first >= FFMAX(MAX_DELAY, order->count / 2)) { /* a long segment needs no more memory */
        order->count -= order->first;
        memmove(order->frames, order->frames + order->first, (size_t)order->count * sizeof added);
        order->first = 0;
    }
    lp_expected_frame *frames =
        av_fast_realloc(order->frames, &order->capacity, (order->count + 1) * sizeof added);
    if (!frames)
        return false;
    order->frames = frames;
    int at = order->count++, least = FFMAX(order->first, at - MAX_DELAY);
    for (; at > least && is_shown_before(&added.facts, &frames[at - 1].facts); at--)
        frames[at] = frames[at - 1];
    frames[at] = added;
    order->unsorted |= at == least && least > order->first;
    return true;
}

/* One frame before a segment's first, so that the first can be counted if it is lost. A frame with no
 * timestamp takes that of the packet at which a decoder gives it. */
static int64_t time_before_first(const lp_video_info *info, int64_t time) {
    if (time == AV_NOPTS_VALUE)
        time = av_sat_add64(info->first_timestamp, llrint(info->parameters->video_delay * info->frame_ticks));
    return av_sat_sub64(time, info->frame_duration);
}

bool lp_frame_order_add(lp_frame_order *order, int64_t packet, const lp_packet_facts *facts) {
    order->uncounted |= facts->uncounted;
    if (facts->role == LP_PACKET_LOST) {
        doubt_held_frames(order, LP_DOUBT_LOSS);
        order->near_loss = NEAR_LOSS_PACKETS;
        order->before_start = false;
        order->unsteady |= !facts->time.steady;
        return true;
    }
    if (facts->damaged && !order->latest.damaged)
        doubt_held_frames(order, LP_DOUBT_DAMAGE);
    int64_t time = lp_player_time(facts->time);
    if (facts->key && facts->shown && order->count == 0 && !order->near_loss && order->info->timed)
        order->last_time = time_before_first(order->info, time);
    order->before_start |=
        order->count == 0 && order->first_key == INT64_MAX && !facts->key && !order->near_loss;
    if (facts->key)
        order->first_key = FFMIN(order->first_key, packet);
    lp_doubt doubt = facts->damaged ? LP_DOUBT_DAMAGE : LP_DOUBT_NONE;
    lp_expected_frame added = {*facts, packet, .doubt = order->near_loss ? LP_DOUBT_LOSS : doubt};
    if (order->near_loss > 1 || (order->near_loss == 1 && facts->key)) /* it stays at 1 until a key frame */
        order->near_loss--;
    order->lacks_timestamps |= time == AV_NOPTS_VALUE;
    order->latest = *facts;
    return !facts->shown || insert(order, added);
}

static void suspect_from(lp_frame_order *order, int64_t packet) {
    order->suspect = true;
    order->failed_packet = FFMAX(order->failed_packet, packet);
}

bool lp_frame_order_fail(lp_frame_order *order, int64_t packet) {
    if (packet < order->first_key)
        return false;
    order->failure_unmarked |= !order->suspect;
    suspect_from(order, packet);
    return true;
}

/* What became of the frames that are listed before one that has come. */
typedef struct passed_frames {
    int skipped, dropped;
    int overtaken;        /* they may still come, as in a stream whose order counts are wrong */
    int64_t last_dropped; /* the highest of their packets */
} passed_frames;

/* Takes frame `at` off the list, with those before it that will not come any more. */
static passed_frames pass_up_to(lp_frame_order *order, int at) {
    const lp_expected_frame shown = order->frames[at];
    passed_frames passed = {.last_dropped = -1};
    for (int i = at - 1; i >= order->first; i--) {
        const lp_expected_frame frame = order->frames[i];
        int64_t age = shown.packet - frame.packet;
        if (frame.skipped) {
            passed.skipped++;
        } else if (is_timed_before(&frame.facts, &shown.facts) || age > MAX_DELAY ||
                   (shown.facts.key && shown.facts.ranked && age > 0)) {
            passed.dropped += !frame.facts.field;
            passed.last_dropped = FFMAX(passed.last_dropped, frame.packet);
        } else {
            order->frames[at - passed.overtaken++] = frame;
        }
    }
    order->first = at + 1 - passed.overtaken;
    return passed;
}

/* How many frames are missing before `time`, where packets cannot tell. `dropped` of them gave no picture.
 * It is negative if the time is past: after damage, a decoder may give pictures out of order. */
static int64_t count_missing(lp_frame_order *order, int64_t time, lp_doubt doubt, bool steady, int dropped) {
    bool timed = time != AV_NOPTS_VALUE && order->last_time != AV_NOPTS_VALUE;
    double frames = timed ? (double)av_sat_sub64(time, order->last_time) / order->info->frame_ticks : 1;
    if (order->before_start)
        return 0;
    if (doubt == LP_DOUBT_NONE) {
        order->unsteady |= order->position > 1 && fabs(frames - 1) > JITTER;
        return 0;
    }
    if (timed && steady && !order->unsteady && fabs(frames - round(frames)) <= JITTER &&
        fabs(frames) < INT32_MAX)
        return llround(frames) - 1;
    order->misnumbered |= doubt == LP_DOUBT_LOSS;
    return order->first_key <= order->failed_packet || order->position > 0 ? dropped : 0;
}

/* A frame with no timestamp of its own or from the decoder comes one frame after the last. */
static int64_t timestamp_of(const lp_frame_order *order, int64_t pts, int64_t dts) {
    const lp_video_info *info = order->info;
    if (!info->timed || pts != AV_NOPTS_VALUE)
        return pts;
    /* Where two recordings are joined, the first one's last frame comes out with a packet of the second. */
    int64_t earliest = av_sat_sub64(order->last_timestamp, llrint((LP_MAX_REORDER + 1) * info->frame_ticks));
    if (dts != AV_NOPTS_VALUE && (order->position == 0 || dts >= earliest))
        return dts;
    return order->position ? av_sat_add64(order->last_timestamp, info->frame_duration)
                           : info->first_timestamp;
}

static void follow_damage(lp_frame_order *order, const lp_expected_frame *frame) {
    if (frame->facts.damaged) {
        order->suspect = true;
    } else if (frame->facts.key && frame->packet > order->failed_packet) {
        order->lost_data |= order->failure_unmarked;
        order->suspect = false;
    }
    order->failure_unmarked = false;
}

/* Whether every picture that was decoded before `packet`, and so may be its reference, has come. */
static bool is_settled(const lp_frame_order *order, int64_t packet) {
    for (int i = order->first; i < FFMIN(order->count, order->first + 2 * LP_MAX_REORDER); i++) {
        const lp_expected_frame *frame = &order->frames[i];
        if (frame->packet < packet && !frame->skipped && !frame->facts.field)
            return false;
    }
    return true;
}

lp_frame_place lp_frame_order_take(lp_frame_order *order, int64_t packet, int64_t dts, bool has_errors) {
    int at = order->first;
    while (at < order->count && order->frames[at].packet != packet)
        at++;
    bool listed = at < order->count;
    if (!listed && !order->uncounted) {
        order->lost_data = true;
        return (lp_frame_place){.position = -1};
    }
    lp_expected_frame frame = {.facts = {.interlaced = order->latest.interlaced,
                                         .orientation = order->latest.orientation,
                                         .time = order->latest.time},
                               .packet = packet};
    frame.facts.time.pts = AV_NOPTS_VALUE;
    if (listed)
        frame = order->frames[at];
    passed_frames passed = listed ? pass_up_to(order, at) : (passed_frames){.last_dropped = -1};
    order->last_dropped = FFMAX(order->last_dropped, passed.last_dropped);
    lp_packet_time time = frame.facts.time;
    time.pts = timestamp_of(order, time.pts, dts);
    /* A picture that comes after its frame was given up may be in another's place. */
    if (has_errors || (!listed && packet >= 0 && packet <= order->last_dropped))
        suspect_from(order, packet);

    int64_t missing = passed.dropped;
    lp_doubt doubt = FFMAX(frame.doubt, order->suspect ? LP_DOUBT_DAMAGE : LP_DOUBT_NONE);
    if (order->uncounted)
        missing = count_missing(order, lp_player_time(time), doubt, time.steady, passed.dropped);
    else if (missing > 0)
        suspect_from(order, passed.last_dropped);
    bool in_order = order->uncounted || (passed.dropped + passed.overtaken == 0 && !order->unsorted);
    bool sound = !order->suspect && !frame.facts.damaged;
    follow_damage(order, &frame);
    order->before_start &= !frame.facts.key;
    if (missing < 0 && order->suspect) {
        order->lost_data = true;
        return (lp_frame_place){.position = -1};
    }
    order->misnumbered |= time.miscounted || (missing < 0 && doubt == LP_DOUBT_LOSS);
    missing = FFMAX(missing, 0);
    order->lost += missing;
    order->position += passed.skipped + missing;
    order->last_timestamp = time.pts;
    order->last_time = lp_player_time(time);
    return (lp_frame_place){.in_order = in_order,
                            .sound = sound,
                            .position = order->position++,
                            .timestamp = time.pts,
                            .time = order->last_time,
                            .orientation = frame.facts.orientation,
                            .interlaced = frame.facts.interlaced,
                            .is_settled = is_settled(order, packet),
                            .damaged = order->suspect || order->misnumbered};
}

bool lp_frame_order_finish(lp_frame_order *order, int64_t end_time) {
    int dropped = 0;
    for (; order->first < order->count; order->first++)
        dropped += !order->frames[order->first].skipped && !order->frames[order->first].facts.field;
    int64_t missing = dropped;
    lp_doubt doubt = order->suspect || order->latest.damaged ? LP_DOUBT_DAMAGE : LP_DOUBT_NONE;
    if (order->uncounted)
        missing = count_missing(order, end_time, order->near_loss ? LP_DOUBT_LOSS : doubt,
                                order->latest.time.steady, dropped);
    order->misnumbered |= missing < 0 && order->near_loss;
    missing = FFMAX(missing, 0);
    order->lost += missing;
    order->position += missing;
    order->lost_data |= order->failure_unmarked;
    return order->uncounted || dropped == 0;
}

void lp_frame_order_free(lp_frame_order *order) {
    av_free(order->frames);
}
