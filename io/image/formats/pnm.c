/* Decodes PBM, PGM and PPM, in text (P1 to P3) and in binary (P4 to P6). */
#include "io/image/formats/formats.h"

#include <libavutil/avstring.h>

typedef struct reader {
    lp_span file;
    size_t at;
    bool bitmap, text;
    int64_t max_value;
    bool damaged;
} reader;

static void skip_comment(reader *self) {
    if (LP_HAS_AT(self->file, self->at, "#"))
        while (self->at < self->file.size && self->file.data[self->at] != '\n' &&
               self->file.data[self->at] != '\r')
            self->at++;
}

/* The next number of up to `most_digits`, after white space and comments; or -1. */
static int64_t read_number(reader *self, int most_digits) {
    const lp_span file = self->file;
    for (skip_comment(self); self->at < file.size && av_isspace(file.data[self->at]); skip_comment(self))
        self->at++;
    int64_t value = -1;
    for (int i = 0; i < most_digits && self->at < file.size && av_isdigit(file.data[self->at]); i++)
        value = FFMAX(value, 0) * 10 + file.data[self->at++] - '0';
    return value;
}

enum { MAX_DIGITS = 18 };

bool lp_is_pnm(lp_span file) {
    return file.size > 2 && file.data[0] == 'P' && file.data[1] >= '1' && file.data[1] <= '6' &&
           !av_isdigit(file.data[2]) && read_number(&(reader){.file = file, .at = 2}, MAX_DIGITS) >= 0;
}

static void store(uint8_t *row, int index, bool wide, int64_t value) {
    if (wide)
        ((uint16_t *)row)[index] = (uint16_t)FFMIN(value, UINT16_MAX);
    else
        row[index] = (uint8_t)FFMIN(value, UINT8_MAX);
}

static void read_text_row(reader *self, int count, bool wide, uint8_t *row) {
    int64_t white = wide ? UINT16_MAX : UINT8_MAX;
    for (int i = 0; i < count; i++) {
        int64_t value = read_number(self, self->bitmap ? 1 : MAX_DIGITS);
        self->damaged |= value < 0 || value > self->max_value;
        value = av_clip64(self->bitmap ? value == 0 : value, 0, self->max_value);
        store(row, i, wide, (value * white + self->max_value / 2) / self->max_value);
    }
}

static void read_binary_row(reader *self, int count, bool wide, uint8_t *row) {
    size_t size = self->bitmap ? ((size_t)count + 7) / 8 : (size_t)count << wide;
    const uint8_t *bytes = lp_span_part(self->file, self->at, size).data;
    self->at += size;
    if (!bytes) {
        self->damaged = true;
        memset(row, 0, (size_t)count << wide);
    } else if (self->bitmap) {
        for (int i = 0; i < count; i++)
            row[i] = bytes[i / 8] << i % 8 & 0x80 ? 0 : UINT8_MAX;
    } else if (self->max_value == UINT8_MAX) {
        memcpy(row, bytes, size);
    } else {
        /* The gain is rounded to as many bits as in FFmpeg, so that the pixels are those that it shows. */
        int64_t one = wide ? 1 << 15 : 1 << 7, white = 2 * one - 1;
        int64_t gain = (white * one + self->max_value / 2) / self->max_value;
        for (int i = 0; i < count; i++) {
            int64_t value = wide ? bytes[2 * i] << 8 | bytes[2 * i + 1] : bytes[i];
            store(row, i, wide, (value * gain + one / 2) >> (wide ? 15 : 7));
        }
    }
}

latchpipe_status lp_pnm_decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    int kind = file->bytes.data[1] - '0';
    reader self = {.file = file->bytes, .at = 2, .bitmap = kind % 3 == 1, .text = kind <= 3};
    int64_t width = read_number(&self, MAX_DIGITS), height = read_number(&self, MAX_DIGITS);
    self.max_value = self.bitmap ? 1 : read_number(&self, MAX_DIGITS);
    skip_comment(&self);
    self.at++; /* one character of white space ends the header */
    if (width < 1 || height < 1 || self.max_value < 1 || self.max_value > UINT16_MAX ||
        self.at >= self.file.size)
        return lp_refuse_image(file, "its PNM header is damaged, or no pixels follow it", error);
    latchpipe_status status = lp_check_size(file->path, width, height, error);
    if (status != LATCHPIPE_OK)
        return status;
    bool colour = kind % 3 == 0, wide = self.max_value > UINT8_MAX;
    AVFrame *frame = picture->frame =
        lp_frame_pool_get(file->pool, lp_packed_format(colour, wide), (int)width, (int)height);
    if (!frame)
        return lp_out_of_memory(error);
    for (ptrdiff_t y = 0; y < height; y++)
        (self.text ? read_text_row : read_binary_row)(&self, frame->width * (colour ? 3 : 1), wide,
                                                      frame->data[0] + y * frame->linesize[0]);
    picture->damaged = self.damaged;
    return LATCHPIPE_OK;
}
