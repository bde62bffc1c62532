/* The search, bit-sliced. This file is compiled once for each instruction set.
 *
 * Targets are transposed in blocks, so that one vector, a plane, holds the same bit of LANES targets. The
 * bits that a query shares with each target are then counted by adding up the planes of the query's set bits
 * with carry-save adders: about five logical operations for each set bit and block, or two with AVX-512.
 *
 *     distance = ones(query) + ones(target) - 2 shared = ones(query) + MAX_BITS - score
 *     score    = 2 shared + MAX_BITS - ones(target)
 *
 * Scores stay sliced too. They are compared with the score to beat in that form, and few are ever read out.
 */
#include "match/loops.h"

enum {
    PLANE_BYTES = sizeof(lp_words),
    LANES = 8 * PLANE_BYTES,
    WORDS = PLANE_BYTES / 8,
    SCORE_BITS = 11,    /* a score is at most 2 MAX_BITS */
    GROUP = 16,         /* planes that are added in one step */
    TILE_QUERIES = 256, /* their lists stay in the second-level cache while each block passes the first */
};

typedef uint64_t plane __attribute__((vector_size(PLANE_BYTES)));
typedef uint16_t byte_list __attribute__((vector_size(16)));

typedef struct block {
    plane bits[LP_MAX_BITS];
    plane zero;              /* pads a query's list to whole groups */
    plane start[SCORE_BITS]; /* the score of a query that shares nothing */
    plane present;           /* the lanes that hold a target */
} block;

typedef struct query {
    uint16_t planes[LP_MAX_BITS + GROUP]; /* where in a block the planes of its set bits are, in bytes */
    int ones;
    int best, next; /* scores; -1 while there is none */
    uint32_t best_row;
} query;

typedef struct workspace {
    byte_list lists[UINT8_MAX + 1]; /* the planes of each value of a descriptor's first byte */
    uint8_t list_lengths[UINT8_MAX + 1];
    query queries[TILE_QUERIES];
    block blocks[];
} workspace;

_Static_assert(sizeof(workspace) <= LP_SEARCH_WORKSPACE, "see search.h");
_Static_assert(sizeof(block) <= LP_SEARCH_PLANES * sizeof(plane) && LP_SEARCH_LANES % LANES == 0, "the same");

/* Transposes WORDS matrices of 64 x 64 bits side by side, by swapping ever smaller quarters. */
static void transpose(plane rows[64]) {
    uint64_t low = UINT32_MAX;
#pragma GCC unroll 6
    for (int size = 32; size; size /= 2, low ^= low << size)
        for (int first = 0; first < 64; first += 2 * size)
            for (int i = first; i < first + size; i++) {
                plane differing = (rows[i] >> size ^ rows[i + size]) & low;
                rows[i] ^= differing << size;
                rows[i + size] ^= differing;
            }
}

static void load_block(block *to, const uint8_t *rows, int count, int bits) {
    plane starts[64] = {0};
    if (count < LANES)
        memset(to->bits, 0, sizeof to->bits);
    for (int lane = 0; lane < count; lane++) {
        int ones = 0;
        for (int bit = 0; bit < bits; bit += 64, rows += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, rows, sizeof word);
            to->bits[bit + lane % 64][lane / 64] = word;
            ones += __builtin_popcountll(word);
        }
        starts[lane % 64][lane / 64] = (uint64_t)(LP_MAX_BITS - ones) | 1U << SCORE_BITS;
    }
    for (int bit = 0; bit < bits; bit += 64)
        transpose(to->bits + bit);
    transpose(starts);
    memcpy(to->start, starts, sizeof to->start);
    to->present = starts[SCORE_BITS];
    to->zero = (plane){0};
}

static void make_lists(workspace *work) {
    work->lists[0] = (byte_list){0};
    work->list_lengths[0] = 0;
    for (int bit = 0; bit < 8; bit++)
        for (int rest = 0; rest < 1 << bit; rest++) {
            int length = work->list_lengths[rest];
            work->lists[1 << bit | rest] = work->lists[rest];
            work->lists[1 << bit | rest][length] = (uint16_t)(bit * PLANE_BYTES);
            work->list_lengths[1 << bit | rest] = (uint8_t)(length + 1);
        }
}

static void load_query(const workspace *work, query *to, const uint8_t *row, int bits) {
    int ones = 0;
    for (int i = 0; i < bits / 8; i++) {
        byte_list list = work->lists[row[i]] + (uint16_t)(i * 8 * PLANE_BYTES);
        memcpy(to->planes + ones, &list, sizeof list);
        ones += work->list_lengths[row[i]];
    }
    for (int i = 0; i < GROUP; i++)
        to->planes[ones + i] = offsetof(block, zero);
    to->ones = ones;
    to->best = to->next = -1;
    to->best_row = 0;
}

/* Adds two planes to `sum`, and returns the carry. */
static inline plane add(plane *sum, plane a, plane b) {
#ifdef __AVX512F__
    /* Truth tables, which compilers do not find: the carry is `a` where a and b agree, and else not the sum.
     */
    enum { PARITY = 0x96, CARRY = 0xd4 };
    *sum = (plane)_mm512_ternarylogic_epi64((__m512i)*sum, (__m512i)a, (__m512i)b, PARITY);
    return (plane)_mm512_ternarylogic_epi64((__m512i)a, (__m512i)b, (__m512i)*sum, CARRY);
#else
    plane odd = a ^ b;
    plane carry = (a & b) | (odd & *sum);
    *sum ^= odd;
    return carry;
#endif
}

