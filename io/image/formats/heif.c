/* Decodes the primary picture of a HEIC or AVIF file with libheif. The frame points into libheif's planes,
 * which are YCbCr or RGB as its version has it. */
#include "io/allocation.h"
#include "io/image/exif.h"
#include "io/image/formats/formats.h"
#include "io/image/formats/heif_boxes.h"
#include "io/image/metadata.h"

#include <libavutil/pixdesc.h>
#include <libheif/heif.h>

/* What libheif and its codecs may need at once: for each pixel the decoded planes, their copy, RGB and alpha
 * at 16 bits; and for a thread's stack and heap. libheif ends the process if memory runs out in it, so this
 * much is tried first. */
enum { PEAK_BYTES_PER_PIXEL = 20, PEAK_FIXED_BYTES = 96 << 20 };

static latchpipe_status explain(struct heif_error cause, const lp_image_file *file, latchpipe_error *error) {
    if (cause.code == heif_error_Ok)
        return LATCHPIPE_OK;
    if (cause.code == heif_error_Memory_allocation_error &&
        cause.subcode != heif_suberror_Security_limit_exceeded)
        return lp_out_of_memory(error);
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: its HEIF data is damaged or unsupported: %.*s",
                          file->path, (int)strcspn(cause.message, "\n"), cause.message);
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static void release_image(void *image, uint8_t *bytes) {
    (void)bytes;
    heif_image_release(image);
}

/* Without a description of its colours, a HEIF picture has JPEG's range and matrix. */
static latchpipe_status describe_colours(const struct heif_image_handle *handle,
                                         const struct heif_image *image, AVFrame *frame,
                                         latchpipe_error *error) {
    struct heif_color_profile_nclx *profile = NULL;
    struct heif_error result = heif_image_get_nclx_color_profile(image, &profile);
    if (result.code == heif_error_Color_profile_does_not_exist)
        result = heif_image_handle_get_nclx_color_profile(handle, &profile);
    if (result.code == heif_error_Memory_allocation_error)
        return lp_out_of_memory(error);
    frame->color_range = !profile || profile->full_range_flag ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    /* Both libraries number matrices as ITU-T H.273 does. */
    frame->colorspace = profile ? (enum AVColorSpace)profile->matrix_coefficients : AVCOL_SPC_BT470BG;
    heif_nclx_color_profile_free(profile);
    return LATCHPIPE_OK;
}

/* The start of FFmpeg's name for the layout, or NULL. */
static const char *layout_of(const struct heif_image *image, const AVFrame *frame) {
    switch (heif_image_get_chroma_format(image)) {
    case heif_chroma_monochrome:
        return "gray";
    case heif_chroma_420:
        return "yuv420p";
    case heif_chroma_422:
        return "yuv422p";
    case heif_chroma_444:
        return heif_image_has_channel(image, heif_channel_G) || frame->colorspace == AVCOL_SPC_RGB
                   ? "gbrp"
                   : "yuv444p";
    default:
        return NULL;
    }
}

/* Returns false for a layout that FFmpeg has no name for, or a plane that is missing or too small. */
static bool point_to_planes(struct heif_image *image, AVFrame *frame) {
    static const enum heif_channel RGB[] = {heif_channel_G, heif_channel_B, heif_channel_R};
    static const enum heif_channel YCBCR[] = {heif_channel_Y, heif_channel_Cb, heif_channel_Cr};
    const enum heif_channel *channels = heif_image_has_channel(image, heif_channel_G) ? RGB : YCBCR;
    const char *layout = layout_of(image, frame);
    if (!layout || !heif_image_has_channel(image, channels[0]))
        return false;
    int depth = heif_image_get_bits_per_pixel_range(image, channels[0]);
    char name[32];
    (void)snprintf(name, sizeof name, depth == 8 ? "%s" : "%s%dle", layout, depth);
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format = av_get_pix_fmt(name));
    frame->width = heif_image_get_width(image, channels[0]);
    frame->height = heif_image_get_height(image, channels[0]);
    for (int i = 0; format && i < FFMIN(format->nb_components, 3); i++) {
        frame->data[i] = heif_image_get_plane(image, channels[i], &frame->linesize[i]);
        if (!frame->data[i] || heif_image_get_bits_per_pixel_range(image, channels[i]) != depth)
            return false;
    }
    return format != NULL;
}

