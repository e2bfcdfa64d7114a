/* Element-wise work on 8-bit values: ONNX's QuantizeLinear and DequantizeLinear, addition, and
 * tables. With each input's zero point subtracted, a sum is fma(a, scale of a, fma(b, scale of b,
 * shift)), which is rounded to a byte with no further scaling. */
#ifndef PK_KERNELS_ELEMENTWISE_RECODE_H
#define PK_KERNELS_ELEMENTWISE_RECODE_H

#include "kernels/quantized/narrowing.h"
#include "patchkern/quantization.h"

typedef enum pk_recode_op {
    PK_RECODE_QUANTIZE,
    PK_RECODE_DEQUANTIZE,
    PK_RECODE_ADD,
    PK_RECODE_TABLE
} pk_recode_op;

enum { PK_TABLE_ENTRIES = 256 };

typedef struct pk_recoding {
    pk_recode_op op;
    pk_encoding from[2];
    float scale; /* Quantizing divides by this. */
    float shift;
    pk_narrowing narrowing;
    const uint8_t *table; /* It is indexed by a byte's bits. */
} pk_recoding;

/* Rows of `width` dense elements. The steps between rows count bytes. Only an addition reads `b`.
 */
typedef struct pk_recode_job {
    char *to;
    const char *a, *b;
    int64_t rows, width;
    int64_t to_step, a_step, b_step;
} pk_recode_job;

typedef struct pk_recode_kernels {
    void (*run)(const pk_recoding *how, const pk_recode_job *job);
    /* Widens range[0]..range[1], which holds 0, to hold `count` dense floats. It passes over NaN.
     */
    void (*find_range)(const float *x, int64_t count, float *range);
    /* Turns `count` dense integers of 1 or 2 bytes into floats. */
    void (*widen)(int size, bool is_signed, float *to, const void *from, int64_t count);
} pk_recode_kernels;

#endif
