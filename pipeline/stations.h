/* Spreads a batch's videos over the GPUs. Each GPU has a station: its own stages, and an equal part of the
 * cores. A machine with no GPU has one station too. A video stays at the station where it began. */
#ifndef LATCHPIPE_PIPELINE_STATIONS_H
#define LATCHPIPE_PIPELINE_STATIONS_H

#include "pipeline/stages.h"

enum { LP_MAX_STATIONS = 64 };

typedef struct lp_station {
    lp_stages *stages; /* NULL until it gets a video */
    int videos;        /* under way; the owner counts them */
} lp_station;

/* Start it at zero, with the settings. */
typedef struct lp_stations {
    const latchpipe_job_settings *settings;
    bool every_gpu; /* or only the one that the settings name */
    int count;      /* 0 until the first video */
    lp_station list[LP_MAX_STATIONS];
} lp_stations;

/* Gives the station that is least busy, and starts it if need be. NULL if all have enough to do. */
latchpipe_status lp_stations_choose(lp_stations *stations, lp_station **station, latchpipe_error *error);

/* Says how many videos are under way or still to come. */
void lp_stations_expect(const lp_stations *stations, int64_t videos);

/* Fails if a station has lost a GPU that was demanded. */
latchpipe_status lp_stations_check(const lp_stations *stations, latchpipe_error *error);

void lp_stations_tally(const lp_stations *stations, lp_usage *usage);

void lp_stations_close(lp_stations *stations);

#endif
