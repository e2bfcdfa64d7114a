/* Plans whose every output depends on the inputs at its own place. They take any rank and strides,
 * and inputs that broadcast to the output, which is not empty. */
#ifndef PK_ELEMENTWISE_ELEMENTWISE_H
#define PK_ELEMENTWISE_ELEMENTWISE_H

#include "kernels/elementwise/combine.h"
#include "kernels/elementwise/recode.h"
#include "src/graph/kind.h"

enum { PK_OUTPUT, PK_FIRST, PK_SECOND, PK_OPERANDS };

/* What such a plan starts with. Boxes cut only the first PK_BOX_RANK axes, and the layouts of
 * `base` have only those. */
typedef struct pk_elementwise {
    pk_plan base;
    pk_layout operands[PK_OPERANDS]; /* with the output's dims; a missing second is the first */
} pk_elementwise;

/* Allocates a zeroed plan of `bytes`, and fills in all but its ops, its name and its scratch. */
pk_status pk_elementwise_start(const pk_stage_desc *stage, size_t bytes, pk_elementwise **plan);

/* For such a plan's ops. */
pk_box pk_elementwise_input_box(const pk_plan *plan, int index, const pk_box *output);

/* A box as rows, with its axes in the order of the output's memory and merged where they can be. */
typedef struct pk_rows {
    int rank; /* at least 2; the last axis runs along a row */
    int64_t dims[PK_MAX_RANK];
    int64_t strides[PK_OPERANDS][PK_MAX_RANK];
    char *data[PK_OPERANDS];
} pk_rows;

pk_rows pk_elementwise_rows(const pk_elementwise *plan, const pk_pointers *buffers,
                            const pk_box *box);

/* Moves elements of any type. */
pk_status pk_plan_copy(const pk_stage_desc *stage, pk_plan **plan);

/* activation(input op second), in float32. */
pk_status pk_plan_combine(pk_combine_op op, const pk_stage_desc *stage, pk_plan **plan);

/* Quantizes, dequantizes, or adds 8-bit operands. */
pk_status pk_plan_recode(const pk_recoding *how, const pk_stage_desc *stage, pk_plan **plan);

#endif
