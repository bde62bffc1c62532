/* Finds the videos among the files, folders and lists that the user named. */
#ifndef LATCHPIPE_IO_LISTS_VIDEO_LIST_H
#define LATCHPIPE_IO_LISTS_VIDEO_LIST_H

#include <latchpipe/common.h>

typedef struct lp_video_search {
    /* Also given what was named and is missing, and folders that may not be read, so that none goes unseen.
     */
    latchpipe_status (*found)(void *context, const char *path, latchpipe_error *error);
    void *context;
    bool (*should_stop)(void *user); /* may be NULL */
    void *user;
} lp_video_search;

/* A folder is searched to any depth, by the files' extensions. Anything else is taken for a video. */
latchpipe_status lp_search_input(const lp_video_search *search, const char *path, latchpipe_error *error);

/* The same for each line of a text file, or of standard input for "-". */
latchpipe_status lp_search_list(const lp_video_search *search, const char *path, latchpipe_error *error);

#endif
