/* Reads feature files. */
#include "common/errors.h"
#include "io/format/feature_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const lp_file_kind lp_feature_kind = {.noun = "feature file", .signature = "LATCHFTR"};

bool lp_header_is_valid(const latchpipe_header *header) {
    return (header->bits == 256 || header->bits == 512) && header->time_base_numerator > 0 &&
           header->time_base_denominator > 0 && header->property_count >= 0;
}

static latchpipe_status parse_head(void *owner, lp_bytes rest) {
    latchpipe_file *file = owner;
    lp_feature_head head;
    if (!lp_take_copy(&rest, &head, sizeof head))
        return LATCHPIPE_ERROR_INPUT;
    latchpipe_header *header = &file->info.header;
    *header = (latchpipe_header){.bits = head.bits,
                                 .arrangement = head.arrangement,
                                 .time_base_numerator = head.time_base_numerator,
                                 .time_base_denominator = head.time_base_denominator,
                                 .property_count = head.property_count};
    if (!lp_header_is_valid(header) || (size_t)header->property_count > rest.size)
        return LATCHPIPE_ERROR_INPUT;
    header->properties = file->properties =
        calloc((size_t)header->property_count + 1, sizeof *file->properties);
    if (!file->properties)
        return LATCHPIPE_ERROR_MEMORY;
    for (int i = 0; i < header->property_count; i++) {
        file->properties[i].name = lp_take_string(&rest);
        file->properties[i].value = lp_take_string(&rest);
        if (!file->properties[i].value)
            return LATCHPIPE_ERROR_INPUT;
    }
    return LATCHPIPE_OK;
}

static bool summarize(const void *owner, lp_bytes payload, lp_record_summary *summary) {
    const latchpipe_file *file = owner;
    latchpipe_frame frame;
    if (!lp_record_parse(payload, &file->info.header, &frame, &(lp_bytes){0}))
        return false;
    *summary = (lp_record_summary){
        {frame.index}, {[LP_SUM_KEYPOINTS] = frame.count, [LP_SUM_DAMAGED_FRAMES] = frame.damaged}};
    return true;
}

static latchpipe_status read_record(const latchpipe_file *file, int64_t position, latchpipe_frame *frame,
                                    lp_bytes *note, latchpipe_error *error) {
    lp_bytes payload;
    latchpipe_status status = lp_block_reader_get(&file->blocks, position, &payload, error);
    if (!status && !lp_record_parse(payload, &file->info.header, frame, note))
        return lp_block_reader_malformed(&file->blocks, position, error);
    return status;
}

latchpipe_status lp_file_read_unconfirmed(const latchpipe_file *file, int64_t position,
                                          latchpipe_frame *frame, latchpipe_error *error) {
    return read_record(file, position, frame, &(lp_bytes){0}, error);
}

latchpipe_status lp_file_read_noted(const latchpipe_file *file, int64_t position, latchpipe_frame *frame,
                                    lp_bytes *note, latchpipe_error *error) {
    return lp_block_reader_confirm(&file->blocks, read_record(file, position, frame, note, error), error);
}

latchpipe_status latchpipe_file_read(const latchpipe_file *file, int64_t position, latchpipe_frame *frame,
                                     latchpipe_error *error) {
    LP_REQUIRE(file && frame);
    lp_bytes note;
    return lp_file_read_noted(file, position, frame, &note, error);
}

static latchpipe_file *new_file(void) {
    static const lp_block_format format = {&lp_feature_kind, parse_head, summarize};
    latchpipe_file *file = calloc(1, sizeof *file);
    if (file)
        file->blocks = (lp_block_reader){.format = &format, .file = file};
    return file;
}

static void fill_info(latchpipe_file *file) {
    const lp_block_reader *blocks = &file->blocks;
    file->info.path = blocks->name;
    file->info.version = LP_FORMAT_VERSION;
    file->info.totals =
        (latchpipe_totals){blocks->count, blocks->sums[LP_SUM_KEYPOINTS], blocks->sums[LP_SUM_DAMAGED_FRAMES],
                           .lost_frames = blocks->flags & LP_FLAG_LOSS};
    file->info.complete = blocks->complete;
    file->info.problem = blocks->problem;
}

