/* Sets are not parsed for their ids. Replayed in the order in which they were last seen, the newest of each
 * id wins, as it did in the stream. */
#include "io/video/bitstream/parameter_sets.h"

#include <libavutil/mem.h>
#include <string.h>

static void remove_at(lp_parameter_sets *sets, int position) {
    av_free((void *)sets->sets[position].data);
    sets->count--;
    memmove(&sets->sets[position], &sets->sets[position + 1],
            (size_t)(sets->count - position) * sizeof(lp_nal));
}

/* A PPS that was made for another SPS may not even parse under a new one. */
static void forget_older_sequence(lp_parameter_sets *sets) {
    for (int i = sets->count - 1; i >= 0; i--) {
        if (sets->sets[i].kind != LP_NAL_VPS) {
            remove_at(sets, i);
            sets->forgot = true;
        }
    }
}

/* The position of an equal set, or `sets->count`. */
static int find(const lp_parameter_sets *sets, const lp_nal *nal) {
    int at = 0;
    while (at < sets->count &&
           (sets->sets[at].size != nal->size || memcmp(sets->sets[at].data, nal->data, nal->size) != 0))
        at++;
    return at;
}

bool lp_parameter_sets_have(const lp_parameter_sets *sets, const lp_nal *nal) {
    return find(sets, nal) < sets->count;
}

bool lp_parameter_sets_add(lp_parameter_sets *sets, const lp_nal *nal) {
    int known = find(sets, nal);
    if (known < sets->count)
        remove_at(sets, known);
    else if (nal->kind == LP_NAL_SPS)
        forget_older_sequence(sets);
    if (sets->count == LP_MAX_PARAMETER_SETS) {
        remove_at(sets, 0);
        sets->forgot = true;
    }
    lp_nal copy = *nal;
    copy.data = av_memdup(nal->data, nal->size);
    if (copy.data)
        sets->sets[sets->count++] = copy;
    return copy.data != NULL;
}

bool lp_parameter_sets_replay(const lp_parameter_sets *sets, lp_nal_syntax syntax, AVPacket *packet) {
    size_t room = 0, size = 0, own_size = (size_t)packet->size;
    for (int i = 0; i < sets->count; i++)
        room += LP_NAL_MAX_PREFIX + sets->sets[i].size;
    if (room == 0)
        return true;
    if (room > INT32_MAX || av_packet_make_writable(packet) < 0 || av_grow_packet(packet, (int)room) < 0)
        return false;
    memmove(packet->data + room, packet->data, own_size);
    for (lp_nal_kind kind = LP_NAL_VPS; kind <= LP_NAL_PPS; kind++)
        for (int i = 0; i < sets->count; i++)
            if (sets->sets[i].kind == kind)
                size += lp_nal_write(syntax, &sets->sets[i], packet->data + size);
    memmove(packet->data + size, packet->data + room, own_size);
    av_shrink_packet(packet, (int)(size + own_size));
    return true;
}

void lp_parameter_sets_clear(lp_parameter_sets *sets) {
    while (sets->count > 0)
        remove_at(sets, sets->count - 1);
}
