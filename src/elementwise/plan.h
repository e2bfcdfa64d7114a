/* What the planning and the running of element-wise plans share. */
#ifndef PK_ELEMENTWISE_PLAN_H
#define PK_ELEMENTWISE_PLAN_H

#include "src/elementwise/elementwise.h"

enum { PK_OUTPUT, PK_FIRST, PK_SECOND, PK_OPERANDS };

/* The elements in a block, and the scratch for one operand's, whose pitch may double its rows. */
enum { PK_ELEMENTWISE_BLOCK = 2048, PK_STAGED_FLOATS = 2 * PK_ELEMENTWISE_BLOCK };

/* A box cuts only the first PK_BOX_RANK axes, so the layouts in `base` have only those axes. */
typedef struct pk_elementwise {
    pk_plan base;
    /* All have the output's dims. With one input, the second is the same as the first. */
    pk_layout operands[PK_OPERANDS];
    pk_combine_job job;       /* the operation and the clamp; each block fills in the rest */
    pk_activation activation; /* any but a clamp, which runs as a second pass over a block */
    bool recodes;             /* `recoding` then replaces both */
    pk_recoding recoding;
} pk_elementwise;

extern const pk_plan_ops pk_copy_ops, pk_arithmetic_ops;

#endif
