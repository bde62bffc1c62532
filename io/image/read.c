#include "io/image/read.h"

#include "io/allocation.h"
#include "io/files/read_file.h"
#include "io/image/exif.h"
#include "io/image/formats/formats.h"
#include "io/image/metadata.h"

static const size_t MAX_FILE_BYTES = 2000000000;

static const struct {
    bool (*probe)(lp_span file);
    lp_image_decoder *decode;
} FORMATS[] = {
    {lp_is_jpeg, lp_jpeg_decode},
    {lp_is_png, lp_png_decode},
    {lp_is_pnm, lp_pnm_decode},
    {lp_is_camera_raw, lp_camera_raw_refuse}, /* ahead of TIFF and HEIF, which such files resemble */
    {lp_is_tiff, lp_tiff_decode},
    {lp_is_heif, lp_heif_decode},
};

static lp_image_decoder *decoder_for(lp_span file) {
    for (size_t i = 0; i < FF_ARRAY_ELEMS(FORMATS); i++)
        if (FORMATS[i].probe(file))
            return FORMATS[i].decode;
    return lp_ffmpeg_decode;
}

lp_image_kind lp_image_kind_of(const uint8_t *head, size_t size) {
    lp_span file = {head, size};
    if (LP_HAS_AT(file, 0, "GIF8") || lp_is_png(file))
        return LP_IMAGE_OR_ANIMATION;
    return decoder_for(file) != lp_ffmpeg_decode || lp_is_ffmpeg_image(file) ? LP_STILL_IMAGE : LP_NO_IMAGE;
}

static latchpipe_status decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    errno = 0;
    latchpipe_status status = decoder_for(file->bytes)(file, picture, error);
    /* Codec libraries report many a failed allocation as bad data. malloc's errno tells the two apart. */
    bool blames_file = status == LATCHPIPE_ERROR_INPUT || (status == LATCHPIPE_OK && picture->damaged);
    return blames_file && lp_allocation_is_suspect() ? lp_out_of_memory(error) : status;
}

latchpipe_status lp_image_read(lp_image_reader *reader, const char *path, lp_picture *picture,
                               latchpipe_error *error) {
    *picture = (lp_picture){.orientation = 1};
    size_t size = 0;
    latchpipe_status status =
        lp_read_file(path, MAX_FILE_BYTES, &reader->bytes, &reader->capacity, &size, error);
    if (status != LATCHPIPE_OK)
        return status;
    const lp_image_file file = {path,          {reader->bytes, size}, reader->colour,  reader->chroma,
                                reader->alpha, &reader->pool,         reader->metadata};
    lp_ifd exif = lp_exif_find(file.bytes);
    picture->orientation = lp_exif_orientation(exif, 1);
    status = decode(&file, picture, error);
    if (status == LATCHPIPE_OK && reader->chroma && picture->lacks_colour) {
        lp_picture again = {0};
        status = decode(&(lp_image_file){path, file.bytes, .colour = true, .pool = file.pool}, &again, error);
        picture->colours = again.frame;
    }
    if (status == LATCHPIPE_OK && reader->metadata && !picture->metadata) {
        picture->metadata = lp_metadata_read(file.bytes);
        status = picture->metadata ? LATCHPIPE_OK : lp_out_of_memory(error);
    }
    if (status != LATCHPIPE_OK) {
        lp_picture_free(picture);
        *picture = (lp_picture){.orientation = 1};
        return status;
    }
    if (picture->focal_length == 0)
        picture->focal_length = lp_exif_focal_length(exif, picture->frame->width, picture->frame->height);
    picture->frame->sample_aspect_ratio = (AVRational){1, 1};
    picture->still = true;
    return LATCHPIPE_OK;
}

void lp_image_reader_free(lp_image_reader *reader) {
    av_free(reader->bytes);
    lp_frame_pool_free(&reader->pool);
}
