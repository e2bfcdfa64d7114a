/* Keeps a loud sample's rounding error out of the outputs that do not depend on it, in a block that
 * is filtered through an FFT.
 *
 * A transform spreads the rounding error of its loudest samples over every output. That is harmless
 * for an output whose own window holds a sample within a factor `spread` of them. The other outputs
 * are quiet, and are computed again: either directly, or by another transform with the loud samples
 * set to zero, which is the same sum, since no loud sample lies in a quiet output's window. That
 * repeats until every output has come from a transform that suits it. Each round lowers the level
 * by the spread, so the rounds are bounded. A window of zeros gives exactly zero. */
#ifndef PK_FFT_GUARD_H
#define PK_FFT_GUARD_H

#include "kernels/table.h"
#include "patchkern/window.h"
#include "src/machine/machine.h"

/* Samples below this cannot overflow a transform. */
#define PK_FFT_HUGE 0x1p64F

/* A transform's worst error is 1e-6 of the largest sum that its samples could give. Up to this sum,
 * that error is well under 1/2, so rounding to a whole number removes it. */
#define PK_MOST_ROUNDED_SUM 0x1p18

/* The spread for taps whose largest gain at any frequency is `resonance` times their L2 norm. The
 * resonance counts as 1 where neither the taps nor the samples have both signs. */
float pk_fft_spread(double resonance);

/* Magnitudes up to this are quiet beside a peak. It is below the peak in every rounding mode. */
static inline float pk_fft_quiet_limit(float peak, float spread) {
    return peak / spread < peak ? peak / spread : 0;
}

/* Output i has the window that ends at frame i, and frames outside the samples are zeros. */
typedef struct pk_fft_block {
    const pk_kernels *kernels;
    const pk_machine *machine;
    const float *samples;
    int64_t frames, window;
    int64_t width;    /* the floats in a frame */
    pk_range outputs; /* those to guard */
    float *output;    /* starts at the first of them */
    float spread;

    /* Fills `spare`, laid out as the output is, from `quiet`, laid out as the samples are. */
    void (*filter)(const struct pk_fft_block *block);
    /* Computes some of the outputs directly. */
    void (*sum)(const struct pk_fft_block *block, pk_range outputs);
    void *context;
    double filter_cycles, product_cycles; /* the costs of `filter` and of one product in `sum` */

    float *quiet, *spare; /* scratch; the two may be one buffer */
} pk_fft_block;

/* Recomputes the outputs whose windows hold no magnitude above `limit`. After a transform of the
 * whole block, pass the pk_fft_quiet_limit of its largest magnitude. If that transform was skipped
 * because it could overflow, pass FLT_MAX, which computes every output whose window is finite. */
void pk_fft_give_quiet_outputs(const pk_fft_block *block, float limit);

#endif
