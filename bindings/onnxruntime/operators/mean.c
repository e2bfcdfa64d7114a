/* Exporters write global pooling as a mean over the spatial axes. */
#include "arguments.h"
#include "operators.h"

static const pk_node_desc GLOBAL_POOL = {PK_OP_POOL, .pool = {PK_POOL_AVERAGE, .global = true}};

/* A bit for each axis, or 0 if one of them is out of range. */
static unsigned axis_mask(const pk_node_desc *desc, int rank) {
    unsigned mask = 0;
    for (int i = 0; i < desc->count; i++) {
        if (desc->axes[i] < -rank || desc->axes[i] >= rank)
            return 0;
        mask |= 1U << (desc->axes[i] + (desc->axes[i] < 0 ? rank : 0));
    }
    return mask;
}

static bool is_spatial(unsigned mask, int rank) {
    return rank > 2 && rank <= 2 + PK_MAX_SPATIAL && mask == (1U << rank) - 4;
}

/* Makes the reduced axes into the one spatial axis of a signal, and the others its channels. */
static pk_node to_signal(pk_ort_builder *builder, pk_node input, unsigned mask) {
    pk_shape shape = pk_ort_shape_of(builder, input);
    pk_node_desc order = {PK_OP_TRANSPOSE};
    int64_t dims[] = {1, 1, 1};
    for (unsigned reduced = 0; reduced <= 1; reduced++)
        for (int a = 0; a < shape.rank; a++)
            if ((mask >> a & 1) == reduced) {
                order.axes[order.count++] = a;
                dims[1 + reduced] *= shape.dims[a];
            }
    return pk_ort_build_reshape(builder, pk_ort_build_on(builder, input, order), 3, dims);
}

/* The axes are the spatial ones unless the model declared another rank than the input has. */
static pk_node mean_keeping_axes(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape shape = pk_ort_shape_of(builder, desc->inputs[0]);
    unsigned mask = axis_mask(desc, shape.rank);
    pk_ort_insist(builder, mask != 0, "an axis is out of range");
    if (is_spatial(mask, shape.rank))
        return pk_ort_build_on(builder, desc->inputs[0], GLOBAL_POOL);
    for (int a = 0; a < shape.rank; a++)
        shape.dims[a] = mask >> a & 1 ? 1 : shape.dims[a];
    pk_node mean = pk_ort_build_on(builder, to_signal(builder, desc->inputs[0], mask), GLOBAL_POOL);
    return pk_ort_build_reshape(builder, mean, shape.rank, shape.dims);
}

static pk_node mean_dropping_axes(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape shape = pk_ort_shape_of(builder, desc->inputs[0]);
    unsigned mask = axis_mask(desc, shape.rank);
    int rank = 0;
    for (int a = 0; a < shape.rank; a++)
        if (!(mask >> a & 1))
            shape.dims[rank++] = shape.dims[a];
    return pk_ort_build_reshape(builder, mean_keeping_axes(builder, desc), rank, shape.dims);
}

void pk_ort_read_mean(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    if (pk_ort_read_spelled_norm(reader))
        return;
    int rank = node->inputs[0]->form.rank;
    pk_ort_step step = {{PK_OP_POOL},
                        .expand = pk_ort_int(node, "keepdims", 1) ? mean_keeping_axes
                                                                  : mean_dropping_axes};
    pk_ort_take_list(reader, pk_ort_ints(reader, "axes", 1), &step.desc, step.desc.axes);
    pk_ort_require_float(reader);
    pk_ort_require(reader, is_spatial(axis_mask(&step.desc, rank), rank),
                   "its axes are not the spatial ones");
    pk_ort_map(reader, step);
}
