/* H.264's parameter sets and slice headers (section 7.3), as far as the order count (8.2.1) and the marking
 * of reference pictures. Each reference picture adds one to frame_num, so a jump shows that one is missing.
 */
#include "io/video/bitstream/slice_headers.h"

#include "io/video/bitstream/bit_reader.h"

#include <libavutil/common.h>

enum { MAX_SPS = 32, MAX_PPS = 256, MAX_CYCLE = 255, MAX_REFERENCES = 32, CHROMA_444 = 3 };
enum { SLICE_P, SLICE_B, SLICE_I, SLICE_SP, SLICE_SI, SLICE_TYPES };
enum {
    PROFILE_CAVLC_444 = 44,
    PROFILE_BASELINE = 66,
    PROFILE_MAIN = 77,
    PROFILE_EXTENDED = 88,
    PROFILE_444 = 144
};

typedef struct sps {
    bool valid, high_444, separate_planes, has_chroma, gaps_allowed, frames_only;
    int frame_num_bits, order_type;
    int order_bits; /* for order type 0; the rest are for type 1 */
    bool no_deltas;
    int non_reference_offset, cycle_length;
    int64_t cycle_sums[MAX_CYCLE + 1]; /* of the first n offset_for_ref_frame */
} sps;

typedef struct pps {
    bool valid, has_bottom_delta, weighted[2], has_redundant_count; /* `weighted` is for P and B slices */
    uint8_t sps_id, references[2];
} pps;

typedef struct parser {
    sps sps[MAX_SPS];
    pps pps[MAX_PPS];
    bool continuous; /* the fields below are known, so frame_num can be checked */
    int frame_num, reference_frame_num;
    int64_t frame_num_offset, reference_order_count;
} parser;

static void skip_scaling_lists(lp_bit_reader *bits, int count) {
    for (int list = 0; list < count; list++) {
        int entries = lp_read_flag(bits) ? (list < 6 ? 16 : 64) : 0;
        for (unsigned scale = 8; entries > 0 && scale != 0; entries--)
            scale = (scale + (unsigned)lp_read_se(bits)) % 256;
    }
}

static void read_order_cycle(lp_bit_reader *bits, sps *set) {
    set->no_deltas = lp_read_flag(bits);
    set->non_reference_offset = lp_read_se(bits);
    lp_skip_codes(bits, 1); /* offset_for_top_to_bottom_field */
    set->cycle_length = lp_read_ue(bits, MAX_CYCLE);
    for (int i = 0; i < set->cycle_length; i++)
        set->cycle_sums[i + 1] = set->cycle_sums[i] + lp_read_se(bits);
}

static void read_sps(parser *self, lp_bit_reader *bits) {
    uint32_t profile = lp_read_bits(bits, 24) >> 16; /* then the constraints and the level */
    sps *set = &self->sps[lp_read_ue(bits, MAX_SPS - 1)];
    if (bits->failed)
        return;
    *set = (sps){.has_chroma = true, .high_444 = profile >= PROFILE_444 || profile == PROFILE_CAVLC_444};
    if (profile != PROFILE_BASELINE && profile != PROFILE_MAIN && profile != PROFILE_EXTENDED) {
        int chroma = lp_read_ue(bits, CHROMA_444);
        set->separate_planes = chroma == CHROMA_444 && lp_read_flag(bits);
        set->has_chroma = chroma > 0 && !set->separate_planes;
        lp_skip_codes(bits, 2); /* the depths */
        lp_read_flag(bits);     /* qpprime_y_zero_transform_bypass_flag */
        if (lp_read_flag(bits))
            skip_scaling_lists(bits, chroma == CHROMA_444 ? 12 : 8);
    }
    set->frame_num_bits = 4 + lp_read_ue(bits, 12);
    set->order_type = lp_read_ue(bits, 2);
    if (set->order_type == 0)
        set->order_bits = 4 + lp_read_ue(bits, 12);
    if (set->order_type == 1)
        read_order_cycle(bits, set);
    lp_skip_codes(bits, 1); /* max_num_ref_frames */
    set->gaps_allowed = lp_read_flag(bits);
    lp_skip_codes(bits, 2); /* the size */
    set->frames_only = lp_read_flag(bits);
    set->valid = !bits->failed;
}

static void read_pps(parser *self, lp_bit_reader *bits) {
    pps *set = &self->pps[lp_read_ue(bits, MAX_PPS - 1)];
    if (bits->failed)
        return;
    set->sps_id = (uint8_t)lp_read_ue(bits, MAX_SPS - 1);
    lp_read_flag(bits); /* entropy_coding_mode_flag */
    set->has_bottom_delta = lp_read_flag(bits);
    lp_read_ue(bits, 0); /* libavcodec takes only one slice group */
    for (int list = 0; list < 2; list++)
        set->references[list] = (uint8_t)(1 + lp_read_ue(bits, MAX_REFERENCES - 1));
    set->weighted[SLICE_P] = lp_read_flag(bits);
    set->weighted[SLICE_B] = lp_read_bits(bits, 2) == 1;
    lp_skip_codes(bits, 3); /* the quantizers */
    set->has_redundant_count = lp_read_bits(bits, 3) & 1;
    set->valid = !bits->failed;
}

static void read_parameter_set(void *state, const lp_nal *nal) {
    lp_bit_reader bits = lp_bits_of(nal, 1);
    (nal->kind == LP_NAL_SPS ? read_sps : read_pps)(state, &bits);
}

