/* The sliding kernel needs an axis with stride 1 and no dilation. A slider gives it one, by
 * splitting a dilated axis into lattices of outputs, and a strided one into phases of taps. */
#ifndef PK_CONV_ALGORITHMS_SHARED_SLIDER_H
#define PK_CONV_ALGORITHMS_SHARED_SLIDER_H

#include "kernels/sliding/slide.h"
#include "src/conv/algorithms/algorithm.h"

typedef struct pk_slider {
    const pk_problem *problem;
    int a; /* the spatial axis */
    const pk_axis *axis;
    int64_t tap_step; /* from the number of a tap to that of the next on this axis */
    int64_t outputs;  /* in a register tile */
    int64_t lattices; /* outputs that lie this far apart slide together */
    int64_t phases;   /* and they slide over taps that lie this far apart */
    int64_t entries;  /* how many of the kernel's entries cover the axis's taps */
    int stride;       /* 2 where the kernel takes a stride of 2 itself, without phases; else 1 */
} pk_slider;

pk_slider pk_slider_for(const pk_problem *problem, int a, bool along_row);

/* The job's loop along the axis, over the lattice that starts with the first of those outputs. */
pk_slide_loop pk_slider_loop(const pk_slider *slider, const pk_operands *operands,
                             pk_range outputs);

/* Adds the entries that are live for some output of that lattice, and returns the end of the
 * list. `tap` is the number of the first tap on this axis. Each entry starts as a copy of `base`,
 * whose input is the center of the first output, and they are numbered from base.number on. */
pk_slide_entry *pk_slider_list(const pk_slider *slider, const pk_patch *patch, pk_range outputs,
                               int64_t tap, pk_slide_entry base, pk_slide_entry *list);

/* The job's `chain`, where each entry takes that many input channels. */
int32_t pk_slider_chain(const pk_slider *slider, int64_t members);

/* Makes the entries' inputs relative to the first one's, and returns that. */
int64_t pk_rebase_entries(pk_slide_entry *entries, int64_t count);

/* Work to be counted: the kernel slides along the whole axis `count` times, and each time
 * applies `copies` sets of entries. */
typedef struct pk_slides {
    double count, copies;
    pk_item mode; /* the first of the mode's four items */
    pk_item load;
    double loads; /* of that item, for each vector of input */
} pk_slides;

/* Repeats the slides for the outputs and the live taps of the axes before the slider's. */
pk_slides pk_with_outer_axes(const pk_slider *slider, pk_slides slides);

void pk_count_slides(pk_work *work, const pk_slider *slider, pk_slides slides);

#endif
