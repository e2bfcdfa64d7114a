/* What the planning and the running of element-wise plans share. */
#ifndef PK_ELEMENTWISE_PLAN_H
#define PK_ELEMENTWISE_PLAN_H

#include "src/elementwise/elementwise.h"

/* Input i is operand PK_FIRST + i. */
enum { PK_OUTPUT, PK_FIRST, PK_OPERANDS = PK_FIRST + PK_MOST_INPUTS };

/* The elements in a block, and the floats in a slot of the scratch, which holds one block at a
 * pitch that may double its rows. Operand i is staged in slot i. */
enum { PK_ELEMENTWISE_BLOCK = 2048, PK_SLOT_FLOATS = 2 * PK_ELEMENTWISE_BLOCK };

/* A box cuts only the first PK_BOX_RANK axes, so the layouts in `base` have only those axes. */
typedef struct pk_elementwise {
    pk_plan base;
    pk_layout operands[PK_OPERANDS]; /* all have the output's dims */
    pk_formula formula;              /* its activations are resolved */
    int slots[PK_FORMULA_TERMS];     /* for each term's result but the last, which is the output */
    bool recodes;                    /* `recoding` then replaces the formula */
    pk_recoding recoding;
    uint8_t table[PK_TABLE_ENTRIES]; /* that it may point to */
} pk_elementwise;

extern const pk_plan_ops pk_copy_ops, pk_arithmetic_ops;

/* A clamp is part of its term's pass. Any other activation is a second pass over the block. */
static inline bool pk_has_second_pass(const pk_term *term) {
    return term->activation.kind != PK_ACT_NONE && term->activation.kind != PK_ACT_CLAMP;
}

#endif
