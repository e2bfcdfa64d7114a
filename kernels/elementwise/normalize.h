/* Softmax and standardization of lines of floats, and the moments of columns. */
#ifndef PK_KERNELS_ELEMENTWISE_NORMALIZE_H
#define PK_KERNELS_ELEMENTWISE_NORMALIZE_H

#include <stdbool.h>
#include <stdint.h>

/* Either each line is dense and the lines are a step apart, or the lines lie side by side and a
 * line's elements are a step apart. `to` may be `from`, with the same step. */
typedef struct pk_lines_job {
    bool is_softmax; /* or else (x - mean) / sqrt(variance + epsilon) */
    float epsilon;
    bool are_dense;
    int64_t lines, length;
    float *to;
    const float *from;
    int64_t to_step, from_step;
} pk_lines_job;

/* The float32 sums stay accurate for this many rows. */
enum { PK_MOMENT_ROWS = 256 };

/* For each of `width` dense columns, this gives a pivot near its mean, and the sums of the
 * elements' distances from that and of their squares. */
typedef struct pk_moments_job {
    const float *from;
    int64_t step, rows, width;      /* there are 1 to PK_MOMENT_ROWS rows */
    float *pivots, *sums, *squares; /* each has room for whole vectors */
} pk_moments_job;

typedef struct pk_normalize_kernels {
    void (*lines)(const pk_lines_job *job);
    void (*moments)(const pk_moments_job *job);
} pk_normalize_kernels;

#endif
