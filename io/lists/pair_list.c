#include "io/lists/pair_list.h"

#include "common/errors.h"
#include "io/lists/lines.h"

#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <stdlib.h>
#include <string.h>

static const double MAX_EXACT = 0x1p53;
enum { MAX_LINE = 4096 };
enum { NOT_FOUND = -1, AMBIGUOUS = -2 }; /* in place of a position */

typedef struct name_entry {
    const char *name;
    int64_t position;
} name_entry;

typedef struct name_table {
    name_entry *entries; /* sorted */
    size_t count;
} name_table;

typedef struct parser {
    const lp_frame_labels *labels;
    name_table frames, files;
} parser;

/* From the first, to just before the second. */
typedef struct range {
    int64_t first, end;
} range;

static int compare_names(const void *first, const void *second) {
    const name_entry *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : FFDIFFSIGN(a->position, b->position);
}

static int compare_indices(const void *a, const void *b) {
    return FFDIFFSIGN(((const lp_frame_label *)a)->index, ((const lp_frame_label *)b)->index);
}

int lp_compare_position_pairs(const void *a, const void *b) {
    const int64_t *x = ((const lp_position_pair *)a)->positions;
    const int64_t *y = ((const lp_position_pair *)b)->positions;
    return x[0] != y[0] ? FFDIFFSIGN(x[0], y[0]) : FFDIFFSIGN(x[1], y[1]);
}

static bool make_tables(parser *self) {
    const lp_frame_labels *labels = self->labels;
    int64_t frame_count = labels->starts[labels->file_count];
    name_table *frames = &self->frames, *files = &self->files;
    frames->entries = calloc((size_t)frame_count + 1, sizeof *frames->entries);
    files->entries = calloc(2 * (size_t)labels->file_count, sizeof *files->entries);
    if (!frames->entries || !files->entries)
        return false;
    for (int64_t i = 0; i < frame_count; i++)
        if (labels->frames[i].name)
            frames->entries[frames->count++] = (name_entry){labels->frames[i].name, i};
    for (int i = 0; i < labels->file_count; i++) {
        files->entries[files->count++] = (name_entry){labels->paths[i], i};
        if (strchr(labels->paths[i], '/'))
            files->entries[files->count++] = (name_entry){av_basename(labels->paths[i]), i};
    }
    qsort(frames->entries, frames->count, sizeof *frames->entries, compare_names);
    qsort(files->entries, files->count, sizeof *files->entries, compare_names);
    return true;
}

/* The outcome of two searches in different places. */
static int64_t either(int64_t one, int64_t other) {
    if (one == NOT_FOUND)
        return other;
    return other == NOT_FOUND ? one : AMBIGUOUS;
}

