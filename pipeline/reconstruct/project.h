/* One run of latchpipe_reconstruct, and the steps that work on it, in their order. */
#ifndef LATCHPIPE_PIPELINE_RECONSTRUCT_PROJECT_H
#define LATCHPIPE_PIPELINE_RECONSTRUCT_PROJECT_H

#include "common/errors.h"
#include "io/files/paths.h"
#include "io/model/match_graph.h"
#include "io/model/sparse_model.h"

#include <latchpipe/reconstruct.h>
#include <libavutil/bprint.h>
#include <libavutil/common.h>

enum { LP_MAX_CAPTURE_NAME = 200 };

/* What one feature file is made of: a stream of a video, or a tree of photographs. */
typedef struct lp_capture {
    char name[LP_MAX_CAPTURE_NAME + 32]; /* unique in the project */
    lp_paths inputs;                     /* of its job */
    bool is_video;
    int stream;           /* as in a job */
    char masks[PATH_MAX]; /* the folder of its masks; empty if it has none */

    char source[PATH_MAX];   /* the video, or the folder from which the photographs' names lead */
    uint64_t stamp;          /* of its files and masks, as in lp_job_header */
    int64_t expected_frames; /* 0 if unknown */
    uint64_t file_hash;      /* of its open file */
} lp_capture;

typedef struct lp_project {
    const latchpipe_reconstruction *request;
    latchpipe_reconstruction_summary summary;
    char folder[PATH_MAX]; /* with a slash at its end, and room for lp_path_of's names */
    latchpipe_step step;
    int64_t step_began; /* in nanoseconds */

    lp_capture *captures;
    int capture_count;
    latchpipe_file **files; /* of each capture: first its survey, later its features */
    uint64_t matches_hash, database_hash;
    lp_match_graph graph;
    char *mapper_help;          /* lists the options that the installed COLMAP has */
    char colmap_last_line[256]; /* that its last command printed, but for a stack trace */
    double adjustment_gain;     /* the share by which the last adjustment in COLMAP's log lowered the error */
    lp_sparse_model model;
    enum lp_cause *causes; /* for each of the graph's images */
    latchpipe_error flaw;  /* the reason for any verdict but a sound model */
} lp_project;

/* reconstruct.c. The last two take the project as `user`, as the library's callbacks do. */
void lp_begin_step(lp_project *self, latchpipe_step step);
void lp_project_notice(const lp_project *self, const char *message);
void lp_project_progress(void *user, int64_t done, int64_t total);
bool lp_project_should_stop(void *user);

/* captures.c */
latchpipe_status lp_find_captures(lp_project *self, latchpipe_error *error);

/* features.c */
latchpipe_status lp_survey_captures(lp_project *self, latchpipe_error *error);
latchpipe_status lp_extract_captures(lp_project *self, latchpipe_error *error);
latchpipe_status lp_match_captures(lp_project *self, latchpipe_error *error);

/* mapping.c. Without a model, the second succeeds too, and leaves `model` empty. */
latchpipe_status lp_find_colmap(lp_project *self, latchpipe_error *error);
latchpipe_status lp_map(lp_project *self, latchpipe_error *error);
latchpipe_status lp_undistort_into(lp_project *self, const char *images, const char *folder,
                                   latchpipe_error *error);

/* assessment.c */
typedef enum lp_cause {
    LP_REGISTERED,
    LP_CAUSE_SEPARATE,
    LP_CAUSE_PURE_TURN,
    LP_CAUSE_BLUR,
    LP_CAUSE_NO_TEXTURE,
    LP_CAUSE_OVERLAP,
} lp_cause;

/* Sets the causes, the flaw, and the summary's verdict and figures. */
latchpipe_status lp_assess(lp_project *self, latchpipe_error *error);

/* report.c */
void lp_print_report(AVBPrint *text, const lp_project *self);

/* outputs.c. The outputs are the model and all that is made of it. One that an earlier run did not write, or
 * that has changed since, is the user's, and is replaced only by force. */
latchpipe_status lp_check_outputs(const lp_project *self, latchpipe_error *error);
/* Calls `replace` with the earlier run's outputs out of the way, and puts them back if it fails. */
latchpipe_status lp_replace_outputs(lp_project *self,
                                    latchpipe_status (*replace)(lp_project *self, latchpipe_error *error),
                                    latchpipe_error *error);
latchpipe_status lp_write_outputs(lp_project *self, latchpipe_error *error);

#endif
