#include "cli/progress.h"

#include <inttypes.h>
#include <libavutil/avutil.h>
#include <libavutil/time.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

enum { BAR_CELLS = 20, MAX_COLUMNS = 120 };
static const double REDRAW_SECONDS = 0.1;

static double now(void) {
    return (double)av_gettime_relative() / AV_TIME_BASE;
}

/* The bar must fit the terminal's width: a carriage return cannot redraw a line that has wrapped. */
static int usable_columns(void) {
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    return window.ws_col > 0 ? window.ws_col - 1 : MAX_COLUMNS;
}

progress_bar progress_start(const char *unit, bool quiet) {
    return (progress_bar){.unit = unit, .enabled = !quiet && isatty(STDERR_FILENO), .started = now()};
}

double progress_seconds(const progress_bar *bar) {
    return now() - bar->started;
}

void progress_update(void *progress, int64_t done, int64_t expected) {
    progress_bar *bar = progress;
    if (!bar->enabled || done <= 0 || now() - bar->last_drawn < REDRAW_SECONDS)
        return;
    bar->last_drawn = now();
    bar->visible = true;
    char line[MAX_COLUMNS];
    double rate = (double)done / progress_seconds(bar);
    if (done <= expected) {
        int filled = (int)(done * BAR_CELLS / expected);
        int64_t left = (int64_t)((double)(expected - done) / rate) + 1;
        (void)snprintf(line, sizeof line,
                       "[%.*s%*s] %" PRId64 "/%" PRId64 " %s, %.0f/s, %" PRId64 ":%02d left", filled,
                       "####################", BAR_CELLS - filled, "", done, expected, bar->unit, rate,
                       left / 60, (int)(left % 60));
    } else {
        (void)snprintf(line, sizeof line, "%" PRId64 " %s, %.0f/s", done, bar->unit, rate);
    }
    fprintf(stderr, CLEAR_LINE "%.*s", usable_columns(), line);
    (void)fflush(stderr);
}

void progress_clear(progress_bar *bar) {
    if (bar->visible) {
        fputs(CLEAR_LINE, stderr);
        (void)fflush(stderr);
    }
    bar->visible = false;
}
