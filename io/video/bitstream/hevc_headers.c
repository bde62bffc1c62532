/* HEVC's parameter sets and slice headers (H.265, section 7.3), as far as the reference picture set (8.3.2).
 * That names every earlier picture that the decoder must hold, so it is compared with those that have come.
 */
#include "io/video/bitstream/slice_headers.h"

#include "io/video/bitstream/bit_reader.h"

#include <libavutil/common.h>

enum { MAX_SPS = 16, MAX_PPS = 64, MAX_SETS = 64, MAX_LONG_TERM = 32, MAX_HELD = 16, MAX_SUB_LAYERS = 8 };
enum {
    HEADER_BYTES = 2,
    CHROMA_444 = 3,
    SLICE_I = 2,
    PROFILE_BITS = 88,
    LEVEL_BITS = 8,
    MAX_DELTA = 1 << 15
};

/* A short-term reference picture set, in the standard's order: earlier pictures from the nearest on, then
 * later ones from the nearest on. */
typedef struct reference_set {
    int count;
    int32_t deltas[MAX_HELD + 1]; /* from the current picture's order count */
    bool used[MAX_HELD + 1];      /* by the current picture; the others are only kept for later ones */
} reference_set;

typedef struct sps {
    bool valid, separate_planes, has_long_term;
    int order_bits, set_count, long_term_count;
    reference_set sets[MAX_SETS];
    uint16_t long_term_low[MAX_LONG_TERM];
    bool long_term_used[MAX_LONG_TERM];
} sps;

typedef struct pps {
    bool valid, has_output_flag;
    uint8_t sps_id, extra_bits;
} pps;

/* The order counts of the reference pictures that a decoder holds. */
typedef struct held_pictures {
    int count;
    int64_t order_counts[MAX_HELD + 1];
} held_pictures;

typedef struct parser {
    sps sps[MAX_SPS];
    pps pps[MAX_PPS];
    bool in_sequence;         /* a key picture has come since the last end of a sequence */
    bool lost_track;          /* a header could not be read, so `held` may lack a picture */
    int64_t base_order_count; /* of the last picture from which later ones take their high bits */
    held_pictures held;
} parser;

static void skip_profiles(lp_bit_reader *bits, int sub_layers) {
    lp_read_bits(bits, PROFILE_BITS + LEVEL_BITS);
    int skipped = 0;
    for (int i = 0; sub_layers > 1 && i < MAX_SUB_LAYERS; i++) {
        uint32_t present = lp_read_bits(bits, 2);
        if (i < sub_layers - 1)
            skipped += (present & 2 ? PROFILE_BITS : 0) + (present & 1 ? LEVEL_BITS : 0);
    }
    lp_read_bits(bits, skipped);
}

static void skip_scaling_lists(lp_bit_reader *bits) {
    for (int size = 0; size < 4; size++) {
        int codes = size == 0 ? 16 : 64 + (size > 1);
        for (int matrix = 0; matrix < (size == 3 ? 2 : 6); matrix++)
            lp_skip_codes(bits, lp_read_flag(bits) ? codes : 1);
    }
}

static void add_reference(lp_bit_reader *bits, reference_set *set, int32_t delta, bool used) {
    bits->failed |= set->count == MAX_HELD;
    if (bits->failed || delta == 0)
        return;
    int at = set->count++;
    for (; at > 0; at--) {
        int32_t before = set->deltas[at - 1];
        if ((before < 0) == (delta < 0) ? FFABS(before) < FFABS(delta) : before < 0)
            break;
        set->deltas[at] = before;
        set->used[at] = set->used[at - 1];
    }
    set->deltas[at] = delta;
    set->used[at] = used;
}

