/* Vector operations for quantized kernels. PK_DOT is 1 on a level with dot products of bytes.
 *   pk_dot_pairs(x, w, sum)          adds each lane's two int16 products to its int32
 *   pk_dot_quads(x, w, sum)          the same for four bytes, on x86 or with PK_DOT; w is int8, and
 *                                    x is as PK_SIGNED_QUADS says. Without PK_DOT, the sums of the
 *                                    first two products and of the last two saturate to int16
 *   PK_PAIRS_TIME, PK_QUADS_TIME     the time of those, in multiply-adds of floats
 *   pk_round(x)                      to the nearest int32, or the even one;
 *                                    x is below 2^31, and one below -2^31 gives that
 *   pk_pack_bytes(x, shifts, offset) four vectors of int32, each + an int16, saturated to uint8
 *   pk_widen_half(from)              half a vector of unsigned bytes, each to 16 bits
 *   pk_widen_some(from, count)       the same for fewer bytes, with zeros after them
 *   pk_place_bytes(words, from, at)  a byte for each lane, put at byte `at`, which is 0 so far */
#ifndef PK_VEC_WORDS_H
#define PK_VEC_WORDS_H

#include "kernels/vec/reduce.h"

typedef uint16_t pk_shorts __attribute__((vector_size(PK_VEC_BYTES)));

#define PK_SIGNED_QUADS (PK_LANES == 4) /* Arm multiplies signed bytes, and x86 unsigned ones. */

#ifndef PK_DOT
#define PK_DOT 0
#endif
#define PK_PAIRS_TIME (PK_LANES == 4 ? 3 : PK_DOT ? 1 : 1.15F)
#define PK_QUADS_TIME (PK_DOT ? 1 : 2)

/* Sums are assembly where they are carried round a loop, since GCC 12 copies or spills a register
 * at each step when intrinsics change its type. */

#if PK_LANES == 16

#ifdef __AVX512F__ /* The tests' emulation of AVX-512 has its own. */
PK_INLINE pk_vec pk_dot_pairs(pk_vec x, pk_vec w, pk_vec sum) {
    if (PK_DOT)
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    else
        __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(_mm512_madd_epi16((__m512i)x, (__m512i)w)));
    return sum;
}

PK_INLINE pk_vec pk_dot_quads(pk_vec x, pk_vec w, pk_vec sum) {
    if (!PK_DOT)
        return pk_dot_pairs((pk_vec)_mm512_maddubs_epi16((__m512i)x, (__m512i)w),
                            (pk_vec)((pk_shorts){0} + 1), sum);
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    return sum;
}
#endif

PK_INLINE pk_bits pk_round(pk_vec x) {
    return (pk_bits)_mm512_cvtps_epi32(x);
}

PK_INLINE pk_octets pk_pack_bytes(const pk_bits *x, bool shifts, pk_shorts offset) {
    __m512i low = _mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]);
    __m512i high = _mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]);
    __m512i bytes = _mm512_packus_epi16(shifts ? _mm512_adds_epi16(low, (__m512i)offset) : low,
                                        shifts ? _mm512_adds_epi16(high, (__m512i)offset) : high);
    pk_bits order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (pk_octets)pk_permute((pk_vec)bytes, order);
}

