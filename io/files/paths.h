/* Tells folders from files, and makes those that an output needs. */
#ifndef LATCHPIPE_IO_FILES_PATHS_H
#define LATCHPIPE_IO_FILES_PATHS_H

#include <latchpipe/common.h>

bool lp_is_folder(const char *path);

/* Makes each missing folder on the way to the file. Other processes may be making them too. */
latchpipe_status lp_make_folders_for(const char *path, latchpipe_error *error);

#endif
