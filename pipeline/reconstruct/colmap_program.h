/* Runs one of COLMAP's commands, without a shell. What it prints goes to colmap.log in the work folder. */
#ifndef LATCHPIPE_PIPELINE_RECONSTRUCT_COLMAP_PROGRAM_H
#define LATCHPIPE_PIPELINE_RECONSTRUCT_COLMAP_PROGRAM_H

#include "pipeline/reconstruct/project.h"

/* A list of these ends with a NULL name. */
typedef struct lp_colmap_option {
    const char *name, *value;
} lp_colmap_option;

typedef struct lp_colmap_call {
    const char *command;
    /* Versions differ in their options, and refuse those that they lack. So if there is a `help`, only the
     * options that it lists are passed, and a list may name one option in several ways. */
    const char *help;
    const lp_colmap_option *options[3]; /* lists, or NULL */
} lp_colmap_call;

/* A mapper that finds no model has not failed. */
latchpipe_status lp_run_colmap(lp_project *project, const lp_colmap_call *call, latchpipe_error *error);

/* `*help` is to be freed with av_free. It is NULL if there is no COLMAP, or none with this command. */
latchpipe_status lp_read_colmap_help(lp_project *project, const char *command, char **help,
                                     latchpipe_error *error);

#endif
