/* The pooling kernels. A job is a box of outputs that all have the same live taps, of which
 * there is at least one. */
#ifndef PK_KERNELS_POOL_POOL_H
#define PK_KERNELS_POOL_POOL_H

#include "patchkern/patch.h"

enum {
    PK_POOL_MAX_TAPS = 256,   /* a sum of this many bytes fits 16 bits, and of floats is accurate */
    PK_POOL_TILE = 4,         /* the vectors of outputs that are held in registers */
    PK_POOL_STREAMS = 8,      /* the taps that PK_POOL_STREAMED reads in one pass */
    PK_POOL_WIDEST_ROW = 32,  /* the largest kernel and stride of a pk_pool_row */
    PK_POOL_SHUFFLE_LANES = 8 /* an ISA with narrower vectors has no PK_POOL_SHUFFLE */
};

typedef enum pk_pool_op {
    PK_REDUCE_MAX,
    PK_REDUCE_SUM,
    PK_REDUCE_POWERS, /* the sum of |x|^power, of floats only */
    PK_REDUCE_ARGMAX
} pk_pool_op;

/* The kernels, and what each needs of a job. Only PK_POOL_RUNS takes a run other than 1. */
typedef enum pk_pool_kernel {
    /* These keep a tile of totals in registers while they walk the taps. */
    PK_POOL_ADJACENT, /* floats, with lanes.in of 1 */
    PK_POOL_WIDENED,  /* bytes, with lanes.in of 1, as floats; no indices */
    PK_POOL_PACKED,   /* the same, with four bytes in each lane */
    PK_POOL_PICKED,   /* max and sum of floats, with has_slack and lanes.in of at most a vector */
    PK_POOL_GATHERED, /* anything */
    PK_POOL_RUNS,     /* a vector holds adjacent taps of one output; no indices */

    /* These give the max or the sum of floats, with lanes.in of 1, for a plain job. */
    PK_POOL_STREAMED, /* keeps its totals in the output, and reads memory in order */
    PK_POOL_SQUARES,  /* the taps are 3 rows of 3 */
    PK_POOL_COLUMNS,  /* needs a row; totals the columns, and then totals those */

    /* This needs a row of adjacent elements, which its vectors run along, so lanes.count is 1. Its
     * input and output have one type. It gives no indices. */
    PK_POOL_SHUFFLE,
    PK_POOL_KERNELS
} pk_pool_kernel;

/* The last spatial axis, for a kernel that walks it. It has no dilation and no empty window. The
 * job's `in` is then at column 0, and its taps are those of one column. */
typedef struct pk_pool_row {
    const pk_region *regions; /* all those of the axis, from the plan's patch */
    int64_t first, outputs;   /* the job's first output on the axis, and how many it has */
    int64_t kernel, stride;
    int64_t start, end; /* the column of the first output's tap 0, and the end of those to read */
    int64_t in, out;    /* the steps between columns, and between outputs */
    bool counts;        /* a window's live columns multiply the divisor */
    int vectors, lanes; /* a shuffle makes `lanes` outputs from 1 or 2 vectors of live columns */
} pk_pool_row;

/* A loop over outputs, with the step that it takes in each operand, in elements. */
typedef struct pk_pool_loop {
    int64_t count;
    int64_t in, out, index, divisor;
} pk_pool_loop;

/* A window's total is scaled, divided, and raised to the power `root`. For an 8-bit output it is
 * then rounded, moved by the zero point and saturated. */
typedef struct pk_pool_finish {
    float scale, divisor, root;
    const float *divisors; /* NULL, or a further divisor for each output and then a spare vector */
    int32_t zero_point;
} pk_pool_finish;

typedef struct pk_pool_job {
    pk_pool_op op;
    pk_pool_kernel kernel;
    float power;
    pk_type in_type, out_type; /* float32, int8 or uint8 */
    int32_t in_zero_point;
    bool has_slack; /* floats between the taps, and a vector past the last, may be read */
    const char *in;
    char *out;
    pk_pool_loop planes, lines, lanes; /* outermost first; lanes.out is 1 */

    /* An output's taps are `taps` runs of `run` adjacent elements, at offsets that start with 0. */
    int64_t taps, run;
    const int64_t *tap_at;
    bool has_even_taps; /* the offsets are evenly spaced */

    /* For PK_REDUCE_ARGMAX. Tap t of the first output has the index first_index + index_at[t]. */
    int64_t *indices; /* laid out as `out` */
    int64_t first_index;
    const int64_t *index_at;

    const pk_pool_row *row;
    pk_pool_finish finish;
} pk_pool_job;

static inline bool pk_pool_takes_max(pk_pool_op op) {
    return op == PK_REDUCE_MAX || op == PK_REDUCE_ARGMAX;
}

/* A plain job goes from floats to floats, and at most divides its totals by one number. */
static inline bool pk_pool_is_plain(const pk_pool_job *job) {
    return job->in_type == PK_FLOAT32 && job->out_type == PK_FLOAT32 && job->finish.root == 1 &&
           !job->finish.divisors;
}

typedef struct pk_pool_kernels {
    /* Indexed by the job's kernel. An output's bits depend on its taps, and not on the loops. */
    void (*run[PK_POOL_KERNELS])(const pk_pool_job *job);
} pk_pool_kernels;

#endif