static inline plane add_2(plane *count, const char *planes, const uint16_t *at) {
    return add(&count[0], *(const plane *)(planes + at[0]), *(const plane *)(planes + at[1]));
}

static inline plane add_4(plane *count, const char *planes, const uint16_t *at) {
    plane first = add_2(count, planes, at);
    return add(&count[1], first, add_2(count, planes, at + 2));
}

static inline plane add_8(plane *count, const char *planes, const uint16_t *at) {
    plane first = add_4(count, planes, at);
    return add(&count[2], first, add_4(count, planes, at + 4));
}

/* Two passes, the second over the first's carries, so that each keeps its sums in registers. */
static inline void score_block(const block *targets, const query *from, plane score[SCORE_BITS]) {
    const char *planes = (const char *)targets;
    plane *count = score + 1; /* a shared bit is worth two */
    plane sixteens[LP_MAX_BITS / GROUP + 3];
    plane *end = sixteens;
#pragma GCC unroll 16
    for (int bit = 0; bit < 5; bit++)
        score[bit] = targets->start[bit];
    for (const uint16_t *at = from->planes; at < from->planes + from->ones; at += GROUP) {
        plane first = add_8(count, planes, at);
        *end++ = add(&count[3], first, add_8(count, planes, at + 8));
    }
    end[0] = end[1] = end[2] = (plane){0};
#pragma GCC unroll 16
    for (int bit = 5; bit < SCORE_BITS; bit++)
        score[bit] = targets->start[bit];
    for (const plane *at = sixteens; at < end; at += 4) {
        plane first = add(&count[4], at[0], at[1]);
        plane carry = add(&count[5], first, add(&count[4], at[2], at[3]));
#pragma GCC unroll 16
        for (int bit = 6; bit < SCORE_BITS - 1; bit++)
            carry = add(&count[bit], carry, (plane){0});
    }
}

/* The lanes whose score is at least `least`: those where subtracting it would borrow nothing. */
static inline plane at_least(const plane score[SCORE_BITS], int least) {
    plane borrow = {0};
#pragma GCC unroll 16
    for (int bit = 0; bit < SCORE_BITS; bit++) {
        plane subtracted = (plane){0} - (uint64_t)(least >> bit & 1);
        borrow = (borrow & subtracted) | (~score[bit] & (borrow | subtracted));
    }
    return ~borrow;
}

/* Takes the highest scores among `lanes` of one word, for as long as they improve on the query's. */
static void take_best(query *to, const plane score[SCORE_BITS], int word, uint64_t lanes, int first_row) {
    while (lanes) {
        uint64_t highest = lanes;
        int value = 0;
#pragma GCC unroll 16
        for (int bit = SCORE_BITS - 1; bit >= 0; bit--) {
            uint64_t set = highest & score[bit][word];
            value = 2 * value + (set != 0);
            highest &= set | ((uint64_t)(set != 0) - 1);
        }
        if (value <= to->best) {
            to->next = value > to->next ? value : to->next;
            return;
        }
        to->next = to->best;
        to->best = value;
        to->best_row = (uint32_t)(first_row + 64 * word + __builtin_ctzll(highest));
        lanes ^= highest & -highest;
    }
}

static void search_block(const block *targets, int first_row, query *from) {
    plane score[SCORE_BITS];
    score_block(targets, from, score);
    plane better = at_least(score, from->next + 1) & targets->present;
    unsigned words = 0;
    for (int word = 0; word < WORDS; word++)
        words |= (unsigned)(better[word] != 0) << word;
    for (; words; words &= words - 1)
        take_best(from, score, __builtin_ctz(words), better[__builtin_ctz(words)], first_row);
}

static uint16_t distance_of(const query *from, int score) {
    return (uint16_t)(score < 0 ? LATCHPIPE_NO_DISTANCE : from->ones + LP_MAX_BITS - score);
}

static void search_tile(const lp_search *search, latchpipe_match *matches, int count) {
    workspace *work = search->workspace;
    size_t row_size = (size_t)search->bits / 8;
    for (int i = 0; i < count; i++)
        load_query(work, &work->queries[i], search->queries + matches[i].first * row_size, search->bits);
    for (int row = 0; row < search->targets.count; row += LANES)
        for (int i = 0; i < count; i++)
            search_block(&work->blocks[row / LANES], row, &work->queries[i]);
    for (int i = 0; i < count; i++) {
        const query *from = &work->queries[i];
        matches[i].second = from->best_row;
        matches[i].distance = distance_of(from, from->best);
        matches[i].next_distance = distance_of(from, from->next);
    }
}

void LP_ISA(lp_search_nearest)(const lp_search *search) {
    workspace *work = search->workspace;
    lp_descriptor_set targets = search->targets;
    make_lists(work);
    for (int row = 0; row < targets.count; row += LANES)
        load_block(&work->blocks[row / LANES], targets.rows + (size_t)row * search->bits / 8,
                   targets.count - row < LANES ? targets.count - row : LANES, search->bits);
    for (int i = 0; i < search->count; i += TILE_QUERIES)
        search_tile(search, search->matches + i,
                    search->count - i < TILE_QUERIES ? search->count - i : TILE_QUERIES);
}
