/* Winograd's transform of the weights along one axis, for layers that store no transformed copy. */
#ifndef PK_KERNELS_WINOGRAD_WEIGHTS_H
#define PK_KERNELS_WINOGRAD_WEIGHTS_H

#include "kernels/winograd/transforms.h"

enum { PK_MOST_MIXED_TAPS = 9 };

/* Row p of `to` is the sum over t of matrix[p][t] times row t of `from`. Rows are dense, their
 * steps count floats, and their width is a multiple of the vector's size. */
typedef struct pk_mix_job {
    const float (*matrix)[PK_MAX_POINTS];
    int points, taps;
    const float *from;
    float *to;
    int64_t from_step, to_step, width;
} pk_mix_job;

typedef struct pk_weights_kernels {
    void (*mix)(const pk_mix_job *job);
} pk_weights_kernels;

#endif
