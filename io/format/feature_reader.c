/* Reads feature files. */
#include "common/errors.h"
#include "io/format/feature_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const lp_file_kind lp_feature_kind = {.noun = "feature file", .signature = "LATCHFTR"};

_Static_assert(sizeof(latchpipe_keypoint) == 24, "keypoints are mapped as they are");

bool lp_header_is_valid(const latchpipe_header *header) {
    return (header->bits == 256 || header->bits == 512) && header->time_base_numerator > 0 &&
           header->time_base_denominator > 0 && header->property_count >= 0;
}

bool lp_frame_is_valid(const latchpipe_frame *frame) {
    return frame->index >= 0 && frame->index < INT64_MAX && frame->width >= 0 &&
           frame->width <= LATCHPIPE_MAX_SIDE && frame->height >= 0 && frame->height <= LATCHPIPE_MAX_SIDE &&
           frame->count >= 0 && frame->count <= LATCHPIPE_MAX_KEYPOINTS &&
           (frame->count == 0 || (frame->keypoints && frame->descriptors)) && isfinite(frame->pixel_aspect) &&
           frame->pixel_aspect >= 0 && isfinite(frame->focal_length) && frame->focal_length >= 0;
}

/* Takes `size` bytes from the front of `bytes`. NULL if there are fewer. */
static const void *take(lp_bytes *bytes, size_t size) {
    if (size > bytes->size)
        return NULL;
    const void *start = bytes->data;
    *bytes = (lp_bytes){bytes->data + size, bytes->size - size};
    return start;
}

static const char *take_string(lp_bytes *bytes) {
    return take(bytes, strnlen((const char *)bytes->data, bytes->size) + 1);
}

static bool parse_header(latchpipe_file *file) {
    lp_bytes rest = file->blocks.head;
    const lp_feature_head *head = take(&rest, sizeof *head);
    if (!head)
        return false;
    latchpipe_header *header = &file->info.header;
    *header = (latchpipe_header){.bits = head->bits,
                                 .arrangement = head->arrangement,
                                 .time_base_numerator = head->time_base_numerator,
                                 .time_base_denominator = head->time_base_denominator,
                                 .property_count = head->property_count};
    if (!lp_header_is_valid(header) || (size_t)header->property_count > rest.size)
        return false;
    header->properties = file->properties =
        calloc((size_t)header->property_count + 1, sizeof *file->properties);
    for (int i = 0; file->properties && i < header->property_count; i++) {
        file->properties[i].name = take_string(&rest);
        file->properties[i].value = take_string(&rest);
        if (!file->properties[i].value)
            return false;
    }
    return file->properties;
}

static bool parse_column(uint32_t tag, lp_bytes column, int bits, latchpipe_frame *frame, lp_bytes *note) {
    switch (tag) {
    case LP_COLUMN_KEYPOINTS:
        frame->keypoints = (const latchpipe_keypoint *)column.data;
        return column.size == (size_t)frame->count * sizeof *frame->keypoints;
    case LP_COLUMN_DESCRIPTORS:
        frame->descriptors = column.data;
        return column.size == (size_t)frame->count * (size_t)(bits / 8);
    case LP_COLUMN_NAME:
        frame->name = take_string(&column);
        return frame->name;
    case LP_COLUMN_LENS: {
        const lp_lens *lens = take(&column, sizeof *lens);
        frame->pixel_aspect = lens ? lens->pixel_aspect : 0;
        frame->focal_length = lens ? lens->focal_length : 0;
        return frame->pixel_aspect > 0;
    }
    case LP_COLUMN_SHARPNESS: {
        const float *sharpness = take(&column, sizeof *sharpness);
        frame->sharpness = sharpness ? *sharpness : 0;
        return sharpness;
    }
    case LP_COLUMN_NOTE:
        *note = column;
        return true;
    default:
        return true;
    }
}

static bool parse_frame(lp_bytes rest, const latchpipe_header *header, latchpipe_frame *frame,
                        lp_bytes *note) {
    const lp_frame_fields *fields = take(&rest, sizeof *fields);
    if (!fields)
        return false;
    *note = (lp_bytes){0};
    *frame = (latchpipe_frame){
        .index = fields->index,
        .timestamp = fields->timestamp,
        .time = (double)fields->timestamp * header->time_base_numerator / header->time_base_denominator,
        .damaged = fields->flags & LP_FRAME_DAMAGED,
        .width = fields->width,
        .height = fields->height,
        .pixel_aspect = 1,
        .count = fields->count,
    };
    for (const lp_column_header *column; (column = take(&rest, sizeof *column));) {
        lp_bytes data = {take(&rest, column->size + lp_padding(column->size)), column->size};
        if (!data.data || !parse_column(column->tag, data, header->bits, frame, note))
            return false;
    }
    return lp_frame_is_valid(frame);
}

