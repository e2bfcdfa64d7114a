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

/* Computes activation(input 0 op input 1) in float32. PK_COMBINE_FIRST takes only input 0. */
pk_status pk_plan_combine(pk_combine_op op, const pk_activation *activation,
                          const pk_plan_desc *desc, pk_plan **result);

/* Quantizes, dequantizes, or adds 8-bit operands. */
pk_status pk_plan_recode(const pk_recoding *how, const pk_plan_desc *desc, pk_plan **result);

#endif
