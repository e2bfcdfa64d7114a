/* The plans behind softmax, the norms and dynamic quantization. Their operands are float32, and are
 * not empty. */
#ifndef PK_NORMALIZE_NORMALIZE_H
#define PK_NORMALIZE_NORMALIZE_H

#include "src/plan/plan.h"

/* These take each line along the channel axis, in operands of rank 2 to PK_BOX_RANK. The second
 * gives (x - mean) / sqrt(variance + epsilon). */
pk_status pk_plan_softmax(const pk_plan_desc *desc, pk_plan **result);
pk_status pk_plan_standardize(float epsilon, const pk_plan_desc *desc, pk_plan **result);

/* A channel is standardized as (x - centre) * gain + shift. The shift is what rounding the mean to
 * the centre has lost. */
enum { PK_CENTRE, PK_GAIN, PK_SHIFT, PK_MOMENTS };

/* Turns (batch, channels, pixels) into (batch, channels, PK_MOMENTS). The channels of a group share
 * one mean and one variance. */
pk_status pk_plan_moments(int64_t groups, float epsilon, const pk_plan_desc *desc,
                          pk_plan **result);

/* Gives the scale and the zero point, as two floats, at which uint8 spans the input's range and 0.
 * The input has a rank of 1 to PK_BOX_RANK. */
pk_status pk_plan_encoding(const pk_plan_desc *desc, pk_plan **result);

#endif
