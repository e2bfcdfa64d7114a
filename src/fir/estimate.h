/* What a filter would cost, for callers that have other ways to do the same job. */
#ifndef PK_FIR_ESTIMATE_H
#define PK_FIR_ESTIMATE_H

#include "patchkern/fir.h"

/* The machine model's cycles for one call of desc->block frames, under the plan that pk_fir_create
 * would make. It reads no taps, which may be NULL, and allocates nothing. */
pk_status pk_fir_estimate(const pk_fir_desc *desc, double *cycles);

#endif
