/* What the sources of the FIR kernels share. */
#ifndef PK_KERNELS_SIGNAL_FIR_INLINE_H
#define PK_KERNELS_SIGNAL_FIR_INLINE_H

#include "kernels/signal/fir.h"
#include "kernels/vec/shuffle.h"

#define PK_OTHER_PART(i, unused) ((i) ^ 1)

/* These take a vector as complex numbers, each with its real part first. */
PK_INLINE pk_vec pk_swap_parts(pk_vec x) {
    return PK_SHUFFLE(pk_bits, x, x, PK_LIST_LANES(PK_OTHER_PART, 0, 0));
}

PK_INLINE pk_vec pk_times_i(pk_vec x) {
    return (pk_vec)((pk_bits)pk_swap_parts(x) ^ (((pk_lane_numbers() & 1) == 0) & INT32_MIN));
}

void PK_NAME(pk_fir_run_dots)(const pk_fir_dots *job);
void PK_NAME(pk_fir_run_slide)(const pk_fir_dots *job, int64_t spacing);
void PK_NAME(pk_fir_run_tune)(const pk_fir_tune *job);

#endif
