/* An axis as the sliding kernel sees it: stride 1 and no dilation. A dilated axis splits into
 * lattices of outputs, and a strided one into phases of taps. */
#ifndef PK_CONV_ALGORITHMS_SHARED_SLIDER_H
#define PK_CONV_ALGORITHMS_SHARED_SLIDER_H

#include "kernels/sliding/slide.h"
#include "src/conv/algorithms/algorithm.h"

typedef struct pk_slider {
    const pk_axis *axis;
    int64_t lattices; /* outputs this far apart slide together */
    int64_t phases;   /* over taps this far apart */
    int64_t entries;  /* that cover the axis's taps */
    int stride;       /* of the kernel, which takes the commonest strided taps without phases */
    int64_t outputs;  /* in a register tile */
} pk_slider;

pk_slider pk_slider_for(const pk_kernels *kernels, const pk_axis *axis, bool along_row);

/* The job's loop along box axis `a`, for the lattice's outputs in first..end. Weights are
 * `tap_stride` apart along the axis. */
pk_slide_loop pk_slider_loop(const pk_slider *slider, const pk_operands *operands, int a,
                             int64_t tap_stride, pk_range outputs);

/* Writes a copy of `base` for each run of taps that is live for some of the lattice's outputs, and
 * returns their end. The runs take the slider's `entries` numbers from base.number on. */
pk_slide_entry *pk_slider_list(const pk_slider *slider, pk_range outputs, int64_t input_stride,
                               int64_t tap_stride, pk_slide_entry base, pk_slide_entry *list);

/* The job's `chain`, where each entry takes that many input channels. */
int32_t pk_slider_chain(const pk_slider *slider, const pk_filter *filter, int64_t members);

/* Makes the entries' inputs relative to the first one's, and returns that. */
int64_t pk_rebase_entries(pk_slide_entry *entries, int64_t count);

/* The kernel on the whole axis, for one vector, with `copies` sets of entries. Each input vector
 * takes `load_cycles`. */
double pk_slider_cycles(const pk_slider *slider, double copies, double load_cycles);

/* The offsets of a tap on the first `count` axes, in the input and in a panel, for output `at`. */
pk_slide_entry pk_outer_tap(const pk_problem *problem, const pk_view *input, int count,
                            const int64_t *at, const int64_t *tap);

#endif
