/* What a container's first bytes promise. libavformat ends a cut Matroska or AVI file without an error. */
#ifndef LATCHPIPE_IO_VIDEO_CONTAINER_H
#define LATCHPIPE_IO_VIDEO_CONTAINER_H

#include <stddef.h>
#include <stdint.h>

enum { LP_CONTAINER_HEAD_BYTES = 128 };

/* The least size of a whole file that begins with these bytes, or 0 if they do not say. */
int64_t lp_container_declared_size(const uint8_t *head, size_t size);

#endif
