/* Recognizes camera RAW files, in order to refuse them. Most are TIFF files whose first picture is a
 * thumbnail. */
#include "io/image/formats/formats.h"
#include "io/image/ifd.h"
#include "io/image/read.h"

#include <tiff.h>

enum { PHOTOMETRIC_LINEAR_RAW = 34892, MAX_SUB_IFDS = 16 };

static bool holds_sensor_data(lp_ifd directory) {
    double photometric = lp_ifd_number(directory, TIFFTAG_PHOTOMETRIC);
    return photometric == PHOTOMETRIC_CFA || photometric == PHOTOMETRIC_LINEAR_RAW;
}

bool lp_is_camera_raw(lp_span file) {
    bool canon = LP_HAS_AT(file, 0, "II*\0\x10\0\0\0CR\2") || LP_HAS_AT(file, 4, "ftypcrx ") ||
                 LP_HAS_AT(file, 0, "II\x1A\0\0\0HEAPCCDR");
    bool olympus = LP_HAS_AT(file, 0, "IIRO") || LP_HAS_AT(file, 0, "IIRS") || LP_HAS_AT(file, 0, "MMOR");
    bool panasonic = LP_HAS_AT(file, 0, "IIU\0");
    if (canon || olympus || panasonic || LP_HAS_AT(file, 0, "FUJIFILMCCD-RAW"))
        return true;
    lp_ifd first = lp_ifd_first(file);
    for (int i = 0; i < MAX_SUB_IFDS; i++)
        if (holds_sensor_data(lp_ifd_child(first, TIFFTAG_SUBIFD, i)))
            return true;
    return holds_sensor_data(first) || lp_ifd_number(first, TIFFTAG_DNGVERSION) > 0;
}

latchpipe_status lp_camera_raw_refuse(const lp_image_file *file, lp_picture *picture,
                                      latchpipe_error *error) {
    (void)picture;
    return lp_refuse_image(file, LP_DEVELOP_RAW_FIRST, error);
}
