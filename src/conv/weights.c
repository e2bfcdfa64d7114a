#include "src/conv/conv.h"

#include <string.h>

#include "kernels/copy/halves.h"
#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"
#include "src/shape/copy.h"

static void widen_bfloat16(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        memcpy(&to[i], &(uint32_t){(uint32_t)from[i] << 16}, sizeof *to);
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
    else if (desc->weight_type == PK_FLOAT16)
        conv->kernels->halves->widen(floats, dense, count);
    else
        widen_bfloat16(floats, dense, count);
    return PK_OK;
}
