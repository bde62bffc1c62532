/* Fuzzes the readers of file headers: EXIF, and the size that a container declares. */
#include "io/image/exif.h"
#include "io/video/container.h"

#include <math.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lp_exif exif = lp_exif_read(data, size);
    float focal_length = lp_exif_focal_length(&exif, 4000, 3000);
    if (exif.orientation < 1 || exif.orientation > 8 || !isfinite(focal_length) || focal_length < 0 ||
        lp_container_declared_size(data, size) < 0)
        abort();
    return 0;
}
