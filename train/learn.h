/* The steps of training, in order. Each finds its examples with what the earlier ones learned. */
#ifndef LATCHPIPE_TRAIN_LEARN_H
#define LATCHPIPE_TRAIN_LEARN_H

#include "match/retrieval/signature.h"
#include "train/pairs.h"

void learn_scale(training *self);
void learn_stretch_and_angle(training *self);
void learn_triplets(training *self);

#define CENTRES_SIGNATURE "latchpipe-centres"

/* A title, then a line for each centre with two hexadecimal digits for each bit's mean. */
enum { CENTRES_TEXT_SIZE = (1 + LP_CENTRES) * (2 * LP_MAX_BITS + 1) };

/* A training of its own, which gives the text of data/centres.txt. */
latchpipe_status learn_centres(const training *self, char *text, latchpipe_error *error);

#endif
