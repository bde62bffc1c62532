#include "cli/fields.h"

#include "cli/cli.h"

#include <inttypes.h>
#include <libavutil/avstring.h>
#include <string.h>

enum { NAME_COLUMNS = 16 };

/* File names need not be UTF-8, but JSON must be: other bytes become the replacement character. */
static void print_json_string(FILE *stream, const char *text) {
    const uint8_t *at = (const uint8_t *)text;
    const uint8_t *end = at + strlen(text);
    fputc('"', stream);
    while (at < end) {
        const uint8_t *start = at;
        int32_t code = 0;
        if (av_utf8_decode(&code, &at, end, 0) < 0)
            fputs("\\ufffd", stream);
        else if (code == '"' || code == '\\')
            fprintf(stream, "\\%c", code);
        else if (code < ' ')
            fprintf(stream, "\\u%04x", (unsigned)code);
        else
            fprintf(stream, "%.*s", (int)(at - start), start);
    }
    fputc('"', stream);
}

static void print_name(fields *to, const char *name) {
    if (to->json) {
        fputs(to->count ? ", " : "{", to->stream);
        print_json_string(to->stream, name);
        fputs(": ", to->stream);
    } else {
        fputs(to->count ? "\n" : "", to->stream);
        print_plainly(to->stream, name);
        fprintf(to->stream, " %*s", strlen(name) < NAME_COLUMNS ? NAME_COLUMNS - (int)strlen(name) : 0, "");
    }
    to->count++;
}

void print_text_field(fields *to, const char *name, const char *value) {
    print_name(to, name);
    (to->json ? print_json_string : print_plainly)(to->stream, value);
}

void print_integer_field(fields *to, const char *name, int64_t value) {
    print_name(to, name);
    fprintf(to->stream, "%" PRId64, value);
}

void print_real_field(fields *to, const char *name, double value) {
    print_name(to, name);
    fprintf(to->stream, "%.6f", value);
}

void print_flag_field(fields *to, const char *name, bool value) {
    static const char *const words[2][2] = {{"no", "yes"}, {"false", "true"}};
    print_name(to, name);
    fputs(words[to->json][value], to->stream);
}

void end_fields(fields *to) {
    fputs(to->json ? "}\n" : "\n", to->stream);
    to->count = 0;
}
