/* All that follows from a resampler's descriptor.
 *
 * FIR filters bring the signal to a middle rate, which is the input's times a power of two, and 2
 * to 4 times the lower of the two rates. Where the rate falls by 4 or more, the first are short
 * decimators. The last is the sharp one, which sets the pass band and the stop band. It leaves half
 * of the spectrum empty, so a short interpolator can then read the signal at any position. */
#ifndef PK_RESAMPLE_DESIGN_H
#define PK_RESAMPLE_DESIGN_H

#include "kernels/table.h"
#include "patchkern/resampler.h"
#include "src/resample/lowpass.h"

enum { PK_MAX_STAGES = 5 };

typedef struct pk_stage_design {
    pk_kaiser filter;
    int64_t up, down;
} pk_stage_design;

typedef struct pk_resampler_design {
    const pk_kernels *kernels;
    pk_resampler_info info; /* at the first ratio */
    int64_t channels;
    int parts; /* 1 for real samples, 2 for complex ones */
    bool interleaved, keep_denormals;
    int64_t outputs, inputs; /* the first ratio, in lowest terms */
    int64_t up, down;        /* from the input's rate to the middle one; one of them is 1 */
    int stage_count;
    pk_stage_design stages[PK_MAX_STAGES];
} pk_resampler_design;

/* Checks the descriptor, and allocates nothing. */
pk_status pk_resampler_design_init(pk_resampler_design *design, const pk_resampler_desc *desc);

#endif
