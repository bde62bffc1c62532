/* What the tests of image formats share. */
#ifndef LATCHPIPE_TESTS_IMAGE_STILLS_H
#define LATCHPIPE_TESTS_IMAGE_STILLS_H

#include "tests/support/footage.h"

/* A group's setup: a scratch folder with picture.png, grey.png, and their samples in picture.rgb and
 * grey.raw. */
int make_stills(void **state);

/* Fails unless the upright colour pictures have one size, and differ by at most `mean` of 255 on average. */
void assert_looks_like(const char *path, const char *expected_path, double mean);

/* Fails unless the file is marked as damaged, or refused for its contents. */
void assert_not_sound(const char *path);

/* The same for the file cut short at each of several lengths. */
void assert_cuts_are_noticed(const char *path);

#endif
