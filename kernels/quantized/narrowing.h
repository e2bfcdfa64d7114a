/* Rounding floats to 8 bits: clamp(rint(x) + zero_point, low, high), for either sign of byte. */
#ifndef PK_KERNELS_QUANTIZED_NARROWING_H
#define PK_KERNELS_QUANTIZED_NARROWING_H

#include <stdbool.h>
#include <stdint.h>

/* Results are counted from `low`, so that saturating at 0 is the lower clamp. The integers fill a
 * word, to be broadcast by a load. */
typedef struct pk_narrowing {
    int16_t offset[2]; /* Both hold zero_point - low. */
    uint8_t span[4];   /* All hold high - low. */
    uint8_t low[4];
    bool plain;       /* The range is all of uint8 and the zero point is 0, as after a ReLU. */
    bool may_be_huge; /* Some floats may pass 2^31, and so need pk_tame. */
} pk_narrowing;

static inline pk_narrowing pk_narrowing_to(int32_t zero_point, int32_t low, int32_t high) {
    int16_t offset = (int16_t)(zero_point - low);
    uint8_t span = (uint8_t)(high - low);
    uint8_t base = (uint8_t)low;
    return (pk_narrowing){{offset, offset},
                          {span, span, span, span},
                          {base, base, base, base},
                          !zero_point && !low && high == UINT8_MAX,
                          true};
}

#ifdef PK_VEC_H
#include "kernels/vec/words.h"

typedef struct pk_narrower {
    pk_shorts offset;
    pk_octets span, low;
} pk_narrower;

PK_INLINE pk_narrower pk_narrower_of(const pk_narrowing *narrowing) {
    return (pk_narrower){(pk_shorts)pk_splat_word(narrowing->offset),
                         (pk_octets)pk_splat_word(narrowing->span),
                         (pk_octets)pk_splat_word(narrowing->low)};
}

/* Caps floats that are not NaN, so that they convert to int32. */
PK_INLINE void pk_tame(int count, pk_vec *x) {
    PK_UNROLL
    for (int i = 0; i < count; i++)
        x[i] = pk_at_most(x[i], pk_splat(INT16_MAX));
}

/* Rounds 1 to 4 vectors to bytes, in order. All lanes must be below 2^31. `plain` is a constant. */
PK_INLINE pk_octets pk_narrow(const pk_narrower *narrower, bool plain, int count, const pk_vec *x) {
    pk_bits rounded[4];
    PK_UNROLL
    for (int i = 0; i < 4; i++)
        rounded[i] = pk_round(x[i % count]);
    if (plain)
        return pk_pack_bytes(rounded, false, narrower->offset);
    return pk_min_bytes(pk_pack_bytes(rounded, true, narrower->offset), narrower->span) +
           narrower->low;
}
#endif

#endif
