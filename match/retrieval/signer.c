#include "match/retrieval/signature.h"

#include <string.h>

void lp_signer_init(lp_signer *signer, const lp_centres *centres, int bits) {
    memset(signer, 0, sizeof *signer);
    signer->bits = bits;
    for (int centre = 0; centre < LP_CENTRES; centre++) {
        const uint8_t *means = centres->means[centre];
        for (int bit = 0; bit < bits; bit++)
            signer->majorities[bit / 64][centre] |= (uint64_t)(means[bit] > LP_ALWAYS_SET / 2) << bit % 64;
        if (centre >= LP_COARSE_CENTRES) /* fine cells keep the descriptors' last bits */
            means += bits - LP_CELL_BITS;
        for (int bit = 0; bit < LP_CELL_BITS; bit++)
            signer->means[centre][bit % LP_CELL_PLACES][bit / LP_CELL_PLACES] = means[bit];
    }
}
