/* Text as JSON, for the library's report and the command line's --json. */
#ifndef LATCHPIPE_COMMON_JSON_H
#define LATCHPIPE_COMMON_JSON_H

#include <libavutil/avstring.h>
#include <libavutil/bprint.h>
#include <stdbool.h>
#include <string.h>

/* File names need not be UTF-8, but JSON must be. Returns false if other bytes had to become the replacement
 * character. */
static inline bool lp_add_json_string(AVBPrint *to, const char *text) {
    bool exact = true;
    av_bprintf(to, "\"");
    for (const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text); at < end;) {
        const char *start = (const char *)at;
        int32_t code = 0;
        bool valid = av_utf8_decode(&code, &at, end, 0) >= 0;
        exact &= valid;
        if (!valid || code < ' ')
            av_bprintf(to, "\\u%04x", valid ? (unsigned)code : 0xFFFD);
        else if (code == '"' || code == '\\')
            av_bprintf(to, "\\%c", code);
        else
            av_bprint_append_data(to, start, (unsigned)((const char *)at - start));
    }
    av_bprintf(to, "\"");
    return exact;
}

#endif
