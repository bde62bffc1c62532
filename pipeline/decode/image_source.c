/* Still images as a source. A segment is one file, or several small ones, and only wanted files are read.
 * Unless the user gives times, an image's index serves as its time. */
#include "pipeline/decode/decode_thread.h"

#include "io/files/fingerprint.h"
#include "io/image/read.h"
#include "io/lists/image_times.h"

#include <sys/stat.h>

static const double TYPICAL_PIXELS = 6e6;

/* A segment costs several turns at the scheduler's lock, which take as long as decoding a small file. */
enum {
    SEGMENT_BYTES = 80000,
    MAX_SEGMENT_FILES = 16,
    FILES_PER_SAMPLE = 256, /* for which one file's size stands */
    MANY_FILES = 1000,      /* fewer, such as the last of a list, are shared out one by one */
};

/* A source's `own`, which other code takes for the list. */
typedef struct images {
    lp_image_list list;
    bool need_colour; /* the caller wants the pictures in RGB */
} images;

static int files_per_segment(const lp_source *source, int first) {
    struct stat facts;
    if (source->file_count - first < MANY_FILES || stat(source->files[first], &facts) != 0)
        return 1;
    return (int)av_clip64(SEGMENT_BYTES / (facts.st_size + 1), 1, MAX_SEGMENT_FILES);
}

static latchpipe_status open_images(const latchpipe_job_settings *settings, lp_source *source,
                                    latchpipe_error *error) {
    if (settings->start > 0 || settings->end > 0 || settings->stream >= 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a start, an end or a stream can be chosen in a video, not in images");
    images *own = source->own = calloc(1, sizeof *own);
    if (!own)
        return lp_out_of_memory(error);
    own->need_colour = settings->pixels == LATCHPIPE_PIXELS_RGB;
    lp_image_list *list = &own->list;
    latchpipe_status status =
        lp_image_list_make(settings->inputs, settings->input_count, settings->order, list, error);
    if (status == LATCHPIPE_OK && settings->times)
        status = lp_time_images(list, settings, error);
    source->name = settings->inputs[0];
    source->files = (const char *const *)list->paths;
    source->end_index = source->file_count = list->count;
    source->stream = -1;
    source->notice = list->notice;
    source->time_base = (AVRational){1, list->times ? LP_NANOSECONDS_PER_SECOND : 1};
    source->frame_pixels = TYPICAL_PIXELS;
    source->many_small_files = files_per_segment(source, list->count / 2) > MAX_SEGMENT_FILES / 4;
    latchpipe_fail(&source->nvdec_refusal, LATCHPIPE_OK, "NVDEC is used for video, not for images");
    return status;
}

static latchpipe_status split_images(const lp_input *input, latchpipe_error *error) {
    (void)error;
    const lp_packet_facts facts = {.shown = true, .software_only = true};
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0, length = 1; i < input->source->file_count && status == LATCHPIPE_OK; i++) {
        if (i % FILES_PER_SAMPLE == 0)
            length = files_per_segment(input->source, i);
        if (i % FILES_PER_SAMPLE % length == 0)
            status = lp_queue_begin(input->queue, AV_NOPTS_VALUE);
        if (status == LATCHPIPE_OK)
            status = lp_queue_add(input->queue, NULL, &facts, true);
    }
    return status;
}

/* Among several images, one that is bad in itself is reported and keeps its place, as a frame of no size. An
 * error of the system fails the job instead, since the image may be read another time. */
static latchpipe_status decode_image(lp_decoder *decoder, int64_t index) {
    const lp_input *input = decoder->claim.input;
    const images *own = input->source->own;
    const lp_image_list *list = &own->list;
    lp_image_reader *reader = decoder->own;
    lp_picture picture;
    reader->colour = decoder->context->colour;
    reader->chroma = decoder->context->samples_colours || own->need_colour;
    reader->alpha = decoder->context->prepare != NULL;
    lp_frame_pool_pin(&reader->pool, decoder->context->pinner);
    lp_take_core(decoder->context->cores);
    latchpipe_status status = lp_image_read(reader, list->paths[index], &picture, &decoder->error);
    if (status == LATCHPIPE_ERROR_INPUT && list->count > 1 &&
        (!decoder->error.system_error || list->unreadable[index])) {
        lp_queue_report(input->queue, &decoder->claim, decoder->error.message);
        picture = (lp_picture){.damaged = true};
        status = LATCHPIPE_OK;
    }
    latchpipe_frame record = {.index = index,
                              .timestamp = list->times ? list->times[index] : index,
                              .name = list->names[index],
                              .pixel_aspect = 1};
    if (status == LATCHPIPE_OK && picture.frame && !decoder->context->colour)
        status = lp_fingerprint_image(list->paths[index], &record.fingerprint, &decoder->error);
    if (status != LATCHPIPE_OK)
        lp_picture_free(&picture);
    else
        status = lp_pass_picture(decoder, &picture, record, true);
    lp_give_core(decoder->context->cores);
    return status;
}

static latchpipe_status decode_images(lp_decoder *decoder) {
    const lp_selection *selection = &decoder->claim.input->source->selection;
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t index = lp_next_wanted(selection, decoder->claim.first_index);
         index < decoder->claim.end_index && status == LATCHPIPE_OK;
         index = lp_next_wanted(selection, index + 1))
        status = decode_image(decoder, index);
    return status;
}

static void close_reader(void *reader) {
    lp_image_reader_free(reader);
}

static void close_images(lp_source *source) {
    lp_image_list_free(source->own);
    free(source->own);
}

const lp_source_type lp_image_source = {open_images,  split_images, decode_images, sizeof(lp_image_reader),
                                        close_reader, close_images};
