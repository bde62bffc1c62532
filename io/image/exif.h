/* Reads the orientation and the focal length from the EXIF data of a JPEG, PNG, WebP or TIFF file. */
#ifndef LATCHPIPE_IO_IMAGE_EXIF_H
#define LATCHPIPE_IO_IMAGE_EXIF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A field that the file lacks is 0, but for the orientation, which is then 1. */
typedef struct lp_exif {
    int orientation;
    double focal_length;      /* millimetres */
    double focal_length_35mm; /* the same field of view on a 36 x 24 mm frame */
    double sensor_resolution; /* pixels in one `sensor_unit` */
    double sensor_unit;       /* 2: inches, 3: centimetres, 4: millimetres */
    double width, height;     /* of the picture as the camera made it */
    bool has_pages; /* a TIFF file whose second picture is no smaller than its first, so no thumbnail */
} lp_exif;

lp_exif lp_exif_read(const uint8_t *file, size_t size);

/* The focal length in pixels of a picture of this size, or 0 if it is not known. */
float lp_exif_focal_length(const lp_exif *exif, int width, int height);

#endif
