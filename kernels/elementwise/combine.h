/* Element-wise sums, products and quotients, with a clamp in the same pass. */
#ifndef PK_KERNELS_ELEMENTWISE_COMBINE_H
#define PK_KERNELS_ELEMENTWISE_COMBINE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum pk_combine_op {
    PK_COMBINE_FIRST,
    PK_COMBINE_ADD,
    PK_COMBINE_MULTIPLY,
    PK_COMBINE_DIVIDE
} pk_combine_op;

/* to = clamp(a op b), on rows of dense floats. Steps are floats from row to row. */
typedef struct pk_combine_job {
    pk_combine_op op;
    float min, max;
    float *to;
    const float *a, *b;
    int64_t to_step, a_step, b_step;
    bool b_is_scalar; /* `b` has one value for each row. */
    int64_t rows, width;
} pk_combine_job;

typedef struct pk_combine_kernels {
    void (*run)(const pk_combine_job *job);
} pk_combine_kernels;

#endif
