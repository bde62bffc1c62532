/* Any text is parsed or refused; what is parsed prints back the same, and extracts without overflow.
 *
 * Random bytes would rarely get past the first line, so the input replaces a stretch of the built-in text. */
#include "describe/arrangement.h"

#include <stdlib.h>

enum { HEADER = 3, SIDE = 48 };

static void extract_with(const char *text) {
    static uint8_t pixels[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        pixels[i] = (i % SIDE / 7 + i / SIDE / 9) % 2 * UINT8_MAX;
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CPU;
    settings.max_keypoints = 4;
    settings.arrangement = text;
    latchpipe_extractor *extractor;
    if (latchpipe_extractor_open(&settings, &extractor, NULL) != LATCHPIPE_OK ||
        latchpipe_extractor_send(extractor, &(latchpipe_image){pixels, SIDE, SIDE, .stride = SIDE}, NULL) !=
            LATCHPIPE_OK)
        abort();
    latchpipe_extractor_close(extractor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < HEADER)
        return 0;
    int length = (int)strlen(lp_builtin_arrangement), start = (data[0] | data[1] << 8) % length;
    char *text;
    if (asprintf(&text, "%.*s%.*s%s", start, lp_builtin_arrangement, (int)size - HEADER, data + HEADER,
                 lp_builtin_arrangement + lp_min(start + data[2], length)) < 0)
        return 0;
    lp_arrangement parsed, again;
    latchpipe_error error;
    if (lp_arrangement_parse(text, &parsed, &error) == LATCHPIPE_OK) {
        char printed[LP_ARRANGEMENT_TEXT_SIZE];
        lp_arrangement_print(&parsed, printed);
        if (lp_arrangement_parse(printed, &again, &error) != LATCHPIPE_OK ||
            memcmp(&parsed, &again, sizeof again) != 0)
            abort();
        extract_with(text);
    }
    free(text);
    return 0;
}