PK_INLINE pk_octets pk_min_bytes(pk_octets a, pk_octets b) {
    return (pk_octets)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

PK_INLINE pk_shorts pk_widen_half(const void *from) {
    return (pk_shorts)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

PK_INLINE pk_shorts pk_widen_some(const void *from, int64_t count) {
    pk_bits bytes = pk_load_packed(from, count);
    return pk_widen_half(&bytes);
}

PK_INLINE pk_words pk_place_bytes(pk_words words, const void *from, int at) {
    __m512i bytes = _mm512_broadcast_i32x4(_mm_loadu_si128(from));
    return (pk_words)_mm512_mask_shuffle_epi8((__m512i)words, 0x1111111111111111ULL << at, bytes,
                                              (__m512i)(pk_lane_numbers() * 0x01010101));
}

/* Stores `count` bytes of x, from byte `first` on. They lie in a piece of `lanes` bytes: 16 or 32,
 * with `first` a multiple of that, or more, with `first` 0. */
PK_INLINE void pk_store_some_bytes(char *to, pk_octets x, int first, int lanes, int64_t count) {
    uint64_t mask = UINT64_MAX >> (64 - count);
    __m512i all = (__m512i)x;
    if (lanes > 32)
        _mm512_mask_storeu_epi8(to, mask, all);
    else if (lanes == 32)
        _mm256_mask_storeu_epi8(
            to, mask, first ? _mm512_extracti64x4_epi64(all, 1) : _mm512_castsi512_si256(all));
    else
        _mm_mask_storeu_epi8(to, mask,
                             first == 0    ? _mm512_castsi512_si128(all)
                             : first == 16 ? _mm512_extracti32x4_epi32(all, 1)
                             : first == 32 ? _mm512_extracti32x4_epi32(all, 2)
                                           : _mm512_extracti32x4_epi32(all, 3));
}

#elif PK_LANES == 8

PK_INLINE pk_vec pk_dot_pairs(pk_vec x, pk_vec w, pk_vec sum) {
    pk_vec products;
    if (PK_DOT)
        __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w));
    else
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                : "+x"(sum), "=&x"(products)
                : "x"(x), "x"(w));
    return sum;
}

/* A full tile has no register left for the ones. */
PK_INLINE pk_vec pk_dot_quads(pk_vec x, pk_vec w, pk_vec sum) {
    static const pk_shorts ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    pk_vec products;
    if (PK_DOT)
        __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w));
    else
        __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                : "+x"(sum), "=&x"(products)
                : "x"(x), "x"(w), "m"(ones));
    return sum;
}

PK_INLINE pk_bits pk_round(pk_vec x) {
    return (pk_bits)simde_mm256_cvtps_epi32(x);
}

PK_INLINE pk_octets pk_pack_bytes(const pk_bits *x, bool shifts, pk_shorts offset) {
    simde__m256i low = simde_mm256_packs_epi32((simde__m256i)x[0], (simde__m256i)x[1]);
    simde__m256i high = simde_mm256_packs_epi32((simde__m256i)x[2], (simde__m256i)x[3]);
    simde__m256i bytes = simde_mm256_packus_epi16(
        shifts ? simde_mm256_adds_epi16(low, (simde__m256i)offset) : low,
        shifts ? simde_mm256_adds_epi16(high, (simde__m256i)offset) : high);
    return (pk_octets)pk_permute((pk_vec)bytes, (pk_bits){0, 4, 1, 5, 2, 6, 3, 7});
}

PK_INLINE pk_octets pk_min_bytes(pk_octets a, pk_octets b) {
    return (pk_octets)simde_mm256_min_epu8((simde__m256i)a, (simde__m256i)b);
}

PK_INLINE pk_shorts pk_widen_half(const void *from) {
    return (pk_shorts)simde_mm256_cvtepu8_epi16((simde__m128i)pk_load_quad(from));
}

PK_INLINE pk_words pk_place_bytes(pk_words words, const void *from, int at) {
    simde__m256i bytes = simde_mm256_set1_epi64x((int64_t)pk_read_bytes(from, PK_LANES));
    pk_words order = (pk_words)pk_lane_numbers() << 8 * at | ~(0xFFU << 8 * at);
    return words | (pk_words)simde_mm256_shuffle_epi8(bytes, (simde__m256i)order);
}

#elif PK_REGISTERS == 32
#include <arm_neon.h>

PK_INLINE pk_vec pk_dot_pairs(pk_vec x, pk_vec w, pk_vec sum) {
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)x), vget_low_s16((int16x8_t)w));
    int32x4_t products = vpaddq_s32(low, vmull_high_s16((int16x8_t)x, (int16x8_t)w));
    __asm__("add %0.4s, %0.4s, %1.4s" : "+w"(sum) : "w"(products));
    return sum;
}

