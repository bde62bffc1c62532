/* Lists as people save them: UTF-8 or UTF-16, with any system's line ends, and perhaps with quotes. */
#ifndef LATCHPIPE_IO_LISTS_LINES_H
#define LATCHPIPE_IO_LISTS_LINES_H

#include <latchpipe/common.h>

/* What spreadsheets and scripts put between fields, and after the last. */
#define LP_SEPARATORS " \t,;"

/* Reads a file, or standard input for "-", and converts UTF-16 that has a byte order mark. Free `*text` with
 * av_free, even on failure. */
latchpipe_status lp_text_read(const char *path, size_t limit, char **text, latchpipe_error *error);

/* Cuts the first line off `*text`, without a byte order mark or a line end. NULL after the last. */
char *lp_text_next_line(char **text);

/* Removes separators from both ends. */
char *lp_text_trim(char *line);

/* Copies the text from `start` to `end` into `word`, without the quotes around it. `word` may be `start`. */
void lp_text_unquote(const char *start, const char *end, char *word);

#endif
