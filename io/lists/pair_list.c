#include "io/lists/pair_list.h"

#include "common/errors.h"
#include "io/lists/lines.h"

#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <stdlib.h>
#include <string.h>

static const double MAX_EXACT = 0x1p53;
enum { MAX_LINE = 4096, NOT_FOUND = -1 };

typedef struct name_entry {
    const char *name;
    int64_t position;
} name_entry;

typedef struct side {
    lp_frame_labels labels;
    name_entry *names; /* sorted */
    size_t name_count;
} side;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const name_entry *)a)->name, ((const name_entry *)b)->name);
}

static int compare_indices(const void *a, const void *b) {
    return FFDIFFSIGN(((const lp_frame_label *)a)->index, ((const lp_frame_label *)b)->index);
}

static int compare_pairs(const void *a, const void *b) {
    const int64_t *x = ((const lp_position_pair *)a)->positions;
    const int64_t *y = ((const lp_position_pair *)b)->positions;
    return x[0] != y[0] ? FFDIFFSIGN(x[0], y[0]) : FFDIFFSIGN(x[1], y[1]);
}

static bool sort_names(side *self) {
    self->names = calloc((size_t)self->labels.count + 1, sizeof *self->names);
    if (!self->names)
        return false;
    for (int64_t i = 0; i < self->labels.count; i++)
        if (self->labels.frames[i].name)
            self->names[self->name_count++] = (name_entry){self->labels.frames[i].name, i};
    qsort(self->names, self->name_count, sizeof *self->names, compare_names);
    return true;
}

static int64_t find_frame(const side *self, const char *start, const char *end) {
    char word[MAX_LINE];
    lp_text_unquote(start, end, word);
    const name_entry *named =
        bsearch(&(name_entry){.name = word}, self->names, self->name_count, sizeof *named, compare_names);
    if (named)
        return named->position;
    char *rest = NULL;
    double number = strtod(word, &rest); /* NumPy and spreadsheets write 12 as 1.2e+01 or 12.0 */
    if (rest == word || *rest || !(number >= 0 && number < MAX_EXACT) || number != floor(number) ||
        self->labels.count == 0)
        return NOT_FOUND;
    lp_frame_label wanted = {.index = (int64_t)number};
    const lp_frame_label *found =
        bsearch(&wanted, self->labels.frames, (size_t)self->labels.count, sizeof wanted, compare_indices);
    return found ? found - self->labels.frames : NOT_FOUND;
}

/* Tries every gap in a trimmed line, and returns how many of them part two frames. */
static int split_line(const side sides[2], const char *line, lp_position_pair *pair) {
    const char *end = line + strlen(line);
    int ways = 0;
    for (const char *gap = line + strcspn(line, LP_SEPARATORS); *gap; gap += strcspn(gap, LP_SEPARATORS)) {
        int64_t first = find_frame(&sides[0], line, gap);
        gap += strspn(gap, LP_SEPARATORS);
        int64_t second = first == NOT_FOUND ? NOT_FOUND : find_frame(&sides[1], gap, end);
        if (second != NOT_FOUND) {
            *pair = (lp_position_pair){{first, second}};
            ways++;
        }
    }
    return ways;
}

/* A spreadsheet's #N/A or #REF! stands where a frame was meant, and is no comment. */
static bool is_comment(const char *line) {
    return *line == '#' && !av_strstart(line, "#N/A", NULL) &&
           !strchr("!?", line[strcspn(line, LP_SEPARATORS) - 1]);
}

static latchpipe_status parse_lines(char *text, const char *path, const side sides[2], lp_pair_list *list,
                                    latchpipe_error *error) {
    bool one_file = sides[0].labels.frames == sides[1].labels.frames;
    for (int number = 1; *text; number++) {
        char *line = lp_text_trim(lp_text_next_line(&text));
        lp_position_pair pair = {0};
        int ways = strlen(line) < MAX_LINE ? split_line(sides, line, &pair) : 0;
        if (ways == 0 && (!*line || is_comment(line)))
            continue;
        if (ways != 1)
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: line %d: '%.200s' %s", path, number,
                                  line,
                                  ways ? "can be split in more than one way; put the names in quotes"
                                       : "is not two frame indices, or image names, that the features have");
        int64_t *positions = pair.positions;
        if (one_file && positions[0] > positions[1])
            FFSWAP(int64_t, positions[0], positions[1]);
        if ((!one_file || positions[0] != positions[1]) &&
            !av_dynarray2_add((void **)&list->pairs, &list->count, sizeof pair, (const uint8_t *)&pair))
            return lp_out_of_memory(error);
    }
    return list->count ? LATCHPIPE_OK
                       : latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: lists no pairs", path);
}

static void sort_pairs(lp_pair_list *list) {
    qsort(list->pairs, (size_t)list->count, sizeof *list->pairs, compare_pairs);
    int kept = 1;
    for (int i = 1; i < list->count; i++)
        if (compare_pairs(&list->pairs[i], &list->pairs[kept - 1]) != 0)
            list->pairs[kept++] = list->pairs[i];
    list->count = kept;
}

latchpipe_status lp_pair_list_parse(char *text, const char *path, const lp_frame_labels labels[2],
                                    lp_pair_list *list, latchpipe_error *error) {
    *list = (lp_pair_list){0};
    side sides[2] = {{.labels = labels[0]}, {.labels = labels[1]}};
    latchpipe_status status = sort_names(&sides[0]) && sort_names(&sides[1])
                                  ? parse_lines(text, path, sides, list, error)
                                  : lp_out_of_memory(error);
    if (!status)
        sort_pairs(list);
    free(sides[0].names);
    free(sides[1].names);
    return status;
}