PK_INLINE pk_vec pk_dot_quads(pk_vec x, pk_vec w, pk_vec sum) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
    return sum;
}

PK_INLINE pk_bits pk_round(pk_vec x) {
    return (pk_bits)vcvtnq_s32_f32(x);
}

PK_INLINE pk_octets pk_pack_bytes(const pk_bits *x, bool shifts, pk_shorts offset) {
    int16x8_t low = vqmovn_high_s32(vqmovn_s32((int32x4_t)x[0]), (int32x4_t)x[1]);
    int16x8_t high = vqmovn_high_s32(vqmovn_s32((int32x4_t)x[2]), (int32x4_t)x[3]);
    return (pk_octets)vqmovun_high_s16(
        vqmovun_s16(shifts ? vqaddq_s16(low, (int16x8_t)offset) : low),
        shifts ? vqaddq_s16(high, (int16x8_t)offset) : high);
}

PK_INLINE pk_octets pk_min_bytes(pk_octets a, pk_octets b) {
    return (pk_octets)vminq_u8((uint8x16_t)a, (uint8x16_t)b);
}

PK_INLINE pk_shorts pk_widen_half(const void *from) {
    return (pk_shorts)vmovl_u8(vld1_u8(from));
}

#else

PK_INLINE pk_vec pk_dot_pairs(pk_vec x, pk_vec w, pk_vec sum) {
    return (pk_vec)((pk_words)sum +
                    (pk_words)simde_mm_madd_epi16((simde__m128i)x, (simde__m128i)w));
}

PK_INLINE pk_bits pk_round(pk_vec x) {
    return (pk_bits)simde_mm_cvtps_epi32(x);
}

PK_INLINE pk_octets pk_pack_bytes(const pk_bits *x, bool shifts, pk_shorts offset) {
    simde__m128i low = simde_mm_packs_epi32((simde__m128i)x[0], (simde__m128i)x[1]);
    simde__m128i high = simde_mm_packs_epi32((simde__m128i)x[2], (simde__m128i)x[3]);
    return (pk_octets)simde_mm_packus_epi16(
        shifts ? simde_mm_adds_epi16(low, (simde__m128i)offset) : low,
        shifts ? simde_mm_adds_epi16(high, (simde__m128i)offset) : high);
}

PK_INLINE pk_octets pk_min_bytes(pk_octets a, pk_octets b) {
    return (pk_octets)simde_mm_min_epu8((simde__m128i)a, (simde__m128i)b);
}

PK_INLINE pk_shorts pk_widen_half(const void *from) {
    int64_t bytes = 0;
    memcpy(&bytes, from, sizeof bytes);
    return (pk_shorts)simde_mm_unpacklo_epi8(simde_mm_cvtsi64_si128(bytes),
                                             simde_mm_setzero_si128());
}

#endif

#if PK_LANES == 4
PK_INLINE pk_words pk_place_bytes(pk_words words, const void *from, int at) {
    pk_octets bytes = (pk_octets)(pk_words){(uint32_t)pk_read_bytes(from, PK_LANES)};
    pk_shorts halves = (pk_shorts)PK_SHUFFLE(pk_octets, bytes, (pk_octets){0}, 0, 16, 1, 17, 2, 18,
                                             3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return words | (pk_words)PK_SHUFFLE(pk_shorts, halves, (pk_shorts){0}, 0, 8, 1, 9, 2, 10, 3, 11)
                       << 8 * at;
}
#endif

#if PK_LANES < 16
PK_INLINE pk_shorts pk_widen_some(const void *from, int64_t count) {
    typedef uint64_t halves __attribute__((vector_size(16)));
    halves bytes = {pk_read_bytes(from, count < 8 ? count : 8),
                    count > 8 ? pk_read_bytes((const uint8_t *)from + 8, count - 8) : 0};
    return pk_widen_half(&bytes);
}

PK_INLINE void pk_store_some_bytes(char *to, pk_octets x, int first, int lanes, int64_t count) {
    (void)lanes;
    memcpy(to, (const char *)&x + first, (size_t)count);
}
#endif

#endif
