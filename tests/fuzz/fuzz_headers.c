/* Fuzzes the readers of file headers: EXIF, colour profiles, subtitles, the probes of image formats, HEIF's
 * boxes, and the size that a container declares. */
#include "io/image/exif.h"
#include "io/image/formats/heif_boxes.h"
#include "io/image/metadata.h"
#include "io/image/read.h"
#include "io/video/subtitles.h"
#include "io/video/truncation.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 4000, HEIGHT = 3000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lp_span file = {data, size};
    lp_ifd exif = lp_exif_find(file);
    int orientation = lp_exif_orientation(exif, 1);
    float focal_length = lp_exif_focal_length(exif, WIDTH, HEIGHT);
    if (orientation < 1 || orientation > 8 || !isfinite(focal_length) || focal_length < 0)
        abort();
    lp_metadata *metadata = lp_metadata_read(file);
    lp_position position = lp_position_in_subtitle((const char *)data, size);
    if ((metadata && !(fabs(metadata->position.latitude) <= 90)) || !(fabs(position.latitude) <= 90))
        abort();
    av_free(metadata);
    lp_heif_view view = lp_heif_view_of(file, 1, WIDTH, HEIGHT);
    if (view.left < 0 || view.top < 0 || view.left + view.width > WIDTH || view.top + view.height > HEIGHT)
        abort();
    if (lp_image_kind_of(data, size) > LP_IMAGE_OR_ANIMATION || lp_container_declared_size(data, size) < 0)
        abort();
    return 0;
}
