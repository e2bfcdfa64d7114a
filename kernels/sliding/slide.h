/* The sliding kernel: lanes are independent, and a few taps slide along an axis over a register
 * tile of outputs, so that each input vector is loaded once for all of them.
 *
 *     sum[p] = over entries e, and t below e.taps, where position p + t is live for e:
 *         input[e.input + (p + t) * step.input] * weights[e.weight + t * step.weight]
 *
 * Lanes are channels for depthwise layers and small groups, or neighbours along the row. */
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

typedef enum pk_slide_mode {
    PK_SLIDE_LANES,  /* weights and bias are vectors, read whole */
    PK_SLIDE_GROUPS, /* the same, and lane i sums input lanes sources[i] + each member */
    PK_SLIDE_ROW,    /* weights and bias are scalars, the same for all lanes */
    PK_SLIDE_ROW_2   /* the same, and lane i takes input lane 2 * i */
} pk_slide_mode;

typedef struct pk_slide_entry {
    int64_t input, weight;
    pk_range positions; /* the others are skipped */
    pk_range lanes;     /* of the input, over all the vectors; the others are 0, and not read.
                         * With lanes of channels, all entries have the same, from 0. */
    int32_t taps;       /* 1 to PK_SLIDE_MAX_TAPS */
    int32_t number;     /* rises along the list; it counts the entries that were left out, too */
} pk_slide_entry;

/* A loop: how often, and how many floats each operand moves per turn. */
typedef struct pk_slide_loop {
    int64_t count;
    int64_t input, weight, bias, output, residual;
} pk_slide_loop;

/* The loops nest as planes, tiles of `step`, vectors, lines; each count is at least 1. */
typedef struct pk_slide_job {
    pk_slide_mode mode;
    const pk_slide_entry *entries;
    int64_t entry_count;
    /* Entries make one chain (see chain.h) when their numbers have the same quotient by this. With
     * 0, or with integers, all do. */
    int32_t chain;
    const pk_range *line_entries; /* that each line takes, with lanes of channels */
    int stride; /* 2 puts output p at position 2 * p, and positions half a step apart */
    const float *input, *weights;
    float *output;
    pk_epilogue epilogue;
    const int32_t *sources;       /* a vector of them */
    int64_t members, member_step; /* of a group, and between their weights */

    pk_slide_loop planes, step, vectors, lines;
    int64_t width; /* output lanes over all the vectors, each of which stores vectors.output */
    pk_bytes bursts[PK_BURSTS]; /* what a later job will touch; with lanes of channels */
} pk_slide_job;

typedef struct pk_slide_kernels {
    int outputs[2]; /* in the register tile, with lanes of channels and along the row */
    void (*run)(const pk_slide_job *job);
} pk_slide_kernels;

#endif
