/* Fuzzes the reader of pair lists. */
#include "io/lists/pair_list.h"

#include <libavutil/mem.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static lp_frame_label frames[] = {{0, "a"}, {1, "a b"}, {5, "b"}, {7, NULL}, {12, "\"#\""}, {5, "a:b"}};
    const int count = sizeof frames / sizeof *frames;
    const lp_frame_labels labels = {frames, (const char *[]){"a", "b/a"}, (int64_t[]){0, count - 1, count}, 2,
                                    size % 2};
    char *text = calloc(size + 1, 1);
    if (!text)
        return 0;
    memcpy(text, data, size);
    lp_pair_list list = {0};
    if (lp_pair_list_parse(text, "pairs", &labels, &list, NULL) == LATCHPIPE_OK)
        for (const lp_position_pair *pair = list.pairs; pair < list.pairs + list.count; pair++)
            if (pair->positions[0] < 0 || pair->positions[0] >= pair->positions[1] ||
                pair->positions[1] >= count)
                abort();
    av_free(list.pairs);
    free(text);
    return 0;
}
