/* A progress bar with the rate and the time left, on standard error if that is a terminal. */
#ifndef LATCHPIPE_CLI_PROGRESS_H
#define LATCHPIPE_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct progress_bar {
    const char *unit; /* what is counted: "frames" */
    bool enabled, visible;
    double started, last_drawn; /* seconds */
} progress_bar;

progress_bar progress_start(const char *unit, bool quiet);

/* `expected` is 0 if unknown. Cheap enough to call for every item, and fit to be a callback. */
void progress_update(void *progress, int64_t done, int64_t expected);

/* Wipes the bar, so that a message can take its line. */
void progress_clear(progress_bar *bar);

double progress_seconds(const progress_bar *bar);

#endif
