/* Writes feature files, and continues those that an interrupted run left. */
#include "common/errors.h"
#include "io/files/fingerprint.h"
#include "io/format/feature_file.h"

#include <inttypes.h>
#include <libavutil/bprint.h>
#include <stdlib.h>
#include <string.h>

static latchpipe_status start(latchpipe_writer *writer, const latchpipe_header *header, uint64_t stamp,
                              latchpipe_error *error) {
    lp_feature_head head = {header->arrangement, header->bits, header->time_base_numerator,
                            header->time_base_denominator, header->property_count};
    AVBPrint text;
    av_bprint_init(&text, 0, AV_BPRINT_SIZE_UNLIMITED);
    for (int i = 0; i < header->property_count; i++)
        av_bprintf(&text, "%s%c%s%c", header->properties[i].name, 0, header->properties[i].value, 0);
    const struct iovec parts[] = {{&head, sizeof head}, {text.str, text.len}};
    latchpipe_status status =
        av_bprint_is_complete(&text)
            ? lp_block_writer_start(&writer->blocks, &lp_feature_kind, stamp, parts, 2, error)
            : lp_out_of_memory(error);
    av_bprint_finalize(&text, NULL);
    return status;
}

static void list_change(AVBPrint *changes, const char *name, const char *was, const char *is) {
    if (!was || !is || strcmp(was, is) != 0)
        av_bprintf(changes, "%s%s was %s and is now %s", changes->len ? ", " : "", name,
                   was ? was : "not set", is ? is : "not set");
}

static void list_changes(AVBPrint *changes, const latchpipe_header *was, const latchpipe_header *is) {
    list_change(changes, "bits", was->bits == 256 ? "256" : "512", is->bits == 256 ? "256" : "512");
    for (const latchpipe_property *p = is->properties; p < is->properties + is->property_count; p++)
        list_change(changes, p->name, latchpipe_header_property(was, p->name), p->value);
    for (const latchpipe_property *p = was->properties; p < was->properties + was->property_count; p++)
        if (!latchpipe_header_property(is, p->name))
            list_change(changes, p->name, p->value, NULL);
    if (was->arrangement != is->arrangement)
        av_bprintf(changes, "%sthe arrangement is another", changes->len ? ", " : "");
}

/* Stops at the first still whose pixels are not those that its frame was made from. */
static latchpipe_status list_changed_image(AVBPrint *changes, const latchpipe_file *earlier,
                                           lp_path_list images, latchpipe_error *error) {
    for (int64_t i = 0; images.count > 0 && !changes->len && i < earlier->info.totals.frames; i++) {
        latchpipe_frame frame = {0};
        uint64_t fingerprint = 0;
        latchpipe_status status = latchpipe_file_read(earlier, i, &frame, error);
        if (!status && frame.fingerprint && frame.index < images.count)
            status = lp_fingerprint_image(images.paths[frame.index], &fingerprint, error);
        if (status)
            return status;
        if (fingerprint != frame.fingerprint)
            av_bprintf(changes, "%s is another picture", frame.name ? frame.name : "an input");
    }
    return LATCHPIPE_OK;
}

static latchpipe_status check_same_job(const latchpipe_file *earlier, const char *name,
                                       const latchpipe_header *header, const lp_writer_options *options,
                                       latchpipe_error *error) {
    char text[sizeof error->message];
    AVBPrint changes;
    av_bprint_init_for_buffer(&changes, text, sizeof text);
    list_changes(&changes, &earlier->info.header, header);
    if (!changes.len && earlier->blocks.stamp != options->stamp)
        av_bprintf(&changes, "%s was modified, or latchpipe updated, after the interrupted run",
                   latchpipe_header_property(header, "masks") ? "the input or a mask" : "the input");
    latchpipe_status status = list_changed_image(&changes, earlier, options->images, error);
    if (status || !changes.len)
        return status;
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                          "%s: cannot resume: %s; without --resume it starts over", name, text);
}

/* Keeps the partial file's frames. If it has none that can be vouched for, the writer is left as it was. */
static latchpipe_status resume(latchpipe_writer *writer, const latchpipe_header *header,
                               const lp_writer_options *options, latchpipe_error *error) {
    lp_block_writer *blocks = &writer->blocks;
    latchpipe_file *earlier = NULL;
    latchpipe_status status = lp_file_open_earlier(blocks->file.partial, &earlier, error);
    if (earlier && earlier->blocks.count > 0 && earlier->blocks.stamp) {
        latchpipe_frame last = {0};
        status = check_same_job(earlier, blocks->file.name, header, options, error);
        if (!status)
            status = latchpipe_file_read(earlier, earlier->blocks.count - 1, &last, error);
        if (!status)
            status = lp_block_writer_continue(blocks, &earlier->blocks, error);
        writer->next_index = last.index + 1;
    }
    latchpipe_file_close(earlier);
    return status;
}

