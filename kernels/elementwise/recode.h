/* Element-wise work on 8-bit values: ONNX's QuantizeLinear and DequantizeLinear, and addition. With
 * each input's zero point subtracted, a sum is fma(a, scale of a, fma(b, scale of b, shift)), which
 * is rounded to a byte with no further scaling. */
#ifndef PK_KERNELS_ELEMENTWISE_RECODE_H
#define PK_KERNELS_ELEMENTWISE_RECODE_H

#include "kernels/quantized/narrowing.h"
#include "patchkern/quantization.h"

typedef enum pk_recode_op { PK_RECODE_QUANTIZE, PK_RECODE_DEQUANTIZE, PK_RECODE_ADD } pk_recode_op;

typedef struct pk_recoding {
    pk_recode_op op;
    pk_encoding from[2];
    float scale; /* Quantizing divides by this. */
    float shift;
    pk_narrowing narrowing;
} pk_recoding;

typedef struct pk_recode_kernels {
    /* Works on `count` dense elements. Only an addition reads `b`. */
    void (*run)(const pk_recoding *how, void *to, const void *a, const void *b, int64_t count);
    /* Turns `count` dense integers of 1 or 2 bytes into floats. */
    void (*widen)(int size, bool is_signed, float *to, const void *from, int64_t count);
} pk_recode_kernels;

#endif
