/* A multiply-add that is fused on every ISA, for results that must not depend on the CPU. */
#ifndef PK_VEC_FUSED_H
#define PK_VEC_FUSED_H

#include <math.h>

#include "kernels/vec/vec.h"

PK_INLINE pk_vec pk_always_fma(pk_vec a, pk_vec b, pk_vec c) {
#ifdef __FMA__
    return pk_fma(a, b, c);
#else
    for (int lane = 0; lane < PK_LANES; lane++)
        c[lane] = fmaf(a[lane], b[lane], c[lane]);
    return c;
#endif
}

#endif