latchpipe_status lp_writer_open(const latchpipe_destination *destination, const latchpipe_header *header,
                                const lp_writer_options *options, latchpipe_writer **result,
                                latchpipe_error *error) {
    *result = NULL;
    if (!lp_header_is_valid(header))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a header needs 256 or 512 bits, and a positive time base");
    latchpipe_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return lp_out_of_memory(error);
    writer->bits = header->bits;
    lp_atomic_output *file = &writer->blocks.file;
    latchpipe_status status =
        lp_atomic_output_open(file, destination, &lp_feature_kind, options->suffix, error);
    if (!status && options->resume && file->size > 0) {
        status = resume(writer, header, options, error);
        writer->keep_partial = status || writer->next_index > 0;
    }
    if (!status && writer->next_index == 0)
        status = start(writer, header, options->stamp, error);
    if (status)
        latchpipe_writer_close(writer);
    else
        *result = writer;
    return status;
}

latchpipe_status latchpipe_writer_open(const latchpipe_destination *destination,
                                       const latchpipe_header *header, latchpipe_writer **writer,
                                       latchpipe_error *error) {
    *writer = NULL;
    LP_REQUIRE(destination);
    LP_REQUIRE_STRUCT(header);
    for (int i = 0; i < header->property_count; i++)
        LP_REQUIRE(header->properties && header->properties[i].name && header->properties[i].value);
    return lp_writer_open(destination, header, &(lp_writer_options){.suffix = LP_PARTIAL_SUFFIX}, writer,
                          error);
}

latchpipe_status lp_writer_add_noted(latchpipe_writer *writer, const latchpipe_frame *frame, lp_bytes note,
                                     latchpipe_error *error) {
    lp_record record;
    if (!lp_record_build(&record, frame, writer->bits, note) || frame->index < writer->next_index)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "frame %" PRId64 " is out of order, or one of its fields is out of range",
                              frame->index);
    if (frame->count > 0 && writer->has_keypoints && writer->has_colours != (frame->colours != NULL))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "frame %" PRId64 " has %s, unlike those before it", frame->index,
                              frame->colours ? "colours" : "no colours");
    if (frame->count > 0 && writer->has_keypoints && writer->has_tracks != (frame->track_ids != NULL))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "frame %" PRId64 " has %s, unlike those before it", frame->index,
                              frame->track_ids ? "track ids" : "no track ids");
    latchpipe_status status = lp_block_writer_add(&writer->blocks, record.parts, record.part_count, error);
    if (!status &&
        (lp_is_in_broken_mapping(frame->keypoints) || lp_is_in_broken_mapping(frame->descriptors) ||
         lp_is_in_broken_mapping(frame->colours) || lp_is_in_broken_mapping(frame->track_ids))) {
        writer->blocks.file.broken = true; /* the record holds zeros in place of what the file lost */
        writer->keep_partial = false;
        return lp_changed_while_read("the file that the frames come from", error);
    }
    if (status)
        return status;
    writer->next_index = frame->index + 1;
    writer->keep_partial = true;
    writer->has_keypoints |= frame->count > 0;
    writer->has_colours |= frame->count > 0 && frame->colours;
    writer->has_tracks |= frame->count > 0 && frame->track_ids;
    writer->blocks.sums[LP_SUM_KEYPOINTS] += frame->count;
    writer->blocks.sums[LP_SUM_DAMAGED_FRAMES] += frame->damaged;
    return LATCHPIPE_OK;
}

static latchpipe_status refuse_finished(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the writer has been told to finish");
}

latchpipe_status latchpipe_writer_add(latchpipe_writer *writer, const latchpipe_frame *frame,
                                      latchpipe_error *error) {
    LP_REQUIRE(writer);
    LP_REQUIRE_STRUCT(frame);
    return writer->finished ? refuse_finished(error)
                            : lp_writer_add_noted(writer, frame, (lp_bytes){0}, error);
}

latchpipe_status latchpipe_writer_mark_lost_frames(latchpipe_writer *writer, latchpipe_error *error) {
    LP_REQUIRE(writer);
    return writer->finished ? refuse_finished(error) : lp_block_writer_note_loss(&writer->blocks, error);
}

latchpipe_status latchpipe_writer_finish(latchpipe_writer *writer, latchpipe_error *error) {
    LP_REQUIRE(writer);
    if (writer->finished)
        return refuse_finished(error);
    writer->finished = true;
    return lp_block_writer_finish(&writer->blocks, error);
}

void latchpipe_writer_close(latchpipe_writer *writer) {
    if (!writer)
        return;
    lp_block_writer_close(&writer->blocks, writer->keep_partial);
    free(writer);
}
