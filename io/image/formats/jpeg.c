/* Decodes JPEG with libjpeg-turbo. Unless colour is wanted, only the luma is decoded. */
#include "io/image/formats/formats.h"

#include <libavutil/pixdesc.h>
#include <setjmp.h>

#include <jpeglib.h>

#include <jerror.h>

enum {
    MAX_SCANS = 500,  /* a progressive file has about ten, and each costs a pass over the picture */
    MAX_PADDING = 16, /* bytes that encoders leave after a scan; more means that decoding lost its way */
    ROWS_AT_ONCE = 16,
};

typedef struct reader {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    lp_picture *picture;
    bool too_deep; /* more than 8 bits a sample, which only some versions of the library decode */
} reader;

bool lp_is_jpeg(lp_span file) {
    return LP_HAS_AT(file, 0, "\xFF\xD8\xFF");
}

static void leave_decoder(j_common_ptr jpeg) {
    longjmp(((reader *)jpeg)->escape, 1);
}

static void note_warning(j_common_ptr jpeg, int level) {
    reader *self = (reader *)jpeg;
    int code = jpeg->err->msg_code;
    bool harmless =
        code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
        (code == JWRN_EXTRANEOUS_DATA && (!self->picture->frame || jpeg->err->msg_parm.i[0] <= MAX_PADDING));
    self->picture->damaged |= level < 0 && !harmless;
}

static void limit_scans(j_common_ptr jpeg) {
    if (((reader *)jpeg)->jpeg.input_scan_number > MAX_SCANS)
        leave_decoder(jpeg);
}

/* Turns rows of four inks into RGB, in place. Adobe's files store the inks inverted. */
static void remove_inks(AVFrame *frame, bool inverted) {
    int flip = inverted ? 0 : UINT8_MAX;
    for (ptrdiff_t y = 0; y < frame->height; y++) {
        uint8_t *row = frame->data[0] + y * frame->linesize[0];
        for (int x = 0; x < frame->width; x++) {
            int white = row[4 * x + 3] ^ flip;
            for (int i = 0; i < 3; i++)
                row[3 * x + i] = (uint8_t)(((row[4 * x + i] ^ flip) * white + UINT8_MAX / 2) / UINT8_MAX);
        }
    }
    frame->format = AV_PIX_FMT_RGB24;
}

/* FFmpeg's name for the file's own planes of YCbCr, or AV_PIX_FMT_NONE. */
static enum AVPixelFormat planar_format(const struct jpeg_decompress_struct *jpeg) {
    static const enum AVPixelFormat FORMATS[] = {AV_PIX_FMT_YUVJ420P, AV_PIX_FMT_YUVJ422P,
                                                 AV_PIX_FMT_YUVJ440P, AV_PIX_FMT_YUVJ444P};
    const jpeg_component_info *parts = jpeg->comp_info;
    for (size_t i = 0; jpeg->jpeg_color_space == JCS_YCbCr && i < FF_ARRAY_ELEMS(FORMATS); i++) {
        const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(FORMATS[i]);
        bool fits = true;
        for (int chroma = 1; chroma < jpeg->num_components; chroma++)
            fits &= parts[chroma].h_samp_factor << layout->log2_chroma_w == parts[0].h_samp_factor &&
                    parts[chroma].v_samp_factor << layout->log2_chroma_h == parts[0].v_samp_factor;
        if (fits)
            return FORMATS[i];
    }
    return AV_PIX_FMT_NONE;
}

/* The planes are decoded in whole blocks, into a single buffer with the luma on top. Chroma is not enlarged.
 */
