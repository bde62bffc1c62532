/* Stands in for io/video/nvdec_session.h at link time, with sessions that decode in software. */
#ifndef LATCHPIPE_TESTS_SUPPORT_MOCK_NVDEC_H
#define LATCHPIPE_TESTS_SUPPORT_MOCK_NVDEC_H

#include <stdatomic.h>

enum { MOCK_ENGINES = 2, MOCK_LEAST_WIDTH = 64, MOCK_MAX_GPUS = 4 };

typedef struct mock_nvdec {
    int packets_per_failure;      /* on average; 0 for never */
    int frames_per_false_damage;  /* the same */
    int frames_per_drop;          /* the same, for pictures that are silently not given */
    atomic_int devices, sessions; /* that have been opened */
    atomic_int packets[MOCK_MAX_GPUS];
} mock_nvdec;

extern mock_nvdec nvdec;

#endif
