/* Plans in which each output depends only on the inputs at the same index. The operands may have
 * any rank and strides. The inputs are broadcast to the output, which must not be empty. */
#ifndef PK_ELEMENTWISE_ELEMENTWISE_H
#define PK_ELEMENTWISE_ELEMENTWISE_H

#include "kernels/elementwise/combine.h"
#include "kernels/elementwise/recode.h"
#include "patchkern/conv.h"
#include "src/plan/plan.h"

/* Copies elements of any type. */
pk_status pk_plan_copy(const pk_plan_desc *desc, pk_plan **result);

enum { PK_FORMULA_TERMS = 12 };

/* A term's operand is the plan's input of that index, or the term's number, or the result of the
 * earlier term t, as PK_RESULT + t. */
enum { PK_NUMBER = PK_MOST_INPUTS, PK_RESULT };

/* activation(a op b). A unary operation ignores b. */
typedef struct pk_term {
    pk_combine_op op;
    int operands[2];
    float number;
    pk_activation activation;
} pk_term;

/* The last term gives the output. */
typedef struct pk_formula {
    int count;
    pk_term terms[PK_FORMULA_TERMS];
} pk_formula;

/* Computes a formula in float32, in one pass over memory. Each term is rounded by itself. */
pk_status pk_plan_formula(const pk_formula *formula, const pk_plan_desc *desc, pk_plan **result);

/* Quantizes, dequantizes, adds 8-bit operands, or looks them up in a copy of the table. Quantizing
 * takes its scale and its zero point from a second and a third input, if it has those. */
pk_status pk_plan_recode(const pk_recoding *how, const pk_plan_desc *desc, pk_plan **result);

#endif