static latchpipe_status read_planes(reader *self, const lp_image_file *file, enum AVPixelFormat format,
                                    latchpipe_error *error) {
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    int band = jpeg->max_v_samp_factor * DCTSIZE, bands = ((int)jpeg->image_height + band - 1) / band;
    int chroma_band = jpeg->comp_info[1].v_samp_factor * DCTSIZE;
    const int heights[] = {band, chroma_band, chroma_band};
    bool side_by_side = av_pix_fmt_desc_get(format)->log2_chroma_w;
    int height = (band + (side_by_side ? 1 : 2) * chroma_band) * bands;
    AVFrame *frame = self->picture->frame =
        lp_frame_pool_get(file->pool, AV_PIX_FMT_GRAY8, (int)jpeg->image_width, height);
    if (!frame)
        return lp_out_of_memory(error);
    ptrdiff_t stride = frame->linesize[1] = frame->linesize[2] = frame->linesize[0];
    frame->data[1] = frame->data[0] + stride * band * bands;
    frame->data[2] = frame->data[1] + (side_by_side ? stride / 2 : stride * chroma_band * bands);
    frame->format = format;
    frame->height = (int)jpeg->image_height;
    jpeg->raw_data_out = TRUE;
    jpeg_start_decompress(jpeg);
    for (int done = 0; done < bands; done++) {
        JSAMPROW rows[3][MAX_SAMP_FACTOR * DCTSIZE];
        for (int i = 0; i < 3; i++)
            for (int y = 0; y < heights[i]; y++)
                rows[i][y] = frame->data[i] + (done * heights[i] + y) * stride;
        jpeg_read_raw_data(jpeg, (JSAMPARRAY[]){rows[0], rows[1], rows[2]}, (JDIMENSION)band);
    }
    jpeg_finish_decompress(jpeg);
    return LATCHPIPE_OK;
}

static latchpipe_status read_picture(reader *self, const lp_image_file *file, latchpipe_error *error) {
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, file->bytes.data, file->bytes.size);
    jpeg_read_header(jpeg, TRUE);
    int width = (int)jpeg->image_width, height = (int)jpeg->image_height;
    latchpipe_status status = lp_check_size(file->path, width, height, error);
    self->too_deep = status == LATCHPIPE_OK && jpeg->data_precision != 8;
    if (status != LATCHPIPE_OK || self->too_deep)
        return status;

    if (file->chroma && planar_format(jpeg) != AV_PIX_FMT_NONE)
        return read_planes(self, file, planar_format(jpeg), error);
    self->picture->lacks_colour = jpeg->num_components == 3 && !file->colour;
    bool inks = jpeg->num_components == 4;
    jpeg->out_color_space = file->colour ? JCS_RGB : JCS_GRAYSCALE;
    if (inks)
        jpeg->out_color_space = JCS_CMYK;
    enum AVPixelFormat format = inks ? AV_PIX_FMT_RGBA : lp_packed_format(file->colour, false);
    AVFrame *frame = self->picture->frame = lp_frame_pool_get(file->pool, format, width, height);
    if (!frame)
        return lp_out_of_memory(error);
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[ROWS_AT_ONCE];
        unsigned count = FFMIN(ROWS_AT_ONCE, jpeg->output_height - jpeg->output_scanline);
        for (size_t i = 0; i < count; i++)
            rows[i] = frame->data[0] + (jpeg->output_scanline + i) * frame->linesize[0];
        jpeg_read_scanlines(jpeg, rows, count);
    }
    if (inks)
        remove_inks(frame, jpeg->saw_Adobe_marker);
    jpeg_finish_decompress(jpeg);
    return LATCHPIPE_OK;
}

static latchpipe_status explain(reader *self, const char *path, latchpipe_error *error) {
    const struct jpeg_decompress_struct *jpeg = &self->jpeg;
    if (self->errors.msg_code == JERR_OUT_OF_MEMORY)
        return lp_out_of_memory(error);
    if (self->picture->frame && jpeg->output_height > 0 && jpeg->output_scanline >= jpeg->output_height) {
        self->picture->damaged = true; /* the picture was whole before the fault came */
        return LATCHPIPE_OK;
    }
    self->too_deep = self->errors.msg_code == JERR_BAD_PRECISION;
    if (self->too_deep)
        return LATCHPIPE_OK;
    if (jpeg->input_scan_number > MAX_SCANS)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: past the limit of %d scans", path,
                              MAX_SCANS);
    char cause[JMSG_LENGTH_MAX];
    self->errors.format_message((j_common_ptr)&self->jpeg, cause);
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: %s", path, cause);
}

/* The reader lives in the caller's frame, so that a jump back here leaves it defined. */
static latchpipe_status read_or_explain(reader *self, const lp_image_file *file, latchpipe_error *error) {
    if (setjmp(self->escape))
        return explain(self, file->path, error);
    return read_picture(self, file, error);
}

latchpipe_status lp_jpeg_decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    reader self = {.progress.progress_monitor = limit_scans, .picture = picture};
    self.jpeg.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = leave_decoder;
    self.errors.emit_message = note_warning;
    latchpipe_status status = read_or_explain(&self, file, error);
    jpeg_destroy_decompress(&self.jpeg);
    picture->lossy = true;
    return self.too_deep ? lp_ffmpeg_decode(file, picture, error) : status;
}
