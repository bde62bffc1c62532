#include "detect/mask.h"

#include "detect/ingest.h"

enum { MAX_WORDS = LATCHPIPE_MAX_SIDE / LP_MASK_WORD };

static int words_in(const lp_level *level) {
    return level->pitch / LP_MASK_WORD;
}

static uint64_t *row_of(uint64_t *map, const lp_level *level, int y) {
    return map + lp_index_of(level, 0, y) / LP_MASK_WORD;
}

/* The first place from `x` on whose bit has that value; `end` or more if there is none before `end`. */
static int find_bit(const uint64_t *row, int x, int end, bool value) {
    for (; x < end; x = (x / LP_MASK_WORD + 1) * LP_MASK_WORD) {
        uint64_t word = (value ? row[x / LP_MASK_WORD] : ~row[x / LP_MASK_WORD]) >> x % LP_MASK_WORD;
        if (word)
            return x + __builtin_ctzll(word);
    }
    return end;
}

static void set_bits(uint64_t *row, int x, int end) {
    for (int count; x < end; x += count) {
        count = lp_min(end - x, LP_MASK_WORD - x % LP_MASK_WORD);
        row[x / LP_MASK_WORD] |= UINT64_MAX >> (LP_MASK_WORD - count) << x % LP_MASK_WORD;
    }
}

/* Blocks the new pixels that overlap each run of old ones. */
static void shrink_row(const uint64_t *old_row, int old_width, uint64_t *row, int width) {
    for (int x = 0, end; (x = find_bit(old_row, x, old_width, true)) < old_width; x = end) {
        end = find_bit(old_row, x, old_width, false);
        set_bits(row, lp_area_first(x, width, old_width), lp_area_end(end - 1, width, old_width));
    }
}

/* A pixel of level 0 is blocked if any of its area is black. */
static void mark_black(const lp_layout *layout, const uint64_t *black, uint64_t *map) {
    const lp_level *frame = &layout->frame, *level = &layout->level[0];
    uint64_t merged[MAX_WORDS];
    for (int y = 0, words = words_in(frame); y < level->height; y++) {
        uint64_t *row = frame->width == level->width ? row_of(map, level, y) : merged;
        memset(row, 0, words * sizeof *row);
        for (int old = lp_area_first(y, frame->height, level->height),
                 end = lp_area_end(y, frame->height, level->height);
             old < end; old++)
            for (int i = 0; i < words; i++)
                row[i] |= black[old * words + i];
        if (row == merged)
            shrink_row(merged, frame->width, row_of(map, level, y), level->width);
    }
}

static void halve(uint64_t *map, const lp_level *from, const lp_level *to) {
    uint32_t halves[MAX_WORDS] = {0};
    for (int y = 0, words = words_in(from); y < to->height; y++) {
        const uint64_t *top = row_of(map, from, 2 * y);
        const uint64_t *bottom = row_of(map, from, lp_min(2 * y + 1, from->height - 1));
        for (int i = 0; i < words; i++)
            halves[i] = lp_merge_pairs(top[i] | bottom[i]);
        memcpy(row_of(map, to, y), halves, words_in(to) * sizeof *map);
    }
}

/* `row` has a word of zeros on either side. */
static void widen_across(const uint64_t *restrict row, int words, uint64_t *restrict wide) {
    for (int i = 0; i < words; i++)
        wide[i] = lp_spread_up(row[i]) | lp_spread_down(row[i]) |
                  lp_spread_down(row[i - 1] >> (LP_MASK_WORD - LP_MASK_REACH)) |
                  lp_spread_up(row[i + 1] << (LP_MASK_WORD - LP_MASK_REACH));
}

static void widen(uint64_t *map, const lp_level *level) {
    _Static_assert((LP_MASK_REACH & (LP_MASK_REACH + 1)) == 0, "steps that double add up to the reach");
    uint64_t *bits = row_of(map, level, 0), row[MAX_WORDS + 2] = {0};
    ptrdiff_t words = words_in(level), count = words * level->height;
    for (ptrdiff_t start = 0; start < count; start += words) {
        memcpy(row + 1, bits + start, words * sizeof *row);
        widen_across(row + 1, (int)words, bits + start);
    }
    for (ptrdiff_t distance = words; distance <= LP_MASK_REACH * words; distance *= 2) {
        for (ptrdiff_t i = 0; i < count - distance; i++)
            bits[i] |= bits[i + distance];
        for (ptrdiff_t i = count - 1; i >= distance; i--)
            bits[i] |= bits[i - distance];
    }
}

void lp_fill_blocked(const lp_layout *layout, const uint64_t *black, uint64_t *map) {
    memset(map, 0, lp_blocked_size(layout));
    mark_black(layout, black, map);
    for (int octave = 0; octave < layout->octaves; octave++) {
        halve(map, &layout->level[octave], &layout->level[octave + 1]);
        widen(map, &layout->level[octave]);
    }
}
