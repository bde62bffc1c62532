#include "io/format/columns.h"

#include <libavutil/common.h>
#include <math.h>

enum { FRAME_DAMAGED = 1 };

_Static_assert(sizeof(latchpipe_keypoint) == 24, "keypoints are mapped as they are");
_Static_assert(1 + 2 * LP_COLUMN_KINDS <= LP_MAX_BLOCK_PARTS, "a record must fit one block");

static bool is_valid(const latchpipe_frame *frame) {
    return frame->index >= 0 && frame->index < INT64_MAX && frame->width >= 0 &&
           frame->width <= LATCHPIPE_MAX_SIDE && frame->height >= 0 && frame->height <= LATCHPIPE_MAX_SIDE &&
           frame->count >= 0 && frame->count <= LATCHPIPE_MAX_KEYPOINTS &&
           (frame->count == 0 || (frame->keypoints && frame->descriptors)) && isfinite(frame->pixel_aspect) &&
           frame->pixel_aspect >= 0 && isfinite(frame->focal_length) && frame->focal_length >= 0;
}

bool lp_record_build(lp_record *record, const latchpipe_frame *frame, int bits, lp_bytes note) {
    if (!is_valid(frame))
        return false;
    *record = (lp_record){.fields = {frame->index, frame->timestamp, frame->width, frame->height,
                                     frame->count, frame->damaged ? FRAME_DAMAGED : 0},
                          .lens = {frame->pixel_aspect > 0 ? frame->pixel_aspect : 1, frame->focal_length},
                          .parts = {{&record->fields, sizeof record->fields}},
                          .part_count = 1};
    const lp_lens *lens = &record->lens;
    const struct {
        uint32_t tag;
        bool present;
        const void *data;
        size_t size;
    } columns[] = {
        {LP_COLUMN_KEYPOINTS, true, frame->keypoints, (size_t)frame->count * sizeof *frame->keypoints},
        {LP_COLUMN_DESCRIPTORS, true, frame->descriptors, (size_t)frame->count * (size_t)(bits / 8)},
        {LP_COLUMN_SHARPNESS, true, &frame->sharpness, sizeof frame->sharpness},
        {LP_COLUMN_LENS, lens->pixel_aspect != 1 || lens->focal_length > 0, lens, sizeof *lens},
        {LP_COLUMN_NAME, frame->name != NULL, frame->name, frame->name ? strlen(frame->name) + 1 : 0},
        {LP_COLUMN_FINGERPRINT, frame->fingerprint != 0, &frame->fingerprint, sizeof frame->fingerprint},
        {LP_COLUMN_COLOURS, frame->colours != NULL, frame->colours, (size_t)frame->count * LP_COLOUR_BYTES},
        {LP_COLUMN_TRACKS, frame->track_ids != NULL, frame->track_ids,
         (size_t)frame->count * sizeof(int64_t)},
        {LP_COLUMN_NOTE, note.size > 0, note.data, note.size},
    };
    _Static_assert(FF_ARRAY_ELEMS(columns) == LP_COLUMN_KINDS, "a record has one slot for each column");
    for (int i = 0; i < LP_COLUMN_KINDS; i++) {
        if (!columns[i].present)
            continue;
        record->headers[i] = (lp_column_header){columns[i].tag, (uint32_t)columns[i].size};
        record->parts[record->part_count++] = (struct iovec){&record->headers[i], sizeof *record->headers};
        record->parts[record->part_count++] = (struct iovec){(void *)columns[i].data, columns[i].size};
    }
    return true;
}

static bool parse_column(uint32_t tag, lp_bytes column, int bits, latchpipe_frame *frame, lp_bytes *note) {
    lp_lens lens = {0};
    switch (tag) {
    case LP_COLUMN_KEYPOINTS:
        frame->keypoints = (const latchpipe_keypoint *)column.data;
        return column.size == (size_t)frame->count * sizeof *frame->keypoints;
    case LP_COLUMN_DESCRIPTORS:
        frame->descriptors = column.data;
        return column.size == (size_t)frame->count * (size_t)(bits / 8);
    case LP_COLUMN_SHARPNESS:
        return lp_take_copy(&column, &frame->sharpness, sizeof frame->sharpness);
    case LP_COLUMN_LENS:
        lp_take_copy(&column, &lens, sizeof lens);
        frame->pixel_aspect = lens.pixel_aspect;
        frame->focal_length = lens.focal_length;
        return lens.pixel_aspect > 0;
    case LP_COLUMN_NAME:
        frame->name = lp_take_string(&column);
        return frame->name;
    case LP_COLUMN_FINGERPRINT:
        return lp_take_copy(&column, &frame->fingerprint, sizeof frame->fingerprint);
    case LP_COLUMN_COLOURS:
        frame->colours = column.data;
        return column.size == (size_t)frame->count * LP_COLOUR_BYTES;
    case LP_COLUMN_TRACKS:
        frame->track_ids = (const int64_t *)column.data;
        return column.size == (size_t)frame->count * sizeof(int64_t);
    case LP_COLUMN_NOTE:
        *note = column;
        return true;
    default:
        return true;
    }
}

bool lp_record_parse(lp_bytes payload, const latchpipe_header *header, latchpipe_frame *frame,
                     lp_bytes *note) {
    lp_frame_fields fields;
    if (!lp_take_copy(&payload, &fields, sizeof fields))
        return false;
    *note = (lp_bytes){0};
    *frame = (latchpipe_frame){
        .index = fields.index,
        .timestamp = fields.timestamp,
        .time = (double)fields.timestamp * header->time_base_numerator / header->time_base_denominator,
        .damaged = fields.flags & FRAME_DAMAGED,
        .width = fields.width,
        .height = fields.height,
        .pixel_aspect = 1,
        .count = fields.count,
    };
    for (lp_column_header column; lp_take_copy(&payload, &column, sizeof column);) {
        lp_bytes data = {lp_take(&payload, column.size + lp_padding(column.size)), column.size};
        if (!data.data || !parse_column(column.tag, data, header->bits, frame, note))
            return false;
    }
    return is_valid(frame);
}