/* Passes over the sizes of the reference lists, their modifications and their weights. */
static void skip_reference_lists(lp_bit_reader *bits, const sps *sequence, const pps *picture, bool b_slice) {
    enum { END_OF_LIST = 3 };
    int lists = 1 + b_slice, entries = 0;
    bool overridden = lp_read_bits(bits, lists) & 1; /* a B slice has direct_spatial_mv_pred_flag first */
    for (int list = 0; list < lists; list++)
        entries += overridden ? 1 + lp_read_ue(bits, MAX_REFERENCES - 1) : picture->references[list];
    for (int list = 0; list < lists; list++)
        if (lp_read_flag(bits))
            while (lp_read_ue(bits, END_OF_LIST) != END_OF_LIST && !bits->failed)
                lp_skip_codes(bits, 1);
    if (!picture->weighted[b_slice])
        return;
    lp_skip_codes(bits, 1 + sequence->has_chroma);
    for (int i = 0; i < entries; i++) {
        lp_skip_codes(bits, lp_read_flag(bits) ? 2 : 0);
        lp_skip_codes(bits, sequence->has_chroma && lp_read_flag(bits) ? 4 : 0);
    }
}

/* Whether the memory management operations hold number 5, which resets the counts as an IDR picture does. */
static bool has_reset(lp_bit_reader *bits) {
    enum { SHORT_TO_LONG_TERM = 3, RESET = 5, LAST_OPERATION = 6 };
    if (!lp_read_flag(bits))
        return false;
    for (int operation; (operation = lp_read_ue(bits, LAST_OPERATION)) != 0;) {
        if (operation == RESET)
            return true;
        lp_skip_codes(bits, operation == SHORT_TO_LONG_TERM ? 2 : 1);
    }
    return false;
}

/* Reads the slice's fields for the order count, and returns that of its first field. */
static int64_t read_order_count(const parser *self, lp_bit_reader *bits, const sps *set,
                                bool has_bottom_delta, bool reference) {
    int64_t frames = self->frame_num_offset + self->frame_num, count = 2 * frames - !reference;
    if (set->order_type == 0)
        count = lp_unwrap_order_count(self->reference_order_count, lp_read_bits(bits, set->order_bits),
                                      set->order_bits);
    if (set->order_type == 1) {
        int length = FFMAX(set->cycle_length, 1);
        frames = av_clip64(frames - !reference, 0, INT32_MAX);
        count = frames / length * set->cycle_sums[length] + set->cycle_sums[frames % length];
        count += reference ? 0 : set->non_reference_offset;
        count += set->no_deltas ? 0 : lp_read_se(bits);
    }
    lp_skip_codes(bits, has_bottom_delta && set->order_type < 2 && !set->no_deltas);
    return count;
}

/* Takes the picture's frame_num, and says whether it follows that of the last reference picture. */
static bool advance_frame_num(parser *self, const sps *set, int frame_num, bool may_repeat) {
    int period = 1 << set->frame_num_bits, step = (frame_num - self->reference_frame_num) & (period - 1);
    self->frame_num_offset += frame_num < self->frame_num ? period : 0;
    self->frame_num = frame_num;
    if (step > 1) /* so that a gap is found once */
        self->reference_frame_num = frame_num - 1;
    return !self->continuous || step == 1 || (step == 0 && may_repeat);
}

static void reset_counts(parser *self) {
    self->frame_num = self->reference_frame_num = 0;
    self->frame_num_offset = self->reference_order_count = 0;
}

static bool read_slice(void *state, const lp_nal *nal, lp_slice_header *header) {
    parser *self = state;
    bool idr = nal->kind == LP_NAL_IDR, reference = !nal->unreferenced;
    lp_bit_reader bits = lp_bits_of(nal, 1);
    lp_skip_codes(&bits, 1); /* first_mb_in_slice */
    int type = lp_read_ue(&bits, 2 * SLICE_TYPES - 1) % SLICE_TYPES;
    const pps *picture = &self->pps[lp_read_ue(&bits, MAX_PPS - 1)];
    const sps *sequence = &self->sps[picture->sps_id];
    if (bits.failed || !picture->valid || !sequence->valid) {
        self->continuous = false;
        return false;
    }
    *header = (lp_slice_header){
        .restarts_order = idr, .intra = type == SLICE_I || type == SLICE_SI, .high_444 = sequence->high_444};
    lp_read_bits(&bits, sequence->separate_planes ? 2 : 0);
    int frame_num = (int)lp_read_bits(&bits, sequence->frame_num_bits);
    header->interlaced = !sequence->frames_only;
    header->field = !sequence->frames_only && lp_read_flag(&bits);
    lp_read_bits(&bits, header->field); /* bottom_field_flag */
    lp_skip_codes(&bits, idr);          /* idr_pic_id */
    if (idr)
        reset_counts(self);
    if (!advance_frame_num(self, sequence, frame_num, header->field || header->intra || !reference) && !idr) {
        header->missing_reference = !sequence->gaps_allowed;
        header->concealed_gap = sequence->gaps_allowed;
    }
    header->order_count =
        read_order_count(self, &bits, sequence, picture->has_bottom_delta && !header->field, reference);
    lp_skip_codes(&bits, picture->has_redundant_count);
    if (!header->intra)
        skip_reference_lists(&bits, sequence, picture, type == SLICE_B);
    if (reference) {
        self->reference_frame_num = frame_num;
        self->reference_order_count = header->order_count;
    }
    header->drops_earlier = idr && lp_read_flag(&bits);
    if (!idr && reference && has_reset(&bits)) {
        reset_counts(self);
        header->restarts_order = true;
        header->order_count = 0;
    }
    self->continuous = !bits.failed && (self->continuous || reference);
    return !bits.failed;
}

static void end_sequence(void *state) {
    ((parser *)state)->continuous = false;
}

const lp_header_parser lp_h264_parser = {sizeof(parser), read_parameter_set, read_slice, end_sequence};
