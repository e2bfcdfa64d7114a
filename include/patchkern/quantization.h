/* Quantized convolution. Its results have the same bits on every CPU:
 *
 *     sum = bias + convolution(input - input.zero_point, weights - weight_zero_point)
 *
 * exactly, so that padding stands for the input's zero point. By its type, the output is then
 *
 *     int32         sum
 *     float32       activation(float(sum) * (input.scale * weight_scale) + residual)
 *     int8, uint8   saturate(rint(float(sum) * (input.scale * weight_scale / output.scale))
 *                            + output.zero_point)
 *
 * where each operation rounds to float32, and rint rounds half to even. An 8-bit output takes ReLU,
 * ReLU6 or a clamp, whose bounds are real values; only float32 takes others, or a residual. */
#ifndef PATCHKERN_QUANTIZATION_H
#define PATCHKERN_QUANTIZATION_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An int8 or uint8 element q stands for scale * (q - zero_point). The scale is positive and finite,
 * with no default, and the zero point is a value of the type. Other types use neither. */
typedef struct pk_encoding {
    pk_type type;
    float scale;
    int32_t zero_point;
} pk_encoding;

/* With an int32 output no scale is read. A layer is refused if its convolution could overflow
 * int32. The bias may take the sum past int32, unless that is the output's type. */
typedef struct pk_quantization {
    pk_encoding input;  /* int8 or uint8 */
    pk_encoding output; /* int8, uint8, int32 or float32 */
    /* Each count is 1, or the number of output channels. With no zero points, they are 0. */
    const float *weight_scales;
    int64_t weight_scale_count;
    const int32_t *weight_zero_points;
    int64_t weight_zero_point_count;
    const int32_t *bias; /* one per output channel, at input.scale * weight_scale; or NULL */
    /* Takes a layer that would be refused for overflow, and lets its sums wrap. */
    bool may_overflow;
    /* The input's zero point may change with each run. It is one element of the input's type, which
     * plans take in place of a residual, and a graph's node as its second input. */
    bool has_open_zero_point;
} pk_quantization;

#ifdef __cplusplus
}
#endif
#endif
