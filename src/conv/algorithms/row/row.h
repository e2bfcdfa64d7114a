/* Direct convolution with vectors along the row and a register tile of output channels: for
 * channels-first outputs and few channels. A block of the input, in any layout, is first copied to
 * a buffer whose rows are padded with zeros and split into the stride's phases. */
#ifndef PK_CONV_ALGORITHMS_ROW_H
#define PK_CONV_ALGORITHMS_ROW_H

#include "src/conv/algorithms/algorithm.h"

/* Whether the kernel's runs go along a row's taps, which then outnumber the input channels. */
static inline bool pk_runs_along_taps(const pk_problem *problem) {
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    return axis->stride == 1 && problem->filter->inputs < axis->kernel;
}

size_t pk_row_scratch_bytes(const pk_problem *problem, const pk_choice *choice);

/* A pointwise problem's box is a number of lines, each at one stride in every operand. This
 * gives the one-dimensional problem of a line, and returns the outermost axis that is merged into
 * it. */
int pk_row_flatten(const pk_problem *problem, const pk_operands *operands, const pk_box *box,
                   pk_problem *line);

#endif
