/* Vector operations for pooling:
 *   pk_max_keeping_nan(a, b)         NaN if either is
 *   pk_max_bytes(a, b)               on each unsigned byte
 *   pk_permute_pair(a, b, index)     pk_permute on the lanes of a, then those of b
 *   pk_load_widened(from, count)     `count` unsigned bytes, at most PK_LANES, one to a lane
 *   pk_load_shorts(from, count)      the same for unsigned 16-bit integers
 *   pk_store_narrowed(to, x, count)  the low bytes of the first `count` lanes
 *   pk_load_packed, pk_store_packed  `count` bytes, at most a vector's size, as they lie
 * None of the moves touches another byte. */
#ifndef PK_VEC_REDUCE_H
#define PK_VEC_REDUCE_H

#include "kernels/vec/shuffle.h"

#if PK_LANES == 16

PK_INLINE pk_vec pk_max_keeping_nan(pk_vec a, pk_vec b) {
    return _mm512_mask_max_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
}

PK_INLINE pk_bits pk_max_bytes(pk_bits a, pk_bits b) {
    return (pk_bits)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

PK_INLINE pk_bits pk_load_widened(const void *from, int64_t count) {
    return (pk_bits)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(pk_first_lanes(count), from));
}

PK_INLINE void pk_store_narrowed(void *to, pk_bits x, int64_t count) {
    _mm_mask_storeu_epi8(to, pk_first_lanes(count), _mm512_cvtepi32_epi8((__m512i)x));
}

PK_INLINE pk_bits pk_load_packed(const void *from, int64_t count) {
    return (pk_bits)_mm512_maskz_loadu_epi8(UINT64_MAX >> (64 - count), from);
}

PK_INLINE void pk_store_packed(void *to, pk_bits x, int64_t count) {
    _mm512_mask_storeu_epi8(to, UINT64_MAX >> (64 - count), (__m512i)x);
}

PK_INLINE pk_vec pk_permute_pair(pk_vec low, pk_vec high, pk_bits index) {
    return _mm512_permutex2var_ps(low, (__m512i)index, high);
}

#else

PK_INLINE pk_vec pk_max_keeping_nan(pk_vec a, pk_vec b) {
#ifdef __aarch64__
    return pk_at_least(a, b);
#else
    return (pk_vec)((pk_bits)pk_at_least(a, b) | (b != b)); /* NOLINT(misc-redundant-expression) */
#endif
}

/* Up to 8 bytes, the first in the lowest place. */
PK_INLINE uint64_t pk_read_bytes(const uint8_t *from, int64_t count) {
    uint64_t bytes = 0;
    uint32_t ends[2]; /* These may overlap. */
    if (count == PK_LANES || count == 8) {
        memcpy(&bytes, from, count == 8 ? 8 : PK_LANES);
    } else if (count >= 4) {
        memcpy(&ends[0], from, 4);
        memcpy(&ends[1], from + count - 4, 4);
        bytes = ends[0] | (uint64_t)ends[1] << 8 * (count - 4);
    } else if (count > 0) {
        bytes = from[0] | from[count / 2] << 8 * (count / 2) | from[count - 1] << 8 * (count - 1);
    }
    return bytes;
}

PK_INLINE void pk_write_bytes(uint8_t *to, uint64_t bytes, int64_t count) {
    if (count == PK_LANES)
        memcpy(to, &bytes, PK_LANES);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = (uint8_t)(bytes >> 8 * i);
}

PK_INLINE pk_bits pk_load_packed(const void *from, int64_t count) {
    pk_bits x = {0};
#if PK_LANES == 8
    if (count == 16)
        return (pk_bits)simde_mm256_insertf128_ps(pk_zero(), (simde__m128)pk_load_quad(from), 0);
#endif
    memcpy(&x, from, (size_t)count);
    return x;
}

PK_INLINE void pk_store_packed(void *to, pk_bits x, int64_t count) {
    if (count == 16)
        memcpy(to, &x, 16);
    else
        memcpy(to, &x, (size_t)count);
}

PK_INLINE pk_vec pk_permute_pair(pk_vec low, pk_vec high, pk_bits index) {
    return pk_select(index >= PK_LANES, pk_permute(high, index), pk_permute(low, index));
}

#endif
#if PK_LANES == 8

PK_INLINE pk_bits pk_max_bytes(pk_bits a, pk_bits b) {
    return (pk_bits)simde_mm256_max_epu8((simde__m256i)a, (simde__m256i)b);
}

PK_INLINE pk_bits pk_load_widened(const void *from, int64_t count) {
    simde__m128i bytes = simde_mm_cvtsi64_si128((int64_t)pk_read_bytes(from, count));
    return (pk_bits)simde_mm256_cvtepu8_epi32(bytes);
}

PK_INLINE void pk_store_narrowed(void *to, pk_bits x, int64_t count) {
    simde__m256i low = simde_mm256_shuffle_epi8((simde__m256i)x, simde_mm256_set1_epi32(0xC080400));
    simde__m256i joined = (simde__m256i)pk_permute((pk_vec)low, (pk_bits){0, 4});
    pk_write_bytes(to, (uint64_t)joined[0], count);
}

#elif PK_LANES == 4

PK_INLINE pk_bits pk_max_bytes(pk_bits a, pk_bits b) {
    typedef uint8_t bytes __attribute__((vector_size(16)));
    pk_bits greater = (pk_bits)((bytes)a > (bytes)b);
    return (greater & a) | (~greater & b);
}

PK_INLINE pk_bits pk_load_widened(const void *from, int64_t count) {
    int32_t bytes = (int32_t)pk_read_bytes(from, count);
    return (pk_bits){bytes, bytes >> 8, bytes >> 16, bytes >> 24} & 0xFF;
}

PK_INLINE void pk_store_narrowed(void *to, pk_bits x, int64_t count) {
    x &= 0xFF;
    pk_write_bytes(to, (uint64_t)(x[0] | x[1] << 8 | x[2] << 16) | (uint64_t)x[3] << 24, count);
}

#endif

PK_INLINE pk_bits pk_load_shorts(const void *from, int64_t count) {
    typedef uint16_t shorts __attribute__((vector_size(2 * PK_LANES)));
    shorts x = {0};
    memcpy(&x, from, 2 * (size_t)count);
#if PK_LANES == 8 /* GCC would widen each half by itself. */
    return (pk_bits)simde_mm256_cvtepu16_epi32((simde__m128i)x);
#else
    return __builtin_convertvector(x, pk_bits);
#endif
}

#endif
