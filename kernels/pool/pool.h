/* Pooling of a block of outputs that share a list of live taps. */
#ifndef PK_KERNELS_POOL_POOL_H
#define PK_KERNELS_POOL_POOL_H

#include "patchkern/base.h"

/* A sum of this many bytes fits 16 bits, and one of this many floats is accurate. */
#define PK_POOL_MAX_TAPS 256

typedef enum pk_pool_op {
    PK_REDUCE_MAX,
    PK_REDUCE_SUM,
    PK_REDUCE_POWERS, /* the sum of |x|^power */
    PK_REDUCE_ARGMAX
} pk_pool_op;

typedef enum pk_pool_method {
    PK_POOL_TAPS,    /* each output from its own taps */
    PK_POOL_SQUARES, /* the same for max and sum of adjacent floats, where 9 taps are always 3x3 */
                     /* These take a pk_pool_row. */
    PK_POOL_COLUMNS, /* max and sum of adjacent floats: totals of columns, then of those */
    PK_POOL_SHUFFLE  /* the same with lanes along the row: any type, no indices, lanes.count of 1 */
} pk_pool_method;

/* The most taps on a pk_pool_row. */
#define PK_POOL_WIDEST_ROW 32

/* Narrower vectors hold too few columns, and have no shuffling kernel. */
#define PK_POOL_SHUFFLE_LANES 8

/* The last spatial axis, where the kernel takes care of it, borders included. It has no dilation
 * and no empty window. The job's `in` is then at column 0, and its taps are those of one column. */
typedef struct pk_pool_row {
    int64_t outputs, kernel, stride;
    int64_t start, end; /* the first output's first column, and the end of the columns to read */
    int64_t in, out;    /* steps between columns, and between outputs; 1 when shuffling */
    bool counts;        /* the divisor is multiplied by a window's live columns */
    int vectors, lanes; /* a shuffle makes `lanes` outputs from 1 or 2 vectors of live columns */
} pk_pool_row;

/* A loop over outputs, with the step that it takes in each operand, in elements. */
typedef struct pk_pool_loop {
    int64_t count;
    int64_t in, out, index, divisor;
} pk_pool_loop;

/* What becomes of a window's total: it is scaled, divided, raised to `root`, and for an 8-bit
 * output rounded, moved by the zero point and saturated. */
typedef struct pk_pool_finish {
    float scale, divisor, root;
    const float *divisors; /* if given, a further divisor per output, then a vector of slack */
    int32_t zero_point;
} pk_pool_finish;

typedef struct pk_pool_job {
    pk_pool_op op;
    pk_pool_method method;
    float power;
    pk_type in_type, out_type; /* float32, int8 or uint8 */
    int32_t in_zero_point;
    bool has_slack; /* floats between the taps, and a vector past the last, may be read */
    const char *in;
    char *out;
    pk_pool_loop planes, lines, lanes; /* outermost first; lanes.out is 1 */

    /* An output's taps are runs of `run` elements at these offsets, from 0. There may be none. */
    int64_t taps, run;
    const int64_t *tap_at;
    bool has_even_taps; /* they lie at one step */

    /* For PK_REDUCE_ARGMAX, where `run` is 1. Tap t of the first output is numbered
     * first_index + index_at[t]. */
    int64_t *indices; /* laid out as `out` */
    int64_t first_index;
    const int64_t *index_at;

    const pk_pool_row *row;
    pk_pool_finish finish;
} pk_pool_job;

static inline bool pk_pool_requantizes(const pk_pool_job *job) {
    return job->finish.scale != 1 || job->finish.zero_point != job->in_zero_point;
}

typedef struct pk_pool_kernels {
    /* An output's bits depend on its own taps, and not on the loops. */
    void (*run)(const pk_pool_job *job);
} pk_pool_kernels;

#endif
