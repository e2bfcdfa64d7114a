/* What every kernel does to a finished sum: add the bias and the residual, then activate. */
#ifndef PK_KERNELS_SHARED_EPILOGUE_H
#define PK_KERNELS_SHARED_EPILOGUE_H

#include "patchkern/activation.h"

/* Each may be NULL. With integer sums, the bias is int32. */
typedef struct pk_epilogue {
    const float *bias; /* read in whole vectors, where it runs along the lanes */
    const float *residual;
    const pk_activation *activation; /* resolved, and not PK_ACT_NONE */
    const float *scales;             /* that turn integer sums into floats; read as the bias is */
    const struct pk_narrowing *narrowing; /* that makes bytes of those; output offsets count them */
} pk_epilogue;

#ifdef PK_VEC_H
#include "kernels/elementwise/activate.h"

extern const pk_activate_kernels PK_NAME(pk_activate);

/* A clamp is applied in registers; other activations are a pass over what was just stored. */
PK_INLINE bool pk_clamps(const pk_epilogue *epilogue) {
    return epilogue->activation && epilogue->activation->kind == PK_ACT_CLAMP;
}

PK_INLINE bool pk_activates_stored(const pk_epilogue *epilogue) {
    return epilogue->activation && !pk_clamps(epilogue);
}

PK_INLINE void pk_clamp_all(const pk_epilogue *epilogue, int count, pk_vec *sums) {
    if (!pk_clamps(epilogue))
        return;
    pk_vec low = pk_splat(epilogue->activation->min);
    pk_vec high = pk_splat(epilogue->activation->max);
    PK_UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = pk_at_most(pk_at_least(sums[i], low), high);
}

PK_INLINE void pk_activate_stored(const pk_epilogue *epilogue, float *x, const int64_t *row_at,
                                  int64_t step, int64_t rows, int64_t width) {
    if (pk_activates_stored(epilogue))
        PK_NAME(pk_activate).run(epilogue->activation, x, row_at, step, rows, width);
}
#endif

#endif
