#include "src/conv/weights.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"
#include "src/shape/copy.h"

static float from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_float16(uint32_t half) {
    uint32_t exponent = half >> 10 & 31;
    uint32_t fraction = half & 1023;
    uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
    float magnitude =
        exponent ? from_bits(wide_exponent << 23 | fraction << 13) : (float)fraction * 0x1p-24F;
    return half >> 15 ? -magnitude : magnitude;
}

static void widen(pk_type type, const uint16_t *from, int64_t count, float *to) {
    for (int64_t i = 0; i < count; i++)
        to[i] = type == PK_FLOAT16 ? from_float16(from[i]) : from_bits((uint32_t)from[i] << 16);
}

pk_status pk_weights_read(const pk_conv_desc *desc, pk_conv *conv, pk_weights *weights) {
    const pk_shape *shape = &desc->weight_shape;
    int64_t size = pk_size_of(desc->weight_type);
    const char *first = (const char *)desc->weights + shape->offset * size;
    if (desc->weight_type == PK_FLOAT32) {
        *weights = (pk_weights){(const float *)first, *shape, NULL};
        return PK_OK;
    }
    /* The floats are converted from a dense copy, which follows them in the same allocation. */
    int64_t count = pk_shape_size(shape);
    float *floats = pk_alloc((size_t)count, sizeof(float) + (size_t)size);
    if (!floats)
        return PK_NO_MEMORY;
    *weights = (pk_weights){floats, pk_shape_new(shape->rank, shape->dims), floats};
    void *dense = floats + count;
    pk_copy_strided(conv->kernels, (size_t)size, shape->rank, shape->dims, dense,
                    weights->shape.strides, first, shape->strides);
    if (conv->quantized)
        pk_centre_weights(desc, conv, dense, floats);
    else
        widen(desc->weight_type, dense, count, floats);
    return PK_OK;
}
