/* The first stage: cuts the source into runs. */
#ifndef LATCHPIPE_PIPELINE_DEMUXER_H
#define LATCHPIPE_PIPELINE_DEMUXER_H

#include "pipeline/flow.h"

/* A thread's function. Its argument is the lp_flow. */
void *lp_demux(void *argument);

#endif
