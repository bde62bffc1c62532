#include "io/video/orientation.h"

#include "io/video/bitstream/bit_reader.h"

#include <libavcodec/version.h>

enum { DISPLAY_ORIENTATION_MESSAGE = 47, ANGLE_BITS = 16, QUARTER_TURN = 1 << (ANGLE_BITS - 2) };

/* The matrix takes a stored (x, y) to (a x + c y, b x + d y) on the screen. The nearest right angle counts.
 */
static int code_of(int32_t a, int32_t b, int32_t c, int32_t d) {
    static const int straight[2][2] = {{1, 4}, {2, 3}}, transposed[2][2] = {{5, 8}, {6, 7}};
    return llabs(b) > llabs(a) ? transposed[c < 0][b < 0] : straight[a < 0][d < 0];
}

int lp_container_orientation(const AVStream *stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
    const AVPacketSideData *side = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const int32_t *matrix = side ? (const int32_t *)side->data : NULL;
#else
    const int32_t *matrix = (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
    return matrix ? code_of(matrix[0], matrix[1], matrix[3], matrix[4]) : 1;
}

/* The picture is mirrored first, and then turned anticlockwise. */
static lp_display_orientation read_message(lp_bit_reader *bits, bool hevc) {
    if (lp_read_flag(bits)) /* it cancels the last one */
        return (lp_display_orientation){0};
    int a = lp_read_flag(bits) ? -1 : 1, b = 0, c = 0, d = lp_read_flag(bits) ? -1 : 1;
    for (uint32_t angle = lp_read_bits(bits, ANGLE_BITS); angle >= QUARTER_TURN / 2;
         angle -= FFMIN(angle, QUARTER_TURN)) {
        int old_a = a, old_c = c;
        a = b, b = -old_a, c = d, d = -old_c;
    }
    bool persistent = hevc ? lp_read_flag(bits) : lp_read_ue(bits, INT32_MAX) > 0;
    return (lp_display_orientation){code_of(a, b, c, d), persistent};
}

/* A message's type or size: the sum of bytes up to the first that is not 255. */
static uint32_t read_number(lp_bit_reader *bits) {
    uint32_t sum = 0;
    for (uint32_t byte = UINT8_MAX; byte == UINT8_MAX; sum += byte)
        byte = lp_read_bits(bits, 8);
    return sum;
}

void lp_read_display_orientation(const lp_nal *sei, bool hevc, lp_display_orientation *orientation) {
    lp_bit_reader bits = lp_bits_of(sei, 1 + hevc);
    while (!bits.failed) {
        uint32_t type = read_number(&bits), size = read_number(&bits);
        if (type == DISPLAY_ORIENTATION_MESSAGE) {
            lp_display_orientation found = read_message(&bits, hevc);
            *orientation = bits.failed ? *orientation : found;
            return;
        }
        if (size >= (size_t)(bits.end - bits.next) - 1) /* it is the last message */
            return;
        lp_read_bits(&bits, 8 * (int)FFMIN(size, INT32_MAX / 8));
    }
}
