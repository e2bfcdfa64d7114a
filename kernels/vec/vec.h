/* The vector layer. CMake compiles each kernel source once per ISA, with PK_ISA set to its name
 * and PK_VEC_HEADER to its header here. Only this folder names intrinsics.
 *
 * Each ISA's header gives:
 *   pk_vec, PK_LANES, PK_REGISTERS   floats; the operators + - * / work on them
 *   pk_load, pk_store, pk_splat      at any alignment
 *   pk_part, pk_lanes_between(a, b)  lanes a..b, with 0 <= a, b <= PK_LANES; a is 0 for a store
 *   pk_load_part, pk_store_part      which touch no other byte; other lanes load as 0
 *   PK_FREE_PARTS                    1 where these cost no more than whole loads and stores
 *   pk_fma(a, b, c)                  a * b + c, fused where the ISA can
 *   pk_at_least(x, low), pk_at_most(x, high)     NaN in x stays
 *   pk_max_bits(a, b)                on pk_bits below 2^31
 *   pk_any(mask)                     whether a comparison held in some lane
 *   pk_nonzero_bits(x)               a bit for each lane of x[0] to x[3] that is nonzero or NaN
 *   pk_permute(x, index)             lane i is x[index[i]] */
#ifndef PK_VEC_H
#define PK_VEC_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/fused.h"

/* PK_INLINE is for functions whose constant arguments select a loop's shape. PK_UNROLL goes before
 * a loop over registers, whose count is a constant after inlining. Sanitized builds do without
 * both, since instrumenting every copy takes the compiler many minutes. Clang keeps the registers
 * in memory if such a loop has a break, one turn, or bounds that follow an outer one. */
#ifdef PK_COMPACT_KERNELS
#define PK_INLINE static inline
#define PK_UNROLL
#elif defined(__clang__)
#define PK_INLINE static inline __attribute__((always_inline))
#define PK_UNROLL _Pragma("clang loop unroll(full)")
#else
#define PK_INLINE static inline __attribute__((always_inline))
#define PK_UNROLL _Pragma("GCC unroll 32")
#endif

#define PK_JOIN_(a, b) a##_##b
#define PK_JOIN(a, b) PK_JOIN_(a, b)
/* An external name, made unique to the ISA. */
#define PK_NAME(name) PK_JOIN(name, PK_ISA)

#include PK_VEC_HEADER

typedef uint32_t pk_words __attribute__((vector_size(sizeof(pk_vec))));

PK_INLINE pk_part pk_first_lanes(int64_t count) {
    return pk_lanes_between(0, count);
}

PK_INLINE pk_vec pk_zero(void) {
    return pk_splat(0.0F);
}

/* Four bytes of any type, at any address. */
PK_INLINE pk_vec pk_splat_word(const void *from) {
    float word = 0;
    memcpy(&word, from, sizeof word);
    return pk_splat(word);
}

PK_INLINE pk_bits pk_splat_bits(int32_t value) {
    return (pk_bits){0} + value;
}

/* |x| as integers, which order as the floats do, with NaN above infinity. */
PK_INLINE pk_bits pk_magnitude(pk_vec x) {
    return (pk_bits)x & INT32_MAX;
}

/* A sum of floats or, by a constant, of int32 values that wrap. */
PK_INLINE pk_vec pk_add_as(bool integers, pk_vec a, pk_vec b) {
    if (integers)
        return (pk_vec)((pk_words)a + (pk_words)b);
    return a + b;
}

/* A multiply-add that is fused on every ISA, for results that must not depend on the CPU. */
PK_INLINE pk_vec pk_always_fma(pk_vec a, pk_vec b, pk_vec c) {
#ifdef __FMA__
    return pk_fma(a, b, c);
#else
    for (int lane = 0; lane < PK_LANES; lane++)
        c[lane] = pk_fused(a[lane], b[lane], c[lane]);
    return c;
#endif
}

/* Clamps x, and keeps NaN. */
PK_INLINE pk_vec pk_between_bounds(pk_vec x, float low, float high) {
    return pk_at_most(pk_at_least(x, pk_splat(low)), pk_splat(high));
}

/* `mask` is the result of a comparison. */
PK_INLINE pk_vec pk_select(pk_bits mask, pk_vec yes, pk_vec no) {
    return (pk_vec)((mask & (pk_bits)yes) | (~mask & (pk_bits)no));
}

/* A whole or a partial access, chosen by a constant. */
PK_INLINE pk_vec pk_load_if(bool partial, const float *from, pk_part part) {
    return partial ? pk_load_part(from, part) : pk_load(from);
}

PK_INLINE void pk_store_if(bool partial, float *to, pk_vec x, pk_part part) {
    if (partial)
        pk_store_part(to, x, part);
    else
        pk_store(to, x);
}

#endif