/* Reads `path`, or `bytes` if that is NULL. */
static latchpipe_status open_features(const char *path, lp_bytes bytes, bool allow_headless,
                                      latchpipe_file **result, latchpipe_error *error) {
    latchpipe_file *file = *result = new_file();
    if (!file)
        return lp_out_of_memory(error);
    latchpipe_status status = lp_block_reader_open(&file->blocks, path, bytes, error);
    if (!status) {
        fill_info(file);
        return LATCHPIPE_OK;
    }
    bool allowed = allow_headless && file->blocks.headless;
    latchpipe_file_close(file);
    *result = NULL;
    return allowed ? LATCHPIPE_OK : status;
}

latchpipe_status latchpipe_file_open(const char *path, latchpipe_file **file, latchpipe_error *error) {
    *file = NULL;
    LP_REQUIRE(path);
    return open_features(path, (lp_bytes){0}, false, file, error);
}

latchpipe_status lp_file_open_memory(lp_bytes bytes, latchpipe_file **file, latchpipe_error *error) {
    return open_features(NULL, bytes, false, file, error);
}

latchpipe_status lp_file_open_earlier(const char *path, latchpipe_file **file, latchpipe_error *error) {
    struct stat facts;
    latchpipe_error cause;
    *file = NULL;
    if (stat(path, &facts) != 0)
        return lp_is_bad_path(errno) ? LATCHPIPE_OK : lp_cannot_read(path, errno, error);
    latchpipe_status status =
        S_ISREG(facts.st_mode) ? open_features(path, (lp_bytes){0}, true, file, &cause) : LATCHPIPE_OK;
    return status ? lp_pass_on(status, &cause, error) : LATCHPIPE_OK;
}

latchpipe_status lp_file_open_written(const latchpipe_writer *writer, latchpipe_file **file,
                                      latchpipe_error *error) {
    *file = new_file();
    return *file ? lp_block_reader_open_written(&(*file)->blocks, &writer->blocks, error)
                 : lp_out_of_memory(error);
}

const latchpipe_file_info *latchpipe_file_get_info(const latchpipe_file *file) {
    return &file->info;
}

const char *latchpipe_header_property(const latchpipe_header *header, const char *name) {
    for (int i = 0; i < header->property_count; i++)
        if (strcmp(header->properties[i].name, name) == 0)
            return header->properties[i].value;
    return NULL;
}

int64_t lp_header_number(const latchpipe_header *header, const char *name, int64_t absent) {
    const char *text = latchpipe_header_property(header, name);
    return text ? strtoll(text, NULL, 10) : absent;
}

latchpipe_status latchpipe_file_find(const latchpipe_file *file, int64_t index, int64_t *position,
                                     latchpipe_error *error) {
    LP_REQUIRE(file && position);
    int64_t nearest = -1;
    for (int64_t low = 0, high = file->blocks.count; low < high;) {
        latchpipe_frame frame = {0};
        /* In a file that has every frame, the first guess is right. */
        *position = nearest < 0 && index >= 0 && index < high ? index : low + (high - low) / 2;
        latchpipe_status status = latchpipe_file_read(file, *position, &frame, error);
        if (status || frame.index == index)
            return status;
        if (nearest < 0 || fabs((double)frame.index - (double)index) < fabs((double)nearest - (double)index))
            nearest = frame.index;
        if (frame.index < index)
            low = *position + 1;
        else
            high = *position;
    }
    if (nearest < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: has no frames", file->blocks.name);
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                          "%s: has no frame %" PRId64 "; the nearest is %" PRId64, file->blocks.name, index,
                          nearest);
}

latchpipe_status lp_file_read_index(const latchpipe_file *file, int64_t index, latchpipe_frame *frame,
                                    latchpipe_error *error) {
    int64_t position = 0;
    latchpipe_status status = latchpipe_file_find(file, index, &position, error);
    return status ? status : latchpipe_file_read(file, position, frame, error);
}

latchpipe_status latchpipe_file_verify(const latchpipe_file *file, latchpipe_error *error) {
    LP_REQUIRE(file);
    return lp_block_reader_verify(&file->blocks, error);
}

latchpipe_status latchpipe_file_check_unchanged(const latchpipe_file *file, latchpipe_error *error) {
    LP_REQUIRE(file);
    return lp_block_reader_confirm(&file->blocks, LATCHPIPE_OK, error);
}

void latchpipe_file_close(latchpipe_file *file) {
    if (!file)
        return;
    lp_block_reader_close(&file->blocks);
    free(file->properties);
    free(file);
}
