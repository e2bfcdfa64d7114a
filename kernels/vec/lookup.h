/* Looking up a vector of bytes in a table of 256:
 *   pk_lookup_of(table)     the table, as the ISA's shuffles want it
 *   pk_look_up(lookup, x)   byte i is table[x[i]] */
#ifndef PK_VEC_LOOKUP_H
#define PK_VEC_LOOKUP_H

#include "kernels/vec/words.h"

#if PK_LANES == 8

/* A shuffle takes 16 entries, and gives 0 for a negative index. So each part holds its difference
 * from the one before, and an index falls by 16 for each part of its half. */
typedef struct pk_lookup {
    pk_octets parts[16];
} pk_lookup;

PK_INLINE pk_lookup pk_lookup_of(const uint8_t *table) {
    pk_lookup lookup;
    pk_octets before = {0};
    for (int64_t i = 0; i < 16; i++) {
        pk_octets part = (pk_octets)simde_mm256_broadcastsi128_si256(
            (simde__m128i)pk_load_quad((const void *)(table + 16 * i)));
        lookup.parts[i] = i % 8 ? part ^ before : part;
        before = part;
    }
    return lookup;
}

PK_INLINE pk_octets pk_look_up(const pk_lookup *lookup, pk_octets x) {
    pk_octets found[2] = {0};
    simde__m256i index[2] = {(simde__m256i)x, (simde__m256i)(x ^ 0x80)};
    PK_UNROLL
    for (int n = 0; n < 16; n++) {
        found[n % 2] ^= (pk_octets)simde_mm256_shuffle_epi8(
            (simde__m256i)lookup->parts[n % 2 * 8 + n / 2], index[n % 2]);
        index[n % 2] = simde_mm256_subs_epi8(index[n % 2], simde_mm256_set1_epi8(16));
    }
    return found[0] | found[1];
}

#else

typedef struct pk_lookup {
    pk_octets parts[256 / PK_VEC_BYTES];
} pk_lookup;

PK_INLINE pk_lookup pk_lookup_of(const uint8_t *table) {
    pk_lookup lookup;
    memcpy(&lookup, table, sizeof lookup);
    return lookup;
}

#if PK_LANES == 16

/* The two entries of the table that hold the one for each lane's low byte, with that one first. */
PK_INLINE pk_shorts pk_look_up_low(const pk_lookup *lookup, pk_shorts x) {
    const pk_octets *parts = lookup->parts;
    __m512i index = (__m512i)(x >> 1);
    __m512i two = _mm512_mask_blend_epi16(
        _mm512_test_epi16_mask((__m512i)x, (__m512i)((pk_shorts){0} + 0x80)),
        _mm512_permutex2var_epi16((__m512i)parts[0], index, (__m512i)parts[1]),
        _mm512_permutex2var_epi16((__m512i)parts[2], index, (__m512i)parts[3]));
    return (pk_shorts)two >> (x << 3 & 8);
}

PK_INLINE pk_octets pk_look_up(const pk_lookup *lookup, pk_octets x) {
    return (pk_octets)((pk_look_up_low(lookup, (pk_shorts)x) & 0xFF) |
                       pk_look_up_low(lookup, (pk_shorts)x >> 8) << 8);
}

#elif PK_REGISTERS == 32

PK_INLINE pk_octets pk_look_up(const pk_lookup *lookup, pk_octets x) {
    uint8x16_t found = (uint8x16_t)x;
    PK_UNROLL
    for (int64_t i = 0; i < 16; i += 4, x -= 64) {
        const pk_octets *part = lookup->parts + i;
        uint8x16x4_t four = {
            {(uint8x16_t)part[0], (uint8x16_t)part[1], (uint8x16_t)part[2], (uint8x16_t)part[3]}};
        found = vqtbx4q_u8(found, four, (uint8x16_t)x);
    }
    return (pk_octets)found;
}

#else

PK_INLINE pk_octets pk_look_up(const pk_lookup *lookup, pk_octets x) {
    for (int i = 0; i < PK_VEC_BYTES; i++)
        x[i] = ((const uint8_t *)lookup)[x[i]];
    return x;
}

#endif
#endif

#endif