/* Reads set number `index`. The one after the SPS's last is a slice's own. */
static reference_set read_reference_set(lp_bit_reader *bits, const sps *sequence, int index) {
    reference_set set = {0};
    if (index > 0 && lp_read_flag(bits)) { /* an earlier set and its own picture, shifted */
        int back = 1 + (index == sequence->set_count ? lp_read_ue(bits, index - 1) : 0);
        const reference_set *from = &sequence->sets[index - back];
        int sign = lp_read_flag(bits) ? -1 : 1, shift = sign * (1 + lp_read_ue(bits, MAX_DELTA));
        for (int i = 0; i <= from->count; i++) {
            bool used = lp_read_flag(bits);
            if (used || lp_read_flag(bits))
                add_reference(bits, &set, shift + from->deltas[i], used);
        }
        return set;
    }
    int earlier = lp_read_ue(bits, MAX_HELD), later = lp_read_ue(bits, MAX_HELD);
    for (int i = 0, distance = 0; i < earlier + later; i++) {
        distance = (i == earlier ? 0 : distance) + 1 + lp_read_ue(bits, MAX_DELTA);
        add_reference(bits, &set, i < earlier ? -distance : distance, lp_read_flag(bits));
    }
    return set;
}

static void read_sps(parser *self, lp_bit_reader *bits) {
    int sub_layers = 1 + (int)(lp_read_bits(bits, 8) >> 1 & 7);
    skip_profiles(bits, sub_layers);
    sps *set = &self->sps[lp_read_ue(bits, MAX_SPS - 1)];
    if (bits->failed)
        return;
    set->separate_planes = lp_read_ue(bits, CHROMA_444) == CHROMA_444 && lp_read_flag(bits);
    lp_skip_codes(bits, 2);                          /* the size */
    lp_skip_codes(bits, lp_read_flag(bits) ? 4 : 0); /* the crop */
    lp_skip_codes(bits, 2);                          /* the depths */
    set->order_bits = 4 + lp_read_ue(bits, 12);
    lp_skip_codes(bits, 3 * (lp_read_flag(bits) ? sub_layers : 1)); /* the buffering */
    lp_skip_codes(bits, 6);                                         /* the sizes of blocks */
    bool scaled = lp_read_flag(bits);
    if (scaled && lp_read_flag(bits))
        skip_scaling_lists(bits);
    if (lp_read_bits(bits, 3) & 1) { /* AMP, SAO and PCM, of which the last has settings */
        lp_read_bits(bits, 8);
        lp_skip_codes(bits, 2);
        lp_read_flag(bits);
    }
    set->set_count = lp_read_ue(bits, MAX_SETS);
    for (int i = 0; i < set->set_count; i++)
        set->sets[i] = read_reference_set(bits, set, i);
    set->has_long_term = lp_read_flag(bits);
    set->long_term_count = set->has_long_term ? lp_read_ue(bits, MAX_LONG_TERM) : 0;
    for (int i = 0; i < set->long_term_count; i++) {
        set->long_term_low[i] = (uint16_t)lp_read_bits(bits, set->order_bits);
        set->long_term_used[i] = lp_read_flag(bits);
    }
    set->valid = !bits->failed;
}

static void read_parameter_set(void *state, const lp_nal *nal) {
    parser *self = state;
    lp_bit_reader bits = lp_bits_of(nal, HEADER_BYTES);
    if (nal->kind == LP_NAL_SPS)
        read_sps(self, &bits);
    if (nal->kind != LP_NAL_PPS)
        return;
    int id = lp_read_ue(&bits, MAX_PPS - 1), sps_id = lp_read_ue(&bits, MAX_SPS - 1);
    uint32_t flags = lp_read_bits(&bits, 5);
    if (!bits.failed)
        self->pps[id] = (pps){true, flags >> 3 & 1, (uint8_t)sps_id, flags & 7};
}

/* One picture's search for its references among those that are held. */
typedef struct search {
    const held_pictures *before;
    held_pictures kept;
    bool missing;
} search;

/* `mask` has the bits of the order count that the stream gives. */
static void keep(search *state, int64_t order_count, int64_t mask, bool used) {
    for (int i = 0; i < state->before->count; i++) {
        int64_t held = state->before->order_counts[i];
        if (((held ^ order_count) & mask) == 0 && state->kept.count < MAX_HELD) {
            state->kept.order_counts[state->kept.count++] = held;
            return;
        }
    }
    state->missing |= used;
}