/* The alpha's frame keeps the whole image. */
static latchpipe_status point_to_alpha(struct heif_image *image, lp_picture *picture,
                                       latchpipe_error *error) {
    const AVFrame *frame = picture->frame;
    if (!heif_image_has_channel(image, heif_channel_Alpha) ||
        heif_image_get_width(image, heif_channel_Alpha) != frame->width ||
        heif_image_get_height(image, heif_channel_Alpha) != frame->height)
        return LATCHPIPE_OK;
    AVFrame *alpha = picture->alpha = av_frame_clone(frame);
    if (!alpha)
        return lp_out_of_memory(error);
    int depth = heif_image_get_bits_per_pixel_range(image, heif_channel_Alpha);
    alpha->format = depth > 8 ? AV_PIX_FMT_GRAY10LE : AV_PIX_FMT_GRAY8;
    alpha->data[0] = heif_image_get_plane(image, heif_channel_Alpha, &alpha->linesize[0]);
    alpha->data[1] = alpha->data[2] = NULL;
    return LATCHPIPE_OK;
}

/* Newer versions of libheif leave out a tile that they cannot decode, with only a warning. The other warnings
 * are of colour codes that they do not know. */
static bool lacks_tile(struct heif_image *image) {
#if LIBHEIF_HAVE_VERSION(1, 13, 0)
    struct heif_error warning;
    for (int i = 0; heif_image_get_decoding_warnings(image, i, &warning, 1) == 1; i++)
        if (warning.subcode != heif_suberror_Unknown_NCLX_color_primaries &&
            warning.subcode != heif_suberror_Unknown_NCLX_transfer_characteristics &&
            warning.subcode != heif_suberror_Unknown_NCLX_matrix_coefficients)
            return true;
#endif
    (void)image;
    return false;
}

static latchpipe_status decode_planes(const struct heif_image_handle *handle, const lp_image_file *file,
                                      lp_picture *picture, latchpipe_error *error) {
    AVFrame *frame = picture->frame = av_frame_alloc();
    struct heif_decoding_options *options = frame ? heif_decoding_options_alloc() : NULL;
    if (!options)
        return lp_out_of_memory(error);
    options->ignore_transformations = true;
#if LIBHEIF_HAVE_VERSION(1, 21, 0)
    options->num_codec_threads = 1;
#elif LIBHEIF_HAVE_VERSION(1, 15, 0)
    options->decoder_id = "aom"; /* preferred for AV1, since dav1d would start a thread for each core */
#endif
    struct heif_image *image = NULL;
    errno = 0;
    struct heif_error result =
        heif_decode_image(handle, &image, heif_colorspace_undefined, heif_chroma_undefined, options);
    heif_decoding_options_free(options);
    if (lp_allocation_is_suspect()) { /* libde265 leaves out what it has no memory for, and reports nothing */
        heif_image_release(image);
        return lp_out_of_memory(error);
    }
    if (result.code != heif_error_Ok)
        return explain(result, file, error);
    frame->buf[0] = av_buffer_create(NULL, 0, release_image, image, AV_BUFFER_FLAG_READONLY);
    if (!frame->buf[0]) {
        heif_image_release(image);
        return lp_out_of_memory(error);
    }
    picture->damaged = lacks_tile(image);
    latchpipe_status status = describe_colours(handle, image, frame, error);
    if (status == LATCHPIPE_OK && !point_to_planes(image, frame))
        return lp_refuse_image(file, "its HEIF data has an unsupported layout of samples", error);
    return status == LATCHPIPE_OK && file->alpha ? point_to_alpha(image, picture, error) : status;
}

static bool crop(AVFrame *frame, lp_heif_view view) {
    frame->crop_left = (size_t)view.left;
    frame->crop_top = (size_t)view.top;
    frame->crop_right = (size_t)(frame->width - view.left - view.width);
    frame->crop_bottom = (size_t)(frame->height - view.top - view.height);
    return av_frame_apply_cropping(frame, AV_FRAME_CROP_UNALIGNED) >= 0;
}

