/* A pooling method is a record. Each file here says when one method applies, what it costs and
 * which kernels it calls; the loops that run it are in ../running/. */
#ifndef PK_POOL_METHODS_METHOD_H
#define PK_POOL_METHODS_METHOD_H

#include "src/pool/running/pass.h"

typedef struct pk_pool_method {
    const char *name;
    int variants;
    /* Counts the work for one output into the choice and returns NULL, or says why it declines. */
    const char *(*consider)(const pk_pool *pool, int variant, pk_pool_choice *choice);
    /* Sizes the blocks and picks the kernels, once the method has been chosen. */
    void (*prepare)(pk_pool *pool);
    void (*run)(pk_pool_pass *pass, const pk_box *block);
} pk_pool_method;

extern const pk_pool_method pk_pool_direct, pk_pool_squares, pk_pool_columns, pk_pool_shuffled,
    pk_pool_separable, pk_pool_runs;

/* The most taps that are live at once, on the first `count` spatial axes. */
double pk_pool_most_taps(const pk_pool *pool, int count);

/* About how many regions an axis has. */
double pk_pool_regions(const pk_axis *axis);

/* Counts setting up the zones of the first `count` spatial axes, for one output. */
void pk_pool_count_zones(const pk_pool *pool, int count, pk_work *work);

/* How many channels lie at one stride in both the input and the output. */
int64_t pk_pool_channel_run(const pk_pool *pool);

/* Whether the input is channels-last or blocked, with its channels next to each other. */
bool pk_pool_has_adjacent_channels(const pk_pool *pool);

/* The vectors for each element, when lines of `count` elements are cut into vectors. */
static inline double pk_vectors_per_element(int64_t count, int64_t lanes) {
    return (double)pk_ceil_div(count, lanes) / (double)count;
}

/* The same for the outputs of an input that has adjacent channels. */
double pk_pool_channel_vectors(const pk_pool *pool);

/* Counts `vectors` of outputs that each load that many taps. */
static inline void pk_pool_count_vectors(const pk_pool *pool, pk_work *work, double taps,
                                         double vectors) {
    bool takes_bytes = pool->job.in_type != PK_FLOAT32;
    pk_count(work, takes_bytes ? PK_POOL_BYTE_LOAD : PK_POOL_LOAD, taps * vectors);
    pk_count(work, PK_POOL_STORE, vectors);
    if (pool->job.op == PK_REDUCE_MAX && !takes_bytes)
        pk_count(work, PK_POOL_COMPARISON, taps * vectors);
    if (pool->job.op != PK_REDUCE_MAX)
        pk_count(work, takes_bytes ? PK_POOL_BYTE_SUM : PK_POOL_DIVISION, vectors);
}

/* Counts one output whose taps are loaded as vectors, in runs of `run` adjacent ones. It has that
 * share of a line of outputs, which are reduced together. */
static inline void pk_pool_count_runs(pk_pool_choice *choice, double taps, int64_t run,
                                      double lines) {
    pk_work *work = &choice->work;
    double loads = taps * pk_vectors_per_element(run, work->machine->lanes);
    pk_count(work, PK_POOL_RUN_LOAD, loads);
    pk_count(work, PK_POOL_REDUCED_LINE, lines);
    pk_count(work, PK_POOL_REDUCTION, 1);
    choice->along_taps = true;
}

/* Whether the window is 3x3, on rows long enough for most outputs to lie in the valid zone. */
static inline bool pk_pool_is_square(const pk_pool *pool) {
    const pk_axis *axes = pool->axes;
    return pool->rank == 2 && axes[0].kernel == 3 && axes[1].kernel == 3 && axes[1].input > 8;
}

static inline bool pk_pool_has_one_window(const pk_pool *pool) {
    for (int a = 0; a < pool->rank; a++)
        if (pool->axes[a].output > 1)
            return false;
    return true;
}

/* Whether "runs" reduces whole rows and then picks the strided outputs, which fill no vector. */
static inline bool pk_pool_picks(const pk_pool *pool, const pk_passes *passes) {
    return pk_pool_row_axis(pool)->stride > 1 && passes->width < pool->plan.machine.lanes;
}

/* Each of these gives NULL, or a reason to decline. They tell whether the job suits the kernels for
 * adjacent floats; whether the row can be pooled after the other axes; and whether a kernel can
 * take it as a pk_pool_row. */
const char *pk_pool_check_floats(const pk_pool *pool);
const char *pk_pool_check_separable(const pk_pool *pool);
const char *pk_pool_check_row(const pk_pool *pool);

/* Sizes the blocks for `room` elements. A `row` other than 0 fixes their size on the last axis. */
void pk_pool_size_block(pk_pool *pool, int64_t row, int64_t room);

/* The outputs in a block of a method that takes one pass. */
int64_t pk_pool_room(const pk_pool *pool);

/* The channels that a block is held to, or 0 if they may be cut like any other axis. */
int64_t pk_pool_block_channels(const pk_pool *pool, int64_t room);

/* The fastest kernel that pools each output from its own taps, for lines of `width` outputs whose
 * inputs lie `step` apart. */
pk_pool_kernel pk_pool_kernel_for(const pk_pool *pool, const pk_pool_job *job, int64_t step,
                                  double taps, int64_t width);

#endif
