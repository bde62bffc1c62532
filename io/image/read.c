#include "io/image/read.h"

#include "io/files/read_file.h"
#include "io/image/exif.h"
#include "io/image/jpeg.h"
#include "io/video/cpu_decoder.h"

static const size_t MAX_FILE_BYTES = 2000000000;

static latchpipe_status keep_first(void *context, lp_picture *decoded) {
    lp_picture *kept = context;
    if (kept->frame)
        av_frame_free(&decoded->frame);
    else
        *kept = *decoded;
    return LATCHPIPE_OK;
}

static latchpipe_status decode_first(lp_demuxer *video, lp_cpu_decoder *decoder, lp_picture *decoded,
                                     latchpipe_error *error) {
    lp_frame_sink sink = {keep_first, decoded};
    AVPacket *packet = av_packet_alloc();
    latchpipe_status status = packet ? lp_demuxer_read(video, packet, error) : lp_out_of_memory(error);
    if (status == LATCHPIPE_OK)
        status = lp_cpu_decoder_decode(decoder, packet, sink, error);
    if (status == LATCHPIPE_OK && !decoded->frame)
        status = lp_cpu_decoder_decode(decoder, NULL, sink, error);
    av_packet_free(&packet);
    const lp_video_info *info = lp_demuxer_get_info(video);
    if (decoded->frame && lp_demuxer_goes_on(video)) {
        av_frame_free(&decoded->frame);
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: an animation or a video, which cannot stand for one image; name it alone",
                              info->name);
    }
    if (decoded->frame)
        return LATCHPIPE_OK;
    if (status != LATCHPIPE_OK && status != LATCHPIPE_END)
        return status;
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                          "%s: its %s data is damaged, unsupported or too large", info->name,
                          info->codec->name);
}

static latchpipe_status read_with_ffmpeg(const char *path, lp_picture *decoded, latchpipe_error *error) {
    lp_demuxer *video = NULL;
    lp_cpu_decoder *decoder = NULL;
    latchpipe_status status =
        lp_demuxer_open(&(lp_demuxer_request){.path = path, .stream = -1, .still = true}, &video, error);
    if (status == LATCHPIPE_OK)
        status = lp_cpu_decoder_open(lp_demuxer_get_info(video), 1, &decoder, error);
    if (status == LATCHPIPE_OK)
        status = decode_first(video, decoder, decoded, error);
    lp_cpu_decoder_close(decoder);
    lp_demuxer_close(video);
    return status;
}

latchpipe_status lp_image_read(lp_image_reader *reader, const char *path, lp_picture *decoded,
                               latchpipe_error *error) {
    *decoded = (lp_picture){.orientation = 1};
    size_t size = 0;
    latchpipe_status status =
        lp_read_file(path, MAX_FILE_BYTES, &reader->bytes, &reader->capacity, &size, error);
    if (status != LATCHPIPE_OK)
        return status;
    lp_exif exif = lp_exif_read(reader->bytes, size);
    if (exif.has_pages)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: a TIFF of several pages is not supported; save each page as a file", path);
    bool jpeg = lp_is_jpeg(reader->bytes, size);
    lp_jpeg_request request = {path, reader->bytes, size, reader->colour, &reader->pool};
    status = jpeg ? lp_jpeg_decode(&request, decoded, error) : LATCHPIPE_END;
    if (status == LATCHPIPE_END)
        status = read_with_ffmpeg(path, decoded, error);
    if (status != LATCHPIPE_OK)
        return status;

    if (exif.orientation != 1)
        decoded->orientation = exif.orientation;
    decoded->focal_length = lp_exif_focal_length(&exif, decoded->frame->width, decoded->frame->height);
    decoded->frame->sample_aspect_ratio = (AVRational){1, 1};
    decoded->still = true;
    decoded->lossy = jpeg;
    return LATCHPIPE_OK;
}

void lp_image_reader_free(lp_image_reader *reader) {
    av_free(reader->bytes);
    lp_frame_pool_free(&reader->pool);
}
