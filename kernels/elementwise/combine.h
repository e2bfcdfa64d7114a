/* Element-wise arithmetic, with a clamp in the same pass. */
#ifndef PK_KERNELS_ELEMENTWISE_COMBINE_H
#define PK_KERNELS_ELEMENTWISE_COMBINE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum pk_combine_op {
    PK_COMBINE_FIRST, /* a */
    PK_COMBINE_SINE,  /* sin a */
    PK_COMBINE_ADD,
    PK_COMBINE_SUBTRACT,
    PK_COMBINE_MULTIPLY,
    PK_COMBINE_DIVIDE,
    PK_COMBINE_POWER
} pk_combine_op;

static inline bool pk_is_unary(pk_combine_op op) {
    return op < PK_COMBINE_ADD;
}

/* Rows of dense floats, `step` floats apart. */
typedef struct pk_combine_operand {
    const float *data;
    int64_t step;
    bool is_scalar; /* each row has one value, for its whole width */
} pk_combine_operand;

/* to = clamp(a op b). `to` may be the memory of an operand that has the same step. */
typedef struct pk_combine_job {
    pk_combine_op op;
    float min, max;
    float *to;
    int64_t to_step;
    pk_combine_operand a, b;
    int64_t rows, width;
} pk_combine_job;

typedef struct pk_combine_kernels {
    void (*run)(const pk_combine_job *job);
} pk_combine_kernels;

#endif
