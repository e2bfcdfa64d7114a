/* A plan is an operator bound to its operands' layouts. It is read-only while it runs, so any
 * number of threads may run one plan at once. */
#ifndef PATCHKERN_PLAN_H
#define PATCHKERN_PLAN_H

#include "patch.h"
#include "shape.h"
#include "window.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PK_MAX_THREADS 256

typedef struct pk_plan pk_plan;

/* A box of a tensor: a range on each of its axes, in the order batch, channels, spatial axes. */
typedef struct pk_box {
    pk_range axes[2 + PK_MAX_SPATIAL];
} pk_box;

/* The output and the indices share no element with another operand, but the output may be the
 * residual. */
typedef struct pk_buffers {
    const void *input;
    void *output;
    const void *residual; /* when the plan has one */
    int64_t *indices;     /* when a max pool gives them; laid out as the output */
    /* Only for pk_plan_run_box, on buffers that hold only a box: the element at offset i is at
     * pointer[i - shift]. The indices shift with the output; the residual never does. */
    int64_t input_shift, output_shift;
} pk_buffers;

/* A host's parallel-for: calls task(context, i) once for each i below count, on any threads and
 * in any order, and returns when all are done. */
typedef void pk_parallel_for(void *pool, void (*task)(void *context, size_t index), void *context,
                             size_t count);

/* NULL, or all zeros, gives the defaults. */
typedef struct pk_run_options {
    int threads;                   /* at most this many; 0 is OpenMP's default, or the cores */
    pk_parallel_for *parallel_for; /* used in place of OpenMP */
    void *pool;                    /* passed to it */
    void *scratch;                 /* any alignment; NULL borrows the library's own */
    size_t scratch_bytes;          /* a run uses no more threads than it has scratch for */
    bool flush_denormals;          /* for this call only */
} pk_run_options;

typedef struct pk_plan_info {
    const char *isa;
    const char *algorithm;
    int tile[PK_MAX_SPATIAL]; /* outputs per tile on each axis; 1 where there is no transform */
    pk_layout input, output;
    bool stages_input, stages_output; /* converted in cache, a block at a time */
    double cycles;                    /* the cost model's estimate, on one thread */
    const float *counts; /* behind that estimate, of each item that pk_item_name lists */
    int64_t patch_count;
    bool skips_zeros; /* it leaves out the products of zero inputs, where it finds many */
} pk_plan_info;

/* Valid as long as the plan. */
PK_API const pk_plan_info *pk_plan_get_info(const pk_plan *plan);

/* The patches that the plan runs on, valid as long as the plan; NULL past the last. There is one
 * for a window, and up to one for each phase of a transposed convolution. Its strides are those of
 * what the kernels read and write, which may be a staged block. */
PK_API const pk_patch *pk_plan_patch(const pk_plan *plan, int64_t index);

/* Writes the choice, and why each other algorithm declined or lost. Returns as snprintf does. */
PK_API size_t pk_plan_explain(const pk_plan *plan, char *text, size_t size);

/* The scratch for a run on that many threads; 0 counts as 1. It does not grow with the image.
 * Runs at the same time need one each. */
PK_API size_t pk_plan_scratch_bytes(const pk_plan *plan, int threads);

/* Computes the whole output. The bits do not depend on the number of threads. */
PK_API pk_status pk_plan_run(const pk_plan *plan, const pk_buffers *buffers,
                             const pk_run_options *options);

/* Computes one of `parts` disjoint shares of the output, on the calling thread: for a host's own
 * workers. No part waits for another. */
PK_API pk_status pk_plan_run_part(const pk_plan *plan, const pk_buffers *buffers, int part,
                                  int parts, const pk_run_options *options);

/* Computes one box of the output on the calling thread, with the same bits as a whole run. */
PK_API pk_status pk_plan_run_box(const pk_plan *plan, const pk_buffers *buffers, const pk_box *box,
                                 const pk_run_options *options);

/* The box of the input that pk_plan_run_box may read for that box of the output. */
PK_API pk_status pk_plan_input_box(const pk_plan *plan, const pk_box *output, pk_box *input);

/* Accepts NULL. */
PK_API void pk_plan_destroy(pk_plan *plan);

#ifdef __cplusplus
}
#endif
#endif
