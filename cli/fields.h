/* Prints named values, either as aligned lines or as one JSON object. */
#ifndef LATCHPIPE_CLI_FIELDS_H
#define LATCHPIPE_CLI_FIELDS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct fields {
    FILE *stream;
    bool json;
    int count; /* printed so far */
} fields;

void print_text_field(fields *to, const char *name, const char *value);
void print_integer_field(fields *to, const char *name, int64_t value);
void print_real_field(fields *to, const char *name, double value);
void print_flag_field(fields *to, const char *name, bool value);

/* Ends the object, which must have a field. JSON takes one line. */
void end_fields(fields *to);

#endif
