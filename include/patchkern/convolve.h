/* One-shot convolution and correlation of two signals or two images, as scipy.signal defines them.
 * A NaN or an infinity in either spoils only the outputs whose sums hold it. */
#ifndef PATCHKERN_CONVOLVE_H
#define PATCHKERN_CONVOLVE_H

#include "shape.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pk_convolve_mode {
    PK_MODE_FULL = 0, /* wherever the two overlap */
    PK_MODE_SAME = 1, /* the middle of that, in the input's size */
    PK_MODE_VALID = 2 /* where one lies wholly inside the other */
} pk_convolve_mode;

/* Float32 samples. A complex one is two floats, and counts as one element of the shape. */
typedef struct pk_signal {
    const float *data;
    pk_shape shape; /* of rank 1 or 2, and not empty */
    bool is_complex;
} pk_signal;

/* Zero gives each field's default. */
typedef struct pk_convolve_desc {
    pk_signal input, taps; /* of the same rank; either may be the larger */
    pk_convolve_mode mode;
    const char *method; /* "auto", "direct" or "fft" */
    const char *isa;    /* see pk_isa_resolve */
    int threads;        /* for images filtered directly; as in pk_run_options */
} pk_convolve_desc;

/* The output's shape, which is dense. It is complex when either operand is. */
PK_API pk_status pk_convolve_shape(const pk_convolve_desc *desc, pk_shape *shape);

/* `output` has that shape, and shares no sample with the operands. */
PK_API pk_status pk_convolve(const pk_convolve_desc *desc, float *output);

/* The same, with the taps reversed and conjugated. */
PK_API pk_status pk_correlate(const pk_convolve_desc *desc, float *output);

#ifdef __cplusplus
}
#endif
#endif
