/* The steps of training, in order. Each finds its examples with what the earlier ones learned. */
#ifndef LATCHPIPE_TRAIN_LEARN_H
#define LATCHPIPE_TRAIN_LEARN_H

#include "train/pairs.h"

void learn_scale(training *self);
void learn_stretch_and_angle(training *self);
void learn_triplets(training *self);

#endif
