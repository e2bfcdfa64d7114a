/* Rounding floats to 8 bits: clamp(rint(x) + zero_point, low, high), for either sign of byte. */
#ifndef PK_KERNELS_NARROWING_H
#define PK_KERNELS_NARROWING_H

#include <stdint.h>

/* Results are counted from `low`, so that saturating at 0 is the lower clamp. The integers fill a
 * word, to be broadcast by a load. */
typedef struct pk_narrowing {
    float most;        /* high - zero_point */
    int16_t offset[2]; /* zero_point - low */
    uint8_t low[4];
} pk_narrowing;

static inline pk_narrowing pk_narrowing_to(int32_t zero_point, int32_t low, int32_t high) {
    int16_t offset = (int16_t)(zero_point - low);
    uint8_t base = (uint8_t)low;
    return (pk_narrowing){(float)(high - zero_point), {offset, offset}, {base, base, base, base}};
}

#ifdef PK_VEC_H
#include "kernels/vec/words.h"

typedef struct pk_narrower {
    pk_vec most;
    pk_shorts offset;
    pk_octets low;
} pk_narrower;

PK_INLINE pk_narrower pk_narrower_of(const pk_narrowing *narrowing) {
    float words[3];
    memcpy(words, narrowing, sizeof words);
    return (pk_narrower){pk_splat(words[0]), (pk_shorts)pk_splat(words[1]),
                         (pk_octets)pk_splat(words[2])};
}

/* The bytes of 1 to 4 vectors, in order. None is NaN. */
PK_INLINE pk_octets pk_narrow(const pk_narrower *narrower, int count, const pk_vec *x) {
    pk_bits rounded[4];
    PK_UNROLL
    for (int i = 0; i < 4; i++)
        rounded[i] = pk_round(pk_at_most(x[i % count], narrower->most));
    return pk_pack_bytes(rounded, narrower->offset) + narrower->low;
}
#endif

#endif
