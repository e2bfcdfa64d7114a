/* The sliding micro-kernel, for depthwise layers, small groups and image filters. Its lanes are
 * independent. A few taps slide along one axis over a register tile of outputs, so each input
 * vector is loaded once for all the taps that use it.
 *
 *     sum[p] = over entries e, and t below e.taps, where position p + t is live for e:
 *         input[e.input + (p + t) * step.input] * weights[e.weight + t * step.weight]
 *
 * The lanes hold either channels, or neighbouring pixels along a row. */
#ifndef PK_KERNELS_SLIDING_SLIDE_H
#define PK_KERNELS_SLIDING_SLIDE_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/shared/burst.h"
#include "kernels/shared/epilogue.h"
#include "patchkern/window.h"

#define PK_SLIDE_MAX_TAPS 7
#define PK_SLIDE_MAX_ENTRIES 1024

/* Whether an entry of that many taps may have a stride of 2. */
static inline bool pk_slides_by_2(int64_t taps) {
    return taps == 3 || taps == 5;
}

/* The lanes are channels in the first two modes, and pixels in the others, which need floats. */
typedef enum pk_slide_mode {
    PK_SLIDE_LANES,  /* Each lane has its own weights and bias, which are read in whole vectors. */
    PK_SLIDE_GROUPS, /* Likewise, and lane i sums the `members` input lanes from sources[i] on. */
    PK_SLIDE_ROW,    /* Each weight and the bias are scalars, which all lanes share. */
    PK_SLIDE_ROW_2   /* Likewise, and lane i takes input lane 2 * i. */
} pk_slide_mode;

/* An entry is a few consecutive taps along the sliding axis, at one tap of the other axes. */
typedef struct pk_slide_entry {
    int64_t input, weight;
    pk_range positions; /* These are live, and the others are skipped. */
    /* The input's live lanes, counted through all its vectors. The others are not read, and count
     * as 0. Where lanes are channels, all entries have the same range, which starts at 0. */
    pk_range lanes;
    int32_t taps;   /* From 1 to PK_SLIDE_MAX_TAPS. */
    int32_t number; /* The index that it would have if no entry had been left out as dead. */
} pk_slide_entry;

/* A loop's count, which is at least 1, and the floats by which each operand moves in one turn. */
typedef struct pk_slide_loop {
    int64_t count;
    int64_t input, weight, bias, output, residual;
} pk_slide_loop;

typedef struct pk_slide_job {
    pk_slide_mode mode;
    const pk_slide_entry *entries;
    int64_t entry_count;
    /* Entries make one chain (see chain.h) when their numbers have the same quotient by this. With
     * 0, or with integers, all do. */
    int32_t chain;
    const pk_range *line_entries; /* Where lanes are channels, line i takes only these entries. */
    /* With 2, output p starts at position 2 * p, and positions are half a step apart. */
    int stride;
    const float *input, *weights;
    float *output;
    pk_epilogue epilogue;
    const int32_t *sources;       /* PK_SLIDE_GROUPS reads a whole vector of these. */
    int64_t members, member_step; /* A group's inputs, and the floats between their weights. */

    /* From the outside in, the loops are over planes, tiles along `step` (the sliding axis),
     * vectors and lines. Lines differ in their weights and bias only where lanes are pixels. */
    pk_slide_loop planes, step, vectors, lines;
    int64_t width; /* The output's lanes in all. Each vector but the last has vectors.output. */
    /* Memory to prefetch for a later job. Where lanes are pixels, it is for a later tile along
     * `step` instead: the first range moves on with the input, and the second with the output. */
    pk_bytes bursts[PK_BURSTS];
} pk_slide_job;

typedef struct pk_slide_kernels {
    int outputs[2]; /* A tile's length along `step`, where lanes are channels and where pixels. */
    void (*run)(const pk_slide_job *job);
} pk_slide_kernels;

#endif
