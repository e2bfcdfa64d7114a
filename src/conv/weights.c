#include "src/conv/weights.h"

#include <math.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/geometry/box.h"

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

pk_status pk_weights_read(const pk_conv_desc *desc, pk_weights *weights) {
    const pk_shape *shape = &desc->weight_shape;
    if (desc->weight_type == PK_FLOAT32) {
        *weights = (pk_weights){(const float *)desc->weights + shape->offset, *shape, NULL};
        return PK_OK;
    }
    float *to = pk_alloc((size_t)pk_shape_size(shape), sizeof *to);
    if (!to)
        return PK_NO_MEMORY;
    *weights = (pk_weights){to, pk_shape_new(shape->rank, shape->dims), to};
    const uint16_t *from = (const uint16_t *)desc->weights + shape->offset;
    pk_box box = pk_whole_box(shape);
    int64_t at[PK_BOX_RANK] = {0};
    do {
        uint32_t half = from[pk_dot(shape->rank, at, shape->strides)];
        *to++ = desc->weight_type == PK_FLOAT16 ? from_float16(half) : from_bits(half << 16);
    } while (pk_next_point(shape->rank, box.axes, at));
    return PK_OK;
}
