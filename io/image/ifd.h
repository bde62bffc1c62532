/* Reads the image file directories (IFDs) of TIFF and BigTIFF, of which EXIF data and most camera RAW files
 * are made too. Whatever is missing or lies past the end reads as empty or 0. */
#ifndef LATCHPIPE_IO_IMAGE_IFD_H
#define LATCHPIPE_IO_IMAGE_IFD_H

#include "io/image/span.h"

typedef struct lp_ifd {
    lp_span tiff;
    uint64_t offset; /* 0 for no directory */
} lp_ifd;

bool lp_is_tiff(lp_span file);

lp_ifd lp_ifd_first(lp_span tiff);
lp_ifd lp_ifd_next(lp_ifd directory);

/* The bytes that hold the offset of the next directory. */
lp_span lp_ifd_link(lp_ifd directory);

/* The directory that value number `index` of a tag points to. */
lp_ifd lp_ifd_child(lp_ifd directory, int tag, int index);

/* The bytes of all the values of a tag. */
lp_span lp_ifd_bytes(lp_ifd directory, int tag);

typedef struct lp_fraction {
    uint64_t numerator, denominator;
} lp_fraction;

/* The first value of a tag of unsigned integers or fractions, as it is stored or as one number. */
lp_fraction lp_ifd_fraction(lp_ifd directory, int tag);
double lp_ifd_number(lp_ifd directory, int tag);
double lp_ifd_number_at(lp_ifd directory, int tag, size_t index); /* any of its values */

#endif