latchpipe_status lp_file_read_noted(const latchpipe_file *file, int64_t position, latchpipe_frame *frame,
                                    lp_bytes *note, latchpipe_error *error) {
    lp_bytes payload;
    latchpipe_status status = lp_block_reader_get(&file->blocks, position, &payload, error);
    if (!status && !parse_frame(payload, &file->info.header, frame, note))
        status = lp_block_reader_malformed(&file->blocks, position, error);
    return status;
}

latchpipe_status latchpipe_file_read(const latchpipe_file *file, int64_t position, latchpipe_frame *frame,
                                     latchpipe_error *error) {
    LP_REQUIRE(file && frame);
    lp_bytes note;
    return lp_file_read_noted(file, position, frame, &note, error);
}

/* Reads every record, to add up what the trailer of a complete file already says. */
static latchpipe_status add_up(const latchpipe_file *file, int64_t sums[LP_BLOCK_SUMS],
                               latchpipe_error *error) {
    int64_t last_index = -1;
    for (int64_t i = 0; i < file->blocks.count; i++) {
        latchpipe_frame frame = {0};
        latchpipe_status status = latchpipe_file_read(file, i, &frame, error);
        if (status)
            return status;
        if (frame.index <= last_index)
            return lp_block_reader_malformed(&file->blocks, i, error);
        last_index = frame.index;
        sums[LP_SUM_KEYPOINTS] += frame.count;
        sums[LP_SUM_DAMAGED_FRAMES] += frame.damaged;
    }
    return LATCHPIPE_OK;
}

static latchpipe_status read_header(latchpipe_file *file, latchpipe_error *error) {
    if (!parse_header(file))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is damaged in its header",
                              file->blocks.name);
    return LATCHPIPE_OK;
}

static latchpipe_status describe(latchpipe_file *file, latchpipe_error *error) {
    const lp_block_reader *blocks = &file->blocks;
    int64_t counted[LP_BLOCK_SUMS] = {0};
    latchpipe_status status = blocks->trailer ? LATCHPIPE_OK : add_up(file, counted, error);
    const int64_t *sums = blocks->trailer ? blocks->trailer->sums : counted;
    file->info.path = blocks->name;
    file->info.version = LP_FORMAT_VERSION;
    file->info.totals = (latchpipe_totals){blocks->count, sums[LP_SUM_KEYPOINTS], sums[LP_SUM_DAMAGED_FRAMES],
                                           .lost_frames = blocks->flags & LP_FLAG_LOSS};
    file->info.complete = blocks->trailer;
    file->info.problem = blocks->problem;
    return status;
}

/* Reads `path`, or `bytes` if that is NULL. */
static latchpipe_status open_features(const char *path, lp_bytes bytes, latchpipe_file **result,
                                      latchpipe_error *error) {
    latchpipe_file *file = *result = calloc(1, sizeof *file);
    if (!file)
        return lp_out_of_memory(error);
    latchpipe_status status = lp_block_reader_open(&file->blocks, path, bytes, &lp_feature_kind, error);
    if (!status)
        status = read_header(file, error);
    if (!status)
        status = describe(file, error);
    if (status) {
        latchpipe_file_close(file);
        *result = NULL;
    }
    return status;
}

latchpipe_status latchpipe_file_open(const char *path, latchpipe_file **file, latchpipe_error *error) {
    *file = NULL;
    LP_REQUIRE(path);
    return open_features(path, (lp_bytes){0}, file, error);
}

latchpipe_status lp_file_open_memory(lp_bytes bytes, latchpipe_file **file, latchpipe_error *error) {
    return open_features(NULL, bytes, file, error);
}

latchpipe_status lp_file_open_written(const latchpipe_writer *writer, latchpipe_file **file,
                                      latchpipe_error *error) {
    *file = calloc(1, sizeof **file);
    latchpipe_status status =
        *file ? lp_block_reader_open_written(&(*file)->blocks, &writer->blocks, &lp_feature_kind, error)
              : lp_out_of_memory(error);
    return status ? status : read_header(*file, error);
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

latchpipe_status latchpipe_file_verify(const latchpipe_file *file, latchpipe_error *error) {
    LP_REQUIRE(file);
    int64_t sums[LP_BLOCK_SUMS] = {0};
    latchpipe_status status = file->info.complete ? add_up(file, sums, error) : LATCHPIPE_OK;
    return status ? status : lp_block_reader_verify(&file->blocks, sums, error);
}

void latchpipe_file_close(latchpipe_file *file) {
    if (!file)
        return;
    lp_block_reader_close(&file->blocks);
    free(file->properties);
    free(file);
}
