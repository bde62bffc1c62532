/* Adler-32. A job's one writer sums every byte of the output, a gigabyte a second, so a scalar loop
 * would hold a GPU back. Here the bytes are dealt to lanes of 16 bits, which compilers turn into vectors. */
#include "io/format/checksum.h"

enum {
    MODULUS = 65521,
    LANES = 32,
    ROUNDS = 22, /* the most after which a lane's sum of sums fits 16 bits */
    STRIDE = LANES * ROUNDS,
    READ_AHEAD = 4096, /* bytes. The features are seldom in this core's cache */
    CACHE_LINE = 64,
};

static uint32_t add_stride(uint32_t checksum, const uint8_t *bytes) {
    uint16_t sums[LANES] = {0}, sums_of_sums[LANES] = {0};
    for (int round = 0; round < ROUNDS; round++, bytes += LANES) {
        __builtin_prefetch(bytes + READ_AHEAD, 0, 2);
        for (int lane = 0; lane < LANES; lane++) {
            sums[lane] += bytes[lane];
            sums_of_sums[lane] += sums[lane];
        }
    }
    uint32_t low = checksum & UINT16_MAX, high = (checksum >> 16) + STRIDE * low;
    for (int lane = 0; lane < LANES; lane++) {
        low += sums[lane];
        high += LANES * sums_of_sums[lane] - lane * sums[lane];
    }
    return high % MODULUS << 16 | low % MODULUS;
}

/* For fewer than STRIDE bytes, whose sums fit 32 bits. */
static uint32_t add_rest(uint32_t checksum, const uint8_t *bytes, size_t size) {
    uint32_t low = checksum & UINT16_MAX, high = checksum >> 16;
    for (size_t i = 0; i < size; i++) {
        low += bytes[i];
        high += low;
    }
    return high % MODULUS << 16 | low % MODULUS;
}

uint32_t lp_checksum(const struct iovec *parts, int count) {
    uint32_t checksum = 1;
    for (const struct iovec *part = parts; part < parts + count; part++)
        for (size_t at = 0; at < part->iov_len && at < READ_AHEAD; at += CACHE_LINE)
            __builtin_prefetch((const uint8_t *)part->iov_base + at, 0, 2);
    for (const struct iovec *part = parts; part < parts + count; part++) {
        const uint8_t *bytes = part->iov_base;
        size_t left = part->iov_len;
        for (; left >= STRIDE; left -= STRIDE, bytes += STRIDE)
            checksum = add_stride(checksum, bytes);
        checksum = add_rest(checksum, bytes, left);
    }
    return checksum;
}
