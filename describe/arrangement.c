#include "describe/arrangement.h"

#include <stdlib.h>

enum { VERSION = 1, TRIPLET_NUMBERS = 6, FIRST_TRIPLET_LINE = 4 + LP_HARMONICS, SHOWN = 24 };
enum { LINES = FIRST_TRIPLET_LINE + LP_MAX_BITS };

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* One line of the format: a word, then numbers. */
typedef struct line {
    const char *word;
    int count;
    int min, max[2]; /* of the numbers at even and at odd places */
    int *numbers;
} line;

/* An arrangement as the numbers that its text has. */
typedef struct numbers {
    int version;
    lp_shape_coefficients shape;
    int triplets[LP_MAX_BITS][TRIPLET_NUMBERS];
} numbers;

static line line_at(numbers *all, int index) {
    enum { LIMIT = LP_MAX_COEFFICIENT };
    switch (index) {
    case 0:
        return (line){LP_ARRANGEMENT_SIGNATURE, 1, VERSION, {VERSION}, &all->version};
    case 1:
        return (line){"scale-bias", 1, -LIMIT, {LIMIT, LIMIT}, &all->shape.scale_bias};
    case 2:
        return (line){"scale", LP_TERMS, -LIMIT, {LIMIT, LIMIT}, all->shape.scale};
    case 3:
        return (line){"stretch", LP_TERMS, -LIMIT, {LIMIT, LIMIT}, all->shape.stretch};
    default:
        if (index < FIRST_TRIPLET_LINE)
            return (line){"harmonic", LP_TERMS, -LIMIT, {LIMIT, LIMIT}, all->shape.harmonics[index - 4]};
        return (line){"triplet",
                      TRIPLET_NUMBERS,
                      0,
                      {LP_PATCH_COLUMNS - 1, LP_PATCH_ROWS - 1},
                      all->triplets[index - FIRST_TRIPLET_LINE]};
    }
}

typedef struct reader {
    const char *next;
    int line_number;
} reader;

/* Moves to the next word, past blanks, comments and empty lines. */
static void skip_to_word(reader *in) {
    for (;; in->line_number++) {
        in->next += strspn(in->next, BLANKS);
        if (*in->next == '#')
            in->next += strcspn(in->next, LINE_ENDS);
        if (*in->next != '\r' && *in->next != '\n')
            return;
        in->next += in->next[0] == '\r' && in->next[1] == '\n' ? 2 : 1;
    }
}

static int word_length(const reader *in) {
    return (int)strcspn(in->next, BLANKS LINE_ENDS "#");
}

static latchpipe_status unexpected(const reader *in, const char *wanted, latchpipe_error *error) {
    int length = lp_min(word_length(in), SHOWN);
    const char *end = *in->next ? "the end of the line" : "the end of the text";
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "arrangement, line %d: expected %s, found %s%.*s%s",
                          in->line_number, wanted, length ? "'" : end, length, in->next, length ? "'" : "");
}

static latchpipe_status read_line(reader *in, line format, latchpipe_error *error) {
    char wanted[64];
    skip_to_word(in);
    int length = word_length(in);
    if (length != (int)strlen(format.word) || memcmp(in->next, format.word, length) != 0) {
        snprintf(wanted, sizeof wanted, "'%s'", format.word);
        return unexpected(in, wanted, error);
    }
    for (int i = 0;; i++) {
        in->next += length;
        in->next += strspn(in->next, BLANKS);
        length = word_length(in);
        if (i == format.count)
            return length ? unexpected(in, "the end of the line", error) : LATCHPIPE_OK;
        char *end = NULL;
        long value = length ? strtol(in->next, &end, 10) : 0;
        if (end != in->next + length || value < format.min || value > format.max[i % 2]) {
            if (format.min == format.max[i % 2])
                snprintf(wanted, sizeof wanted, "version %d", format.min);
            else
                snprintf(wanted, sizeof wanted, "a whole number from %d to %d", format.min,
                         format.max[i % 2]);
            return unexpected(in, wanted, error);
        }
        format.numbers[i] = (int)value;
    }
}

latchpipe_status lp_arrangement_parse(const char *text, lp_arrangement *arrangement, latchpipe_error *error) {
    size_t mark = strlen(BYTE_ORDER_MARK);
    reader in = {text + (strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0), 1};
    numbers all = {0};
    for (int index = 0; index < LINES; index++) {
        latchpipe_status status = read_line(&in, line_at(&all, index), error);
        if (status != LATCHPIPE_OK)
            return status;
    }
    /* Without it, a file cut inside its last number would pass for whole. */
    latchpipe_status status = read_line(&in, (line){.word = "end"}, error);
    if (status != LATCHPIPE_OK)
        return status;
    skip_to_word(&in);
    if (*in.next)
        return unexpected(&in, "the end of the text", error);

    arrangement->shape = all.shape;
    for (int bit = 0; bit < LP_MAX_BITS; bit++)
        for (int i = 0; i < 3; i++)
            arrangement->triplets[bit].patches[i] =
                (uint16_t)(all.triplets[bit][2 * i + 1] * LP_WINDOW_SIDE + all.triplets[bit][2 * i]);
    return LATCHPIPE_OK;
}

void lp_arrangement_print(const lp_arrangement *arrangement, char *text) {
    numbers all = {.version = VERSION, .shape = arrangement->shape};
    for (int bit = 0; bit < LP_MAX_BITS; bit++) {
        for (int i = 0; i < 3; i++) {
            all.triplets[bit][2 * i] = arrangement->triplets[bit].patches[i] % LP_WINDOW_SIDE;
            all.triplets[bit][2 * i + 1] = arrangement->triplets[bit].patches[i] / LP_WINDOW_SIDE;
        }
    }
    const char *end = text + LP_ARRANGEMENT_TEXT_SIZE;
    for (int index = 0; index < LINES; index++) {
        line format = line_at(&all, index);
        text += snprintf(text, end - text, "%s", format.word);
        for (int i = 0; i < format.count; i++)
            text += snprintf(text, end - text, " %d", format.numbers[i]);
        *text++ = '\n';
    }
    snprintf(text, end - text, "end\n");
}

/* FNV-1a. The structure has no padding. */
uint64_t lp_arrangement_hash(const lp_arrangement *arrangement) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < sizeof *arrangement; i++)
        hash = (hash ^ ((const uint8_t *)arrangement)[i]) * 0x100000001b3;
    return hash;
}
