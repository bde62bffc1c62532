/* The back end that works on the calling thread. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTOR_CPU_BACKEND_H
#define LATCHPIPE_PIPELINE_EXTRACTOR_CPU_BACKEND_H

#include "describe/backend.h"

lp_backend_opener lp_cpu_backend_open;

#endif
