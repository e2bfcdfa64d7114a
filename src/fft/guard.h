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

/* The spread for taps whose largest gain at any frequency is `resonance` times their L2 norm. The
 * resonance counts as 1 where neither the taps nor the samples have both signs. */
float pk_fft_spread(double resonance);

/* Magnitudes up to this are quiet beside a peak. It is below the peak in every rounding mode. */
static inline float pk_fft_quiet_limit(float peak, float spread) {
    return peak / spread < peak ? peak / spread : 0;
}

/* Frames of `width` floats, in rows that are `pitch` floats apart. */
typedef struct pk_fft_rows {
    float *data;
    int64_t pitch, width;
} pk_fft_rows;

/* For one column of outputs, the latest consecutive rows of samples that were quiet. */
typedef struct pk_quiet_rows {
    int64_t first, end;
} pk_quiet_rows;

/* Output (r, c) has the window that ends at sample (r, c), and samples outside `dims` are zeros. A
 * signal is one row. */
typedef struct pk_fft_block {
    const pk_kernels *kernels;
    const pk_machine *machine;
    pk_fft_rows samples; /* only read; any floats between the rows are zeros */
    int64_t dims[2], window[2];
    pk_range box[2];    /* the outputs to guard */
    pk_fft_rows output; /* starts at the box's corner */
    float spread;

    /* Fills `spare`, laid out as the output is, from `quiet`, laid out as the samples are. */
    pk_status (*filter)(const struct pk_fft_block *block);
    /* Computes some of the output directly. */
    void (*sum)(const struct pk_fft_block *block, int64_t row, pk_range columns);
    void *context;
    double filter_cycles, product_cycles; /* the costs of `filter` and of one product in `sum` */

    float *quiet, *spare;   /* scratch; the two may be one buffer */
    pk_quiet_rows *columns; /* scratch for each column of the box; NULL for a signal */
} pk_fft_block;

/* Whether some output's window holds no magnitude above `limit`. It needs no `quiet` or `spare`. */
bool pk_fft_has_quiet_outputs(const pk_fft_block *block, float limit);

/* Recomputes those outputs. After a transform of the whole block, pass the pk_fft_quiet_limit of
 * its largest magnitude. If that transform was skipped because it could overflow, pass FLT_MAX,
 * which computes every output whose window is finite. It fails only if `filter` does. */
pk_status pk_fft_give_quiet_outputs(const pk_fft_block *block, float limit);

#endif
