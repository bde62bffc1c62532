/* Keeps an output from replacing anything that it is made from, even with --force. */
#ifndef LATCHPIPE_IO_FILES_OVERWRITE_GUARD_H
#define LATCHPIPE_IO_FILES_OVERWRITE_GUARD_H

#include <latchpipe/match.h>

typedef struct lp_path_list {
    const char *const *paths;
    int64_t count;
} lp_path_list;

/* All that an output is made from. Leave what does not apply at zero. */
typedef struct lp_protected_inputs {
    lp_path_list lists[4];
    /* Each feature file is protected together with the video or the images that it was made from. */
    const latchpipe_file *files[2];
    const char *sources[2]; /* where the user says that those are */
    const latchpipe_matches *matches;
} lp_protected_inputs;

/* Fails if `output`, or its partial file, is one of the inputs under any name. */
latchpipe_status lp_protect_inputs(const char *output, const lp_protected_inputs *inputs,
                                   latchpipe_error *error);

/* Whether two outputs, or their partial files, would go to one place. */
bool lp_outputs_clash(const char *path, const char *other);

#endif
