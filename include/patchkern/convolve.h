/* One-shot convolution and correlation of two arrays, as scipy.signal defines them. A NaN or an
 * infinity in either spoils only the outputs whose sums hold it. */
#ifndef PATCHKERN_CONVOLVE_H
#define PATCHKERN_CONVOLVE_H

#include "conv.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pk_convolve_mode {
    PK_MODE_FULL = 0, /* wherever the two overlap */
    PK_MODE_SAME = 1, /* the middle of that, in the input's size */
    PK_MODE_VALID = 2 /* where one lies wholly inside the other */
} pk_convolve_mode;

typedef enum pk_sample_type {
    PK_SAMPLE_FLOAT32 = 0,
    PK_SAMPLE_UINT8 = 1,
    PK_SAMPLE_INT8 = 2,
    PK_SAMPLE_UINT16 = 3,
    PK_SAMPLE_INT16 = 4
} pk_sample_type;

/* A complex sample is two numbers, and counts as one element of the shape. */
typedef struct pk_signal {
    const void *data;
    pk_shape shape; /* of rank 1 to 4, and not empty */
    bool is_complex;
    pk_sample_type type; /* integers stand for their own values */
} pk_signal;

/* Zero gives each field's default. */
typedef struct pk_convolve_desc {
    pk_signal input, taps; /* of the same rank; either may be the larger */
    pk_convolve_mode mode;
    const char *method; /* "auto", "direct" or "fft" */
    const char *isa;    /* see pk_isa_resolve */
    int threads;        /* as in pk_run_options; a single signal of floats takes one */
    /* Bit a is set to convolve along axis a; by default all are. On the others, the two operands
     * have the same size, or one has size 1 and is repeated. */
    unsigned axes;
    pk_border boundary; /* what lies outside the input; other than zeros only for PK_MODE_SAME */
} pk_convolve_desc;

/* The output's shape, which is dense and of float32. It is complex when either operand is. */
PK_API pk_status pk_convolve_shape(const pk_convolve_desc *desc, pk_shape *shape);

/* `output` has that shape, and shares no sample with the operands. */
PK_API pk_status pk_convolve(const pk_convolve_desc *desc, float *output);

/* The same, with the taps reversed and conjugated. */
PK_API pk_status pk_correlate(const pk_convolve_desc *desc, float *output);

#ifdef __cplusplus
}
#endif
#endif
