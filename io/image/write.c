#include "io/image/write.h"

#include "io/files/atomic_output.h"
#include "io/image/rgb.h"

#include <jpeglib.h>
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/crc.h>
#include <libavutil/intreadwrite.h>
#include <setjmp.h>

#define MARK "latchpipe"
#define PNG_MARK_CHUNK "tEXtSoftware\0" MARK

enum {
    JPEG_QUALITY = 95,
    JPEG_MARK_OFFSET = 24, /* after the JFIF segment, and a comment's marker and length */
    PNG_HEADER_SIZE = 33,  /* the signature and the IHDR chunk */
    PNG_FIELD_SIZE = 4,    /* of a chunk's length, type and checksum */
    PNG_CHUNK_SIZE = sizeof PNG_MARK_CHUNK - 1,
    PNG_MARK_OFFSET = PNG_HEADER_SIZE + PNG_FIELD_SIZE + PNG_CHUNK_SIZE - (sizeof MARK - 1),
};

bool lp_rgb_format_of(const char *name, lp_rgb_format *format) {
    *format = av_match_ext(name, "jpg,jpeg,jpe,jfif") ? LP_RGB_JPEG : LP_RGB_PNG;
    return *format == LP_RGB_JPEG || av_match_ext(name, "png");
}

static latchpipe_status write_marked_png(const AVPacket *png, lp_atomic_output *file,
                                         latchpipe_error *error) {
    uint8_t length[PNG_FIELD_SIZE];
    uint8_t checksum[PNG_FIELD_SIZE];
    AV_WB32(length, PNG_CHUNK_SIZE - PNG_FIELD_SIZE);
    AV_WB32(checksum, ~av_crc(av_crc_get_table(AV_CRC_32_IEEE_LE), UINT32_MAX,
                              (const uint8_t *)PNG_MARK_CHUNK, PNG_CHUNK_SIZE));
    struct iovec parts[] = {{png->data, PNG_HEADER_SIZE},
                            {length, sizeof length},
                            {PNG_MARK_CHUNK, PNG_CHUNK_SIZE},
                            {checksum, sizeof checksum},
                            {png->data + PNG_HEADER_SIZE, (size_t)png->size - PNG_HEADER_SIZE}};
    return lp_atomic_output_write_parts(file, parts, FF_ARRAY_ELEMS(parts), error);
}

static latchpipe_status write_png(const lp_rgb *picture, lp_atomic_output *file, latchpipe_error *error) {
    const AVCodec *codec = avcodec_find_encoder(AV_CODEC_ID_PNG);
    AVCodecContext *encoder = avcodec_alloc_context3(codec);
    AVFrame *frame = av_frame_alloc();
    AVPacket *png = av_packet_alloc();
    int result = !codec ? AVERROR_ENCODER_NOT_FOUND : AVERROR(ENOMEM);
    if (codec && encoder && frame && png) {
        frame->width = encoder->width = picture->width;
        frame->height = encoder->height = picture->height;
        frame->format = encoder->pix_fmt = AV_PIX_FMT_RGB24;
        frame->data[0] = picture->pixels;
        frame->linesize[0] = (int)picture->stride;
        encoder->time_base = (AVRational){1, 1};
        encoder->compression_level = 1; /* photographs hardly shrink further, and it takes far longer */
        if ((result = avcodec_open2(encoder, codec, NULL)) >= 0 &&
            (result = avcodec_send_frame(encoder, frame)) >= 0)
            result = avcodec_receive_packet(encoder, png);
    }
    latchpipe_status status = result < 0
                                  ? latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: cannot make a PNG: %s",
                                                   file->name, av_err2str(result))
                                  : write_marked_png(png, file, error);
    av_packet_free(&png);
    av_frame_free(&frame);
    avcodec_free_context(&encoder);
    return status;
}

typedef struct jpeg_encoder {
    struct jpeg_compress_struct state;
    struct jpeg_error_mgr errors;
    jmp_buf on_error;
} jpeg_encoder;

static void leave_encoder(j_common_ptr state) {
    longjmp(((jpeg_encoder *)state)->on_error, 1);
}

static bool compress_jpeg(jpeg_encoder *encoder, const lp_rgb *picture, FILE *stream) {
    struct jpeg_compress_struct *state = &encoder->state;
    state->err = jpeg_std_error(&encoder->errors);
    encoder->errors.error_exit = leave_encoder;
    if (setjmp(encoder->on_error))
        return false;
    jpeg_create_compress(state);
    jpeg_stdio_dest(state, stream);
    state->image_width = (JDIMENSION)picture->width;
    state->image_height = (JDIMENSION)picture->height;
    state->input_components = 3;
    state->in_color_space = JCS_RGB;
    jpeg_set_defaults(state);
    jpeg_set_quality(state, JPEG_QUALITY, TRUE);
    jpeg_start_compress(state, TRUE);
    jpeg_write_marker(state, JPEG_COM, (const JOCTET *)MARK, sizeof MARK - 1);
    while (state->next_scanline < state->image_height)
        jpeg_write_scanlines(state, &(JSAMPROW){picture->pixels + state->next_scanline * picture->stride}, 1);
    jpeg_finish_compress(state);
    return true;
}

static latchpipe_status write_jpeg(const lp_rgb *picture, lp_atomic_output *file, latchpipe_error *error) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return lp_out_of_memory(error);
    jpeg_encoder encoder = {0};
    bool done = compress_jpeg(&encoder, picture, stream);
    jpeg_destroy_compress(&encoder.state);
    done &= fclose(stream) == 0;
    latchpipe_status status =
        done ? lp_atomic_output_write(file, bytes, size, error) : lp_out_of_memory(error);
    free(bytes);
    return status;
}

latchpipe_status lp_rgb_save(const lp_rgb *picture, lp_rgb_format format,
                             const latchpipe_destination *destination, latchpipe_error *error) {
    const lp_file_kind kind = {"picture", MARK, format == LP_RGB_PNG ? PNG_MARK_OFFSET : JPEG_MARK_OFFSET};
    lp_atomic_output file;
    latchpipe_status status = lp_atomic_output_create(&file, destination, &kind, NULL, 0, error);
    if (!status)
        status = (format == LP_RGB_PNG ? write_png : write_jpeg)(picture, &file, error);
    if (!status)
        status = lp_atomic_output_commit(&file, error);
    lp_atomic_output_close(&file, false);
    return status;
}