/* An index into `count` things, in as few bits as that needs. */
static int read_index(lp_bit_reader *bits, int count) {
    int index = count > 1 ? (int)lp_read_bits(bits, av_ceil_log2(count)) : 0;
    bits->failed |= index >= count;
    return bits->failed ? 0 : index;
}

static void keep_long_term(lp_bit_reader *bits, const sps *sequence, int64_t order_count, search *state) {
    int listed = sequence->long_term_count ? lp_read_ue(bits, sequence->long_term_count) : 0;
    int count = listed + lp_read_ue(bits, MAX_HELD);
    int64_t period = INT64_C(1) << sequence->order_bits, cycles = 0;
    for (int i = 0; i < count; i++) {
        int index = i < listed ? read_index(bits, sequence->long_term_count) : 0;
        int64_t low = i < listed ? sequence->long_term_low[index] : lp_read_bits(bits, sequence->order_bits);
        bool used = i < listed ? sequence->long_term_used[index] : lp_read_flag(bits);
        bool has_high_bits = lp_read_flag(bits);
        cycles = (i == listed ? 0 : cycles) + (has_high_bits ? lp_read_ue(bits, INT32_MAX) : 0);
        keep(state, (order_count & -period) - cycles * period + low, has_high_bits ? -1 : period - 1, used);
    }
}

static void keep_references(lp_bit_reader *bits, const sps *sequence, int64_t order_count, search *state) {
    reference_set set = lp_read_flag(bits) ? sequence->sets[read_index(bits, sequence->set_count)]
                                           : read_reference_set(bits, sequence, sequence->set_count);
    for (int i = 0; i < set.count; i++)
        keep(state, order_count + set.deltas[i], -1, set.used[i]);
    if (sequence->has_long_term)
        keep_long_term(bits, sequence, order_count, state);
}

static bool read_slice(void *state, const lp_nal *nal, lp_slice_header *header) {
    parser *self = state;
    bool key = lp_nal_is_key(nal->kind);
    lp_bit_reader bits = lp_bits_of(nal, HEADER_BYTES);
    bool first_of_picture = lp_read_flag(&bits);
    *header = (lp_slice_header){.restarts_order = key && (nal->kind != LP_NAL_CRA || !self->in_sequence)};
    /* A CRA picture that starts a sequence cancels the earlier ones, whatever its flag says. */
    header->drops_earlier = key && (lp_read_flag(&bits) || nal->kind == LP_NAL_CRA) && header->restarts_order;
    const pps *picture = &self->pps[lp_read_ue(&bits, MAX_PPS - 1)];
    const sps *sequence = &self->sps[picture->sps_id];
    self->in_sequence |= key;
    if (!first_of_picture || !picture->valid || !sequence->valid) {
        self->lost_track = true;
        return false;
    }
    lp_read_bits(&bits, picture->extra_bits);
    header->intra = lp_read_ue(&bits, SLICE_I) == SLICE_I;
    header->hidden = picture->has_output_flag && !lp_read_flag(&bits);
    lp_read_bits(&bits, sequence->separate_planes ? 2 : 0);
    if (header->restarts_order)
        self->held.count = 0;
    search references = {.before = &self->held};
    if (nal->kind != LP_NAL_IDR) {
        int64_t low = lp_read_bits(&bits, sequence->order_bits);
        header->order_count = header->restarts_order
                                  ? low
                                  : lp_unwrap_order_count(self->base_order_count, low, sequence->order_bits);
        keep_references(&bits, sequence, header->order_count, &references);
    }
    header->missing_reference = references.missing && !key && !self->lost_track;
    self->lost_track = bits.failed || (self->lost_track && !key);
    self->held = references.kept;
    self->held.order_counts[self->held.count++] = header->order_count;
    if (nal->layer == 0 && !nal->unreferenced && nal->kind != LP_NAL_RADL && nal->kind != LP_NAL_RASL)
        self->base_order_count = header->order_count;
    return !bits.failed;
}

static void end_sequence(void *state) {
    ((parser *)state)->in_sequence = false;
}

const lp_header_parser lp_hevc_parser = {sizeof(parser), read_parameter_set, read_slice, end_sequence};
