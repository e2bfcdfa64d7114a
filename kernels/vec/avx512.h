/* AVX-512 F, BW, DQ and VL. SIMDe 0.7 lacks the masked moves, so those are native. */
#include <immintrin.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/storeu.h>

#define PK_LANES 16
#define PK_REGISTERS 32
#define PK_FREE_PARTS 1

typedef simde__m512 pk_vec;
typedef int32_t pk_bits __attribute__((vector_size(64)));
typedef __mmask16 pk_part;

PK_INLINE pk_vec pk_load(const float *from) {
    return simde_mm512_loadu_ps(from);
}

PK_INLINE void pk_store(float *to, pk_vec x) {
    simde_mm512_storeu_ps(to, x);
}

PK_INLINE pk_vec pk_splat(float value) {
    return simde_mm512_set1_ps(value);
}

PK_INLINE pk_part pk_lanes_between(int64_t first, int64_t end) {
    return (pk_part)(((1U << end) - 1) & (~0U << first));
}

PK_INLINE pk_vec pk_load_part(const float *from, pk_part part) {
    return _mm512_maskz_loadu_ps(part, from);
}

PK_INLINE void pk_store_part(float *to, pk_vec x, pk_part part) {
    _mm512_mask_storeu_ps(to, part, x);
}

PK_INLINE pk_vec pk_fma(pk_vec a, pk_vec b, pk_vec c) {
    return simde_mm512_fmadd_ps(a, b, c);
}

PK_INLINE pk_vec pk_at_least(pk_vec x, pk_vec low) {
    return simde_mm512_max_ps(low, x);
}

PK_INLINE pk_vec pk_at_most(pk_vec x, pk_vec high) {
    return simde_mm512_min_ps(high, x);
}

PK_INLINE pk_bits pk_max_bits(pk_bits a, pk_bits b) {
    return (pk_bits)simde_mm512_max_epi32((simde__m512i)a, (simde__m512i)b);
}

PK_INLINE bool pk_any(pk_bits mask) {
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

PK_INLINE uint64_t pk_nonzero_bits(const pk_vec *x) {
    uint64_t bits = 0;
    PK_UNROLL
    for (int i = 0; i < 4; i++)
        bits |= (uint64_t)_mm512_cmp_ps_mask(x[i], pk_splat(0), _CMP_NEQ_UQ) << i * PK_LANES;
    return bits;
}

PK_INLINE pk_vec pk_permute(pk_vec x, pk_bits index) {
    return _mm512_permutexvar_ps((__m512i)index, x);
}
