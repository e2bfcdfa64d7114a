/* Shuffles of two vectors, and access by quads: the 16-byte pieces of a vector, inside which every
 * ISA shuffles cheaply. */
#ifndef PK_VEC_SHUFFLE_H
#define PK_VEC_SHUFFLE_H

#include "kernels/vec/hold.h"

enum { PK_QUAD_BYTES = 16, PK_QUADS = PK_LANES / 4, PK_VEC_BYTES = PK_LANES * 4 };

typedef float pk_quad __attribute__((vector_size(PK_QUAD_BYTES)));
typedef uint8_t pk_octets __attribute__((vector_size(PK_VEC_BYTES)));

/* What a shuffle moves, and how far. */
typedef enum pk_weave {
    PK_WEAVE_FLOATS,
    PK_WEAVE_QUADS,
    PK_WEAVE_FLOATS_IN_QUADS,
    PK_WEAVE_BYTES_IN_QUADS
} pk_weave;

/* Picks elements of a and b by constant indices. Before GCC 12 these must form a vector, of the
 * integer type `indices`. */
#if __has_builtin(__builtin_shufflevector)
#define PK_SHUFFLE(indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define PK_FIRST_QUAD(x) __builtin_shufflevector(x, x, 0, 1, 2, 3)
#else
#define PK_SHUFFLE(indices, a, b, ...) __builtin_shuffle(a, b, (indices){__VA_ARGS__})
#define PK_FIRST_QUAD(x) pk_load_quad((const char *)&(x))
#endif

/* The indices must be constants, so macros list f(0, ...), f(1, ...) and so on. */
#define PK_LIST_4(f, i, ...)                                                                       \
    f((i), __VA_ARGS__), f((i) + 1, __VA_ARGS__), f((i) + 2, __VA_ARGS__), f((i) + 3, __VA_ARGS__)
#define PK_LIST_8(f, i, ...) PK_LIST_4(f, i, __VA_ARGS__), PK_LIST_4(f, (i) + 4, __VA_ARGS__)
#define PK_LIST_16(f, i, ...) PK_LIST_8(f, i, __VA_ARGS__), PK_LIST_8(f, (i) + 8, __VA_ARGS__)
#define PK_LIST_32(f, i, ...) PK_LIST_16(f, i, __VA_ARGS__), PK_LIST_16(f, (i) + 16, __VA_ARGS__)
#define PK_LIST_64(f, i, ...) PK_LIST_32(f, i, __VA_ARGS__), PK_LIST_32(f, (i) + 32, __VA_ARGS__)
#define PK_LIST_LANES PK_JOIN(PK_LIST, PK_LANES)
#if PK_LANES == 16
#define PK_LIST_BYTES PK_LIST_64
#elif PK_LANES == 8
#define PK_LIST_BYTES PK_LIST_32
#else
#define PK_LIST_BYTES PK_LIST_16
#endif

/* The source of element i of `all`, when groups of n are shuffled apart from one another. */
#define PK_ZIP_AT(i, all, n, half)                                                                 \
    ((i) / (n) * (n) + ((half) * (n) + (i) % (n)) / 2 + ((half) * (n) + (i) % (n)) % 2 * (all))
#define PK_UNZIP_AT(i, all, n, half)                                                               \
    ((i) / (n) * (n) + (2 * (i) + (half)) % (n) + (2 * ((i) % (n)) + (half)) / (n) * (all))
#define PK_QUAD_AT(i, at, half) (at((i) / 4, PK_QUADS, PK_QUADS, half) * 4 + (i) % 4)

#define PK_WEAVE(weave, a, b, at, half)                                                            \
    ((weave) == PK_WEAVE_FLOATS                                                                    \
         ? (pk_vec)PK_SHUFFLE(pk_bits, a, b, PK_LIST_LANES(at, 0, PK_LANES, PK_LANES, half))       \
     : (weave) == PK_WEAVE_QUADS                                                                   \
         ? (pk_vec)PK_SHUFFLE(pk_bits, a, b, PK_LIST_LANES(PK_QUAD_AT, 0, at, half))               \
     : (weave) == PK_WEAVE_FLOATS_IN_QUADS                                                         \
         ? (pk_vec)PK_SHUFFLE(pk_bits, a, b, PK_LIST_LANES(at, 0, PK_LANES, 4, half))              \
         : (pk_vec)PK_SHUFFLE(pk_octets, (pk_octets)(a), (pk_octets)(b),                           \
                              PK_LIST_BYTES(at, 0, PK_VEC_BYTES, 16, half)))

