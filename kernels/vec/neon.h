/* AArch64 NEON. */
#include <simde/arm/neon/addv.h>
#include <simde/arm/neon/dup_n.h>
#include <simde/arm/neon/fma.h>
#include <simde/arm/neon/ld1.h>
#include <simde/arm/neon/max.h>
#include <simde/arm/neon/maxv.h>
#include <simde/arm/neon/min.h>
#include <simde/arm/neon/qtbl.h>
#include <simde/arm/neon/st1.h>

#define PK_REGISTERS 32

typedef simde_float32x4_t pk_vec;

#include "four_lanes.h"

PK_INLINE pk_vec pk_load(const float *from) {
    return simde_vld1q_f32(from);
}

PK_INLINE void pk_store(float *to, pk_vec x) {
    simde_vst1q_f32(to, x);
}

PK_INLINE pk_vec pk_splat(float value) {
    return simde_vdupq_n_f32(value);
}

PK_INLINE pk_vec pk_fma(pk_vec a, pk_vec b, pk_vec c) {
    return simde_vfmaq_f32(c, a, b);
}

PK_INLINE pk_vec pk_at_least(pk_vec x, pk_vec low) {
    return simde_vmaxq_f32(x, low);
}

PK_INLINE pk_vec pk_at_most(pk_vec x, pk_vec high) {
    return simde_vminq_f32(x, high);
}

PK_INLINE pk_bits pk_max_bits(pk_bits a, pk_bits b) {
    return (pk_bits)simde_vmaxq_s32((simde_int32x4_t)a, (simde_int32x4_t)b);
}

PK_INLINE bool pk_any(pk_bits mask) {
    return simde_vmaxvq_u32((simde_uint32x4_t)mask) != 0;
}

PK_INLINE uint64_t pk_nonzero_bits(const pk_vec *x) {
    pk_bits bits = {0};
    PK_UNROLL
    for (int i = 0; i < 4; i++)
        bits |= (x[i] != 0) & (pk_bits){1, 2, 4, 8} << i * PK_LANES;
    return simde_vaddvq_u32((simde_uint32x4_t)bits);
}

PK_INLINE pk_vec pk_permute(pk_vec x, pk_bits index) {
    pk_bits bytes = (index & 3) * 0x04040404 + 0x03020100;
    return (pk_vec)simde_vqtbl1q_u8((simde_uint8x16_t)x, (simde_uint8x16_t)bytes);
}
