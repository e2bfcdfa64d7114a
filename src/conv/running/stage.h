/* Staging: copying a block of an operand between the caller's layout and the scratch. */
#ifndef PK_CONV_RUNNING_STAGE_H
#define PK_CONV_RUNNING_STAGE_H

#include "src/conv/planning/plan.h"

/* Staged pixels of more than a cache line start on one. Narrower ones stay dense, so that the taps
 * of a row are one run. It never falls as the channels grow. */
int64_t pk_pixel_pitch(int64_t channels);

/* The strides of a staged box, and the elements that it takes. */
int64_t pk_staged_strides(pk_order order, int rank, const pk_box *box, int64_t *strides);

/* A view in which `box` lies at `buffer`, with the elements of the given one. */
pk_view pk_staged_view(const pk_view *given, pk_order order, int rank, const pk_box *box,
                       char *buffer);

/* `box` is of the problems' input. The caller's view gives only its data and its offset. */
void pk_stage_input(const pk_convolution *plan, const pk_view *input, const pk_box *box,
                    const pk_view *staged);

void pk_stage_residual(const pk_convolution *plan, const pk_view *residual, const pk_box *box,
                       const pk_view *staged);
void pk_unstage_output(const pk_convolution *plan, const pk_view *staged, const pk_box *box,
                       const pk_view *output);

/* Whether a box of the problems' input reaches the halo. */
bool pk_reaches_halo(const pk_convolution *plan, const pk_box *box);

/* The plan's input_box op. */
pk_box pk_conv_input_box(const pk_plan *base, int index, const pk_box *output);

#endif
