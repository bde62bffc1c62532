/* Finds that a file is cut short. Many of libavformat's demuxers end such a file without an error. */
#ifndef LATCHPIPE_IO_VIDEO_TRUNCATION_H
#define LATCHPIPE_IO_VIDEO_TRUNCATION_H

#include "io/video/gaps.h"

/* The least size of a whole AVI or Matroska file that begins with these bytes, or 0 if they do not say. */
int64_t lp_container_declared_size(const uint8_t *head, size_t size);

/* Call these after the last packet. The second finds a corrupt stretch that no packet follows. */
bool lp_is_cut_short(const lp_gap_watch *watch);
bool lp_ends_in_corruption(const lp_gap_watch *watch);

#endif
