/* What sizing the passes and running them agree on: how each axis is done, and the scratch. */
#ifndef PK_PASSES_LAYOUT_H
#define PK_PASSES_LAYOUT_H

#include "src/passes/passes.h"

/* Runs are summed in float64 if those of all the axes could be longer: see kernels/shared/chain.h.
 */
enum { PK_LONGEST_RUNS = 256 };
/* Doubling along a row ends when at most this many windows are left. */
enum { PK_LAST_WINDOWS = 5 };
enum { PK_MOST_PAIRED = 11 };

static inline int64_t pk_passes_element(const pk_passes *passes) {
    return passes->op >= PK_ROWS_MAX_UINT8 ? 1 : (int64_t)sizeof(float);
}

/* The outputs of an axis whose windows lie on one lattice are this many apart. */
static inline int64_t pk_lattice_outputs(const pk_axis *axis) {
    return axis->dilation / pk_gcd(axis->stride, axis->dilation);
}

/* From one such window to the next, in taps. */
static inline int64_t pk_lattice_stride(const pk_axis *axis) {
    return axis->stride / pk_gcd(axis->stride, axis->dilation);
}

/* On the last of the outer axes, two neighbouring outputs of a short window share the total of the
 * cells that both have. */
static inline bool pk_takes_pairs(const pk_passes *passes, int a) {
    const pk_axis *axis = &passes->axes[a];
    return a == passes->rank - 2 && !passes->weighs[a] && !(a == 0 && passes->fetches) &&
           axis->stride == 1 && axis->dilation == 1 && axis->kernel > 2 &&
           axis->kernel <= PK_MOST_PAIRED;
}

/* Runs take two loads for each cell, and about six more for each output. */
static inline bool pk_takes_runs(const pk_passes *passes, int a) {
    const pk_axis *axis = &passes->axes[a];
    int64_t others = a == 0 && passes->fetches ? 0 : 6;
    return !passes->weighs[a] && !pk_takes_pairs(passes, a) &&
           axis->kernel > 2 * pk_lattice_stride(axis) + others;
}

static inline bool pk_weighs_together(const pk_passes *passes, int a) {
    const pk_axis *axis = &passes->axes[a];
    return passes->weighs[a] && axis->stride == 1 && axis->kernel >= PK_ROWS_TOGETHER - 1;
}

static inline bool pk_has_totals(const pk_passes *passes, int a) {
    return !passes->weighs[a] && passes->op == PK_ROWS_SUM &&
           passes->axes[a].kernel * (passes->rank - 1) > PK_LONGEST_RUNS;
}

/* The outputs of a pass that are held at once. */
static inline int64_t pk_outputs_held(const pk_passes *passes, int a) {
    return pk_weighs_together(passes, a) ? PK_ROWS_TOGETHER : 1 + pk_takes_pairs(passes, a);
}

/* From one output of a pass to the next, in the scratch. */
static inline int64_t pk_output_bytes(const pk_passes *passes, int a) {
    return a == passes->rank - 2 ? passes->row_bytes : passes->steps[a];
}

/* The arrays of the scratch. Those of an outer axis hold its slabs. */
typedef struct pk_pass_arrays {
    char *slabs[PK_MAX_SPATIAL]; /* the pass's outputs */
    /* The run that starts at a cut, and then those that end there. */
    char *suffixes[PK_MAX_SPATIAL];
    double *totals[PK_MAX_SPATIAL];
    char *fetched;
    char *doubled, *partial, *spare; /* rows */
    int32_t *sources; /* for each element of a row's margins, what the border copies */
} pk_pass_arrays;

/* Returns the bytes, which may be far too many to allocate. A NULL `scratch` only counts them. */
double pk_passes_carve(const pk_passes *passes, char *scratch, pk_pass_arrays *arrays);

/* row.c: sets the terms of a padded row, whose outputs are set. */
void pk_find_terms(const pk_passes *passes, const pk_rows_kernels *kernels,
                   const pk_pass_arrays *arrays, const char *row, pk_row_terms *terms);

#endif