/* a0 b0 a1 b1 ..., in two halves. */
PK_INLINE void pk_zip(pk_weave weave, pk_vec a, pk_vec b, pk_vec *low, pk_vec *high) {
    *low = PK_WEAVE(weave, a, b, PK_ZIP_AT, 0);
    *high = PK_WEAVE(weave, a, b, PK_ZIP_AT, 1);
}

/* Two floats, repeated. */
PK_INLINE pk_vec pk_splat_pair(const float *from) {
    typedef int64_t pairs __attribute__((vector_size(PK_VEC_BYTES)));
    int64_t pair = 0;
    memcpy(&pair, from, sizeof pair);
    return (pk_vec)((pairs){0} + pair);
}

/* The inverse of pk_zip. */
PK_INLINE void pk_unzip(pk_weave weave, pk_vec low, pk_vec high, pk_vec *even, pk_vec *odd) {
    *even = PK_WEAVE(weave, low, high, PK_UNZIP_AT, 0);
    *odd = PK_WEAVE(weave, low, high, PK_UNZIP_AT, 1);
}

/* The even lanes of the two vectors joined. */
PK_INLINE pk_vec pk_even_lanes(pk_vec low, pk_vec high) {
    return PK_WEAVE(PK_WEAVE_FLOATS, low, high, PK_UNZIP_AT, 0);
}

#if PK_LANES == 16 /* GCC would use a general permutation, which overwrites a source */
#define PK_SHIFT(low, high, by) ((pk_vec)_mm512_alignr_epi32((__m512i)(high), (__m512i)(low), by))
#else
#define PK_SHIFT_AT(i, by) ((i) + (by) % (PK_LANES + 1))
#define PK_SHIFT(low, high, by) PK_SHUFFLE(pk_bits, low, high, PK_LIST_LANES(PK_SHIFT_AT, 0, by))
#endif

/* The lanes of `low` from lane `by` on, and then the first of `high`. `by` is 1, 2, 3, 4, 6 or
 * PK_LANES - 1. */
PK_INLINE pk_vec pk_shift_lanes(pk_vec low, pk_vec high, int by) {
    return by == 1   ? PK_SHIFT(low, high, 1)
           : by == 2 ? PK_SHIFT(low, high, 2)
           : by == 3 ? PK_SHIFT(low, high, 3)
           : by == 4 ? PK_SHIFT(low, high, 4)
           : by == 6 ? PK_SHIFT(low, high, 6)
                     : PK_SHIFT(low, high, PK_LANES - 1);
}

#define PK_LANE_AT(i, unused) (i)

PK_INLINE pk_bits pk_lane_numbers(void) {
    return (pk_bits){PK_LIST_LANES(PK_LANE_AT, 0, 0)};
}

PK_INLINE pk_vec pk_load_bytes(const char *from) {
    pk_vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

PK_INLINE void pk_store_bytes(char *to, pk_vec x) {
    memcpy(to, &x, sizeof x);
}

PK_INLINE pk_quad pk_load_quad(const char *from) {
    pk_quad x;
    memcpy(&x, from, sizeof x);
    return x;
}

PK_INLINE void pk_store_quad(char *to, pk_quad x) {
    memcpy(to, &x, sizeof x);
}

/* Quad q comes from `from + q * step`. */
PK_INLINE pk_vec pk_load_quads(const char *from, int64_t step) {
#if PK_LANES == 16
    pk_vec x = _mm512_castps128_ps512(pk_load_quad(from));
    x = _mm512_mask_broadcast_f32x4(x, 0x00F0, pk_load_quad(from + step));
    x = _mm512_mask_broadcast_f32x4(x, 0x0F00, pk_load_quad(from + 2 * step));
    return _mm512_mask_broadcast_f32x4(x, 0xF000, pk_load_quad(from + 3 * step));
#elif PK_LANES == 8
    return simde_mm256_insertf128_ps(simde_mm256_castps128_ps256(pk_load_quad(from)),
                                     pk_load_quad(from + step), 1);
#else
    (void)step;
    return pk_load_bytes(from);
#endif
}

/* Quad q goes to `to + q * step`. */
PK_INLINE void pk_store_quads(char *to, int64_t step, pk_vec x) {
    (void)step;
    pk_store_quad(to, PK_FIRST_QUAD(x));
#if PK_LANES == 16
    pk_store_quad(to + step, _mm512_extractf32x4_ps(x, 1));
    pk_store_quad(to + 2 * step, _mm512_extractf32x4_ps(x, 2));
    pk_store_quad(to + 3 * step, _mm512_extractf32x4_ps(x, 3));
#elif PK_LANES == 8
    pk_store_quad(to + step, simde_mm256_extractf128_ps(x, 1));
#endif
}

#endif
