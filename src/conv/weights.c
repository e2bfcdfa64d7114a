#include "src/conv/conv.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"
#include "src/shape/copy.h"

static float widened(pk_type type, uint32_t half) {
    uint32_t exponent = half >> 10 & 31;
    uint32_t fraction = half & 1023;
    if (type == PK_FLOAT16 && exponent == 0)
        return (float)fraction * (half >> 15 ? -0x1p-24F : 0x1p-24F);
    exponent = exponent == 31 ? 255 : exponent + 127 - 15;
    uint32_t bits =
        type == PK_FLOAT16 ? half >> 15 << 31 | exponent << 23 | fraction << 13 : half << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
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
    PK_TRY(pk_check_memory(floats));
    *weights = (pk_weights){floats, pk_shape_new(shape->rank, shape->dims), floats};
    void *dense = floats + count;
    pk_copy_strided(conv->kernels, (size_t)size, shape->rank, shape->dims, dense,
                    weights->shape.strides, first, shape->strides);
    if (conv->quantized)
        pk_centre_weights(desc, conv, dense, floats);
    for (int64_t i = 0; !conv->quantized && i < count; i++)
        floats[i] = widened(desc->weight_type, ((const uint16_t *)dense)[i]);
    return PK_OK;
}
