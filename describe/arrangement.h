/* An arrangement: everything that is learned from photographs, and the text that holds it.
 * docs/features.md gives the format. */
#ifndef LATCHPIPE_DESCRIBE_ARRANGEMENT_H
#define LATCHPIPE_DESCRIBE_ARRANGEMENT_H

#include "describe/window.h"
#include "detect/shape_model.h"

#define LP_ARRANGEMENT_SIGNATURE "latchpipe-arrangement"

enum { LP_MAX_COEFFICIENT = 1000000, LP_ARRANGEMENT_TEXT_SIZE = 32768 };

typedef struct lp_arrangement {
    lp_shape_coefficients shape;
    lp_triplet triplets[LP_MAX_BITS];
} lp_arrangement;

/* The text of data/arrangement.txt. */
extern const char lp_builtin_arrangement[];

latchpipe_status lp_arrangement_parse(const char *text, lp_arrangement *arrangement, latchpipe_error *error);

/* `text` has room for LP_ARRANGEMENT_TEXT_SIZE bytes. */
void lp_arrangement_print(const lp_arrangement *arrangement, char *text);

/* Depends on the numbers alone, not on how the text spelled them. */
uint64_t lp_arrangement_hash(const lp_arrangement *arrangement);

#endif
