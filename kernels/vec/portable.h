/* The baseline: SSE2's operations, which SIMDe gives on any CPU. */
#include <simde/x86/sse2.h>

#define PK_REGISTERS 16

typedef simde__m128 pk_vec;

#include "four_lanes.h"

PK_INLINE pk_vec pk_load(const float *from) {
    return simde_mm_loadu_ps(from);
}

PK_INLINE void pk_store(float *to, pk_vec x) {
    simde_mm_storeu_ps(to, x);
}

PK_INLINE pk_vec pk_splat(float value) {
    return simde_mm_set1_ps(value);
}

PK_INLINE pk_vec pk_fma(pk_vec a, pk_vec b, pk_vec c) {
    return a * b + c;
}

PK_INLINE pk_vec pk_at_least(pk_vec x, pk_vec low) {
    return simde_mm_max_ps(low, x);
}

PK_INLINE pk_vec pk_at_most(pk_vec x, pk_vec high) {
    return simde_mm_min_ps(high, x);
}

PK_INLINE pk_bits pk_max_bits(pk_bits a, pk_bits b) {
    pk_bits greater = a > b;
    return (greater & a) | (~greater & b);
}

PK_INLINE bool pk_any(pk_bits mask) {
    return simde_mm_movemask_ps((pk_vec)mask) != 0;
}

PK_INLINE uint64_t pk_nonzero_bits(const pk_vec *x) {
    uint64_t bits = 0;
    PK_UNROLL
    for (int i = 0; i < 4; i++)
        bits |= (uint64_t)simde_mm_movemask_ps((pk_vec)(x[i] != 0)) << i * PK_LANES;
    return bits;
}

/* Not forced inline: it is long, and unrolled loops would hold hundreds of copies. */
__attribute__((noinline, unused)) static pk_vec pk_permute(pk_vec x, pk_bits index) {
    index &= 3;
    return (pk_vec){x[index[0]], x[index[1]], x[index[2]], x[index[3]]};
}
