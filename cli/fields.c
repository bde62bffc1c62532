#include "cli/fields.h"

#include "cli/cli.h"
#include "common/json.h"

#include <inttypes.h>
#include <string.h>

enum { NAME_COLUMNS = 16 };

static void print_json_string(FILE *stream, const char *text) {
    AVBPrint quoted;
    av_bprint_init(&quoted, 0, AV_BPRINT_SIZE_UNLIMITED);
    lp_add_json_string(&quoted, text);
    fputs(quoted.str, stream);
    av_bprint_finalize(&quoted, NULL);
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
