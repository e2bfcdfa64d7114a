#include "tensor.h"

#include <string.h>

#include "patchkern/fill.h"
#include "patchkern/tensor.h"

const char *const layout_names[LAYOUT_COUNT] = {"nchw", "nhwc", "nChw8c", "nChw16c"};

static pk_layout dense_layout(const layer *of, int64_t channels, const int64_t *sizes,
                              layout_kind kind, pk_type type) {
    int rank = 2 + of->rank;
    int64_t dims[PK_MAX_RANK] = {of->batch, channels};
    memcpy(dims + 2, sizes, (size_t)of->rank * sizeof *sizes);
    pk_layout made = {kind == NHWC ? pk_shape_channels_last(rank, dims) : pk_shape_new(rank, dims)};
    if (kind == NCHW8C || kind == NCHW16C)
        made = pk_layout_blocked(rank, dims, kind == NCHW8C ? 8 : 16);
    made.type = type;
    return made;
}

pk_layout input_layout(const layer *of, layout_kind kind, pk_type type) {
    return dense_layout(of, of->in_channels, of->input, kind, type);
}

pk_layout output_layout(const layer *of, layout_kind kind, pk_type type) {
    return dense_layout(of, of->out_channels, of->output, kind, type);
}

tensor new_tensor(pk_layout layout) {
    size_t bytes = pk_layout_bytes(&layout);
    return (tensor){layout, memset(allocate_buffer(bytes), 0xFF, bytes)};
}

int64_t element_offset(const pk_layout *layout, int64_t image, int64_t channel, int64_t pixel) {
    const int64_t *strides = layout->shape.strides;
    int64_t block = layout->channel_block ? layout->channel_block : 1;
    return image * strides[0] + channel / block * strides[1] + channel % block +
           pixel * strides[layout->shape.rank - 1];
}

double element_at(const void *data, pk_type type, int64_t offset) {
    if (type == PK_INT8)
        return ((const int8_t *)data)[offset];
    if (type == PK_UINT8)
        return ((const uint8_t *)data)[offset];
    if (type == PK_INT32)
        return ((const int32_t *)data)[offset];
    return ((const float *)data)[offset];
}

void copy_tensor(const tensor *from, const tensor *to) {
    require(pk_copy(&to->layout, to->data, &from->layout, from->data));
}

tensor random_tensor(pk_layout layout, uint64_t seed, double bound) {
    tensor made = {layout, allocate_buffer(pk_layout_bytes(&layout))};
    int64_t count = pk_shape_size(&layout.shape);
    pk_fill fill = {.kind = PK_FILL_RANDOM, .seed = seed, .low = -bound, .high = bound};
    require(pk_fill_buffer(&fill, &(pk_layout){pk_shape_new(1, &count), layout.type}, made.data));
    return made;
}