static int64_t find_name(const name_table *table, const char *name, range positions) {
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(&table->entries[middle], &(name_entry){name, positions.first}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t found = NOT_FOUND;
    for (size_t i = low; i < FFMIN(low + 2, table->count); i++)
        if (compare_names(&table->entries[i], &(name_entry){name, positions.end}) < 0)
            found = either(found, table->entries[i].position);
    return found;
}

int64_t lp_find_frame_index(const lp_frame_labels *labels, int file, int64_t index) {
    const int64_t *start = &labels->starts[file];
    const lp_frame_label *found = bsearch(&(lp_frame_label){.index = index}, labels->frames + *start,
                                          (size_t)(start[1] - *start), sizeof *found, compare_indices);
    return found ? found - labels->frames : NOT_FOUND;
}

static int64_t find_name_or_index(const parser *self, const char *word, range files) {
    const int64_t *starts = self->labels->starts;
    int64_t found = find_name(&self->frames, word, (range){starts[files.first], starts[files.end]});
    char *rest = NULL;
    double number = strtod(word, &rest); /* NumPy and spreadsheets write 12 as 1.2e+01 or 12.0 */
    if (found != NOT_FOUND || rest == word || *rest || !(number >= 0 && number < MAX_EXACT) ||
        number != floor(number))
        return found;
    for (int64_t file = files.first; file < files.end && found != AMBIGUOUS; file++)
        found = either(found, lp_find_frame_index(self->labels, (int)file, (int64_t)number));
    return found;
}

static int64_t find_frame(const parser *self, int side, const char *start, const char *end) {
    const range files =
        self->labels->between ? (range){side, side + 1} : (range){0, self->labels->file_count};
    char word[MAX_LINE];
    lp_text_unquote(start, end, word);
    int64_t found = find_name_or_index(self, word, files);
    for (char *colon = strchr(word, ':'); colon && found == NOT_FOUND; colon = strchr(colon + 1, ':')) {
        *colon = 0;
        int64_t file = find_name(&self->files, word, files);
        found = file < 0 ? file : find_name_or_index(self, colon + 1, (range){file, file + 1});
        *colon = ':';
    }
    return found;
}

/* Tries every gap in a trimmed line, and returns how many of them part two frames. */
static int split_line(const parser *self, const char *line, int64_t positions[2]) {
    const char *end = line + strlen(line);
    int ways = 0;
    for (const char *gap = line + strcspn(line, LP_SEPARATORS); *gap; gap += strcspn(gap, LP_SEPARATORS)) {
        int64_t first = find_frame(self, 0, line, gap);
        gap += strspn(gap, LP_SEPARATORS);
        int64_t second = first == NOT_FOUND ? NOT_FOUND : find_frame(self, 1, gap, end);
        if (second != NOT_FOUND) {
            positions[0] = first;
            positions[1] = second;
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

/* What is wrong with a line, or NULL. */
static const char *fault_of(int ways, const int64_t positions[2]) {
    if (ways == 0)
        return "is not two frame indices, or image names, that the features have";
    if (ways > 1)
        return "can be split in more than one way; put the names in quotes";
    if (positions[0] == AMBIGUOUS || positions[1] == AMBIGUOUS)
        return "could mean several frames; name each with its feature file, as in walk.bin:12";
    return NULL;
}

static latchpipe_status parse_lines(const parser *self, char *text, const char *path, lp_pair_list *list,
                                    latchpipe_error *error) {
    int earlier = list->count;
    for (int number = 1; *text; number++) {
        char *line = lp_text_trim(lp_text_next_line(&text));
        int64_t positions[2] = {0};
        int ways = strlen(line) < MAX_LINE ? split_line(self, line, positions) : 0;
        if (ways == 0 && (!*line || is_comment(line)))
            continue;
        const char *fault = fault_of(ways, positions);
        if (fault)
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: line %d: '%.200s' %s", path, number,
                                  line, fault);
        latchpipe_status status = lp_pair_list_add(list, positions[0], positions[1], error);
        if (status)
            return status;
    }
    return list->count > earlier ? LATCHPIPE_OK
                                 : latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: lists no pairs", path);
}

latchpipe_status lp_pair_list_parse(char *text, const char *path, const lp_frame_labels *labels,
                                    lp_pair_list *list, latchpipe_error *error) {
    parser self = {.labels = labels};
    latchpipe_status status =
        make_tables(&self) ? parse_lines(&self, text, path, list, error) : lp_out_of_memory(error);
    free(self.frames.entries);
    free(self.files.entries);
    return status;
}

latchpipe_status lp_pair_list_add(lp_pair_list *list, int64_t first, int64_t second, latchpipe_error *error) {
    const lp_position_pair pair = {{FFMIN(first, second), FFMAX(first, second)}};
    if (first == second ||
        av_dynarray2_add((void **)&list->pairs, &list->count, sizeof pair, (const uint8_t *)&pair))
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory for the list of pairs");
}

void lp_pair_list_sort(lp_pair_list *list) {
    if (list->count == 0)
        return;
    qsort(list->pairs, (size_t)list->count, sizeof *list->pairs, lp_compare_position_pairs);
    int kept = 1;
    for (int i = 1; i < list->count; i++)
        if (lp_compare_position_pairs(&list->pairs[i], &list->pairs[kept - 1]) != 0)
            list->pairs[kept++] = list->pairs[i];
    list->count = kept;
}