/* The boxes alone turn a HEIF picture. Its EXIF orientation only repeats them. */
static latchpipe_status crop_and_turn(heif_item_id item, const lp_image_file *file, lp_picture *picture,
                                      latchpipe_error *error) {
    AVFrame *frame = picture->frame;
    lp_heif_view view = lp_heif_view_of(file->bytes, item, frame->width, frame->height);
    if (!crop(frame, view) || (picture->alpha && !crop(picture->alpha, view)))
        return lp_refuse_image(file, "its crop leaves nothing of the picture", error);
    picture->orientation = view.orientation;
    return lp_check_size(file->path, frame->width, frame->height, error);
}

static latchpipe_status keep_metadata(const struct heif_image_handle *handle, lp_span exif,
                                      lp_picture *picture, latchpipe_error *error) {
    size_t size = heif_image_handle_get_raw_color_profile_size(handle);
    uint8_t *profile = malloc(size + 1);
    if (profile && size && heif_image_handle_get_raw_color_profile(handle, profile).code != heif_error_Ok)
        size = 0;
    picture->metadata = profile ? lp_metadata_make(exif, (lp_span){profile, size}) : NULL;
    free(profile);
    return picture->metadata ? LATCHPIPE_OK : lp_out_of_memory(error);
}

/* An EXIF item starts with the count of bytes that lie between that count and the TIFF header. */
static latchpipe_status read_exif(const struct heif_image_handle *handle, const lp_image_file *file,
                                  lp_picture *picture, latchpipe_error *error) {
    heif_item_id item = 0;
    bool exists = heif_image_handle_get_list_of_metadata_block_IDs(handle, "Exif", &item, 1) > 0;
    size_t size = exists ? heif_image_handle_get_metadata_size(handle, item) : 0;
    uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        return lp_out_of_memory(error);
    lp_span block = {0};
    if (exists && heif_image_handle_get_metadata(handle, item, bytes).code == heif_error_Ok)
        block = (lp_span){bytes, size};
    lp_ifd exif = lp_exif_find(lp_span_from(block, 4 + lp_big_endian(block, 0, 4)));
    picture->focal_length = lp_exif_focal_length(exif, picture->frame->width, picture->frame->height);
    latchpipe_status status =
        file->metadata ? keep_metadata(handle, exif.tiff, picture, error) : LATCHPIPE_OK;
    free(bytes);
    return status;
}

static latchpipe_status read_item(const struct heif_image_handle *handle, heif_item_id item,
                                  const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    uint32_t width = (uint32_t)heif_image_handle_get_ispe_width(handle);
    uint32_t height = (uint32_t)heif_image_handle_get_ispe_height(handle);
    latchpipe_status status = lp_check_size(file->path, width, height, error);
    if (status == LATCHPIPE_OK &&
        !lp_can_allocate((size_t)width * height * PEAK_BYTES_PER_PIXEL + PEAK_FIXED_BYTES))
        status = lp_out_of_memory(error);
    if (status == LATCHPIPE_OK)
        status = decode_planes(handle, file, picture, error);
    if (status == LATCHPIPE_OK)
        status = crop_and_turn(item, file, picture, error);
    return status == LATCHPIPE_OK ? read_exif(handle, file, picture, error) : status;
}

latchpipe_status lp_heif_decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    struct heif_context *context = lp_can_allocate(PEAK_FIXED_BYTES) ? heif_context_alloc() : NULL;
    if (!context)
        return lp_out_of_memory(error);
#if LIBHEIF_HAVE_VERSION(1, 13, 0)
    heif_context_set_max_decoding_threads(context, 0); /* tiles are decoded in this thread */
#endif
    heif_item_id item = 0;
    struct heif_image_handle *handle = NULL;
    struct heif_error result =
        heif_context_read_from_memory_without_copy(context, file->bytes.data, file->bytes.size, NULL);
    if (result.code == heif_error_Ok)
        result = heif_context_get_primary_image_ID(context, &item);
    if (result.code == heif_error_Ok)
        result = heif_context_get_primary_image_handle(context, &handle);
    latchpipe_status status = explain(result, file, error);
    if (status == LATCHPIPE_OK)
        status = read_item(handle, item, file, picture, error);
    picture->lossy = true;
    heif_image_handle_release(handle);
    heif_context_free(context);
    return status;
}
