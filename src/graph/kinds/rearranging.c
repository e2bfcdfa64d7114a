/* The nodes that pad, repeat or shuffle elements. Each is lowered to views and joins, unless a conv
 * takes it in. */
#include "src/graph/lowering/lowering.h"
#include "src/shape/derive.h"
#include "src/shape/text.h"

enum { ROWS = PK_SPACE, COLUMNS, IMAGE_RANK };

/* Past the limit on a shape's size, it gives a dim that pk_shape_check refuses. */
static int64_t times(int64_t dim, int64_t factor) {
    return dim > PK_MAX_ELEMENTS / factor ? 2 * PK_MAX_ELEMENTS : dim * factor;
}

static pk_status hold_pad(pk_node_desc *node) {
    PK_TRY(pk_check_enum("pad.border", node->pad.border, PK_BORDER_SYMMETRIC));
    for (int i = 0; i < node->count; i++) {
        PK_TRY(
            pk_check_count("pad.before", node->pad.before[i], -PK_MAX_ELEMENTS, PK_MAX_ELEMENTS));
        PK_TRY(pk_check_count("pad.after", node->pad.after[i], -PK_MAX_ELEMENTS, PK_MAX_ELEMENTS));
    }
    return PK_OK;
}

/* The cells that negative pads leave of an axis. */
static pk_range kept_by(const pk_pad_desc *pad, int i, int64_t length) {
    return (pk_range){pk_max(0, -pad->before[i]), length - pk_max(0, -pad->after[i])};
}

static int64_t widest_pad(pk_border border, int64_t length) {
    if (border == PK_BORDER_ZEROS || (border == PK_BORDER_REPLICATE && length > 0))
        return INT64_MAX;
    return pk_max(0, length - (border == PK_BORDER_REFLECT));
}

static pk_status infer_pad(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    const pk_pad_desc *pad = &node->pad;
    pk_shape shape = input->shape;
    PK_TRY(pk_axis_set(node->count, node->axes, shape.rank, &(unsigned){0}));
    if (pad->value != 0 && input->type != PK_FLOAT32)
        return pk_fail(PK_INVALID, "pad.value is %g, but %s takes only 0", pad->value,
                       pk_type_name(input->type));
    for (int i = 0; i < node->count; i++) {
        int64_t *dim = &shape.dims[(node->axes[i] + shape.rank) % shape.rank];
        pk_range kept = kept_by(pad, i, *dim);
        if (kept.end < kept.begin ||
            pk_max(pad->before[i], pad->after[i]) > widest_pad(pad->border, kept.end - kept.begin))
            return pk_fail(PK_INVALID,
                           "axis %" PRId64 " has %" PRId64 " cells, too few for pads of %" PRId64
                           " and %" PRId64,
                           node->axes[i], *dim, pad->before[i], pad->after[i]);
        *dim += pad->before[i] + pad->after[i];
    }
    *result = pk_dense_like(input, shape.rank, shape.dims);
    return PK_OK;
}

/* The `count` cells that go before an axis of x, or after it. */
static pk_node lower_border(pk_lowering *lowering, const pk_pad_desc *pad, pk_node x, int axis,
                            int64_t count, bool after) {
    pk_layout like = {pk_lowered_shape(lowering, x), lowering->layouts[lowering->current].type};
    int64_t length = like.shape.dims[axis];
    int64_t skipped = pad->border == PK_BORDER_REFLECT;
    like.shape.dims[axis] = count;
    switch (pad->border) {
    case PK_BORDER_ZEROS:
        return pk_lower_filled(lowering, &like, pad->value);
    case PK_BORDER_CIRCULAR:
        return pk_lower_slice(lowering, x, axis, after ? 0 : length - count, count, 1);
    case PK_BORDER_REPLICATE: {
        pk_node_desc repeat = {PK_OP_BROADCAST, .count = like.shape.rank};
        for (int a = 0; a < like.shape.rank; a++)
            repeat.dims[a] = like.shape.dims[a];
        return pk_lower_on(lowering,
                           pk_lower_slice(lowering, x, axis, after ? length - 1 : 0, 1, 1), repeat);
    }
    default:
        return pk_lower_slice(lowering, x, axis, after ? length - 1 - skipped : count - 1 + skipped,
                              count, -1);
    }
}

static pk_node lower_pad(pk_lowering *lowering, const pk_node_desc *node) {
    const pk_shape *input = pk_source_shape(lowering, node->inputs[0]);
    const pk_pad_desc *pad = &node->pad;
    pk_node x = pk_lowered(lowering, node->inputs[0]);
    for (int i = 0; i < node->count; i++) {
        int axis = (int)(node->axes[i] + input->rank) % input->rank;
        pk_range kept = kept_by(pad, i, input->dims[axis]);
        if (pad->before[i] < 0 || pad->after[i] < 0)
            x = pk_lower_slice(lowering, x, axis, kept.begin, pk_range_size(kept), 1);
        pk_node parts[3];
        int count = 0;
        if (pad->before[i] > 0)
            parts[count++] = lower_border(lowering, pad, x, axis, pad->before[i], false);
        parts[count++] = x;
        if (pad->after[i] > 0)
            parts[count++] = lower_border(lowering, pad, x, axis, pad->after[i], true);
        if (count > 1)
            x = pk_lower_node(
                lowering, (pk_node_desc){PK_OP_CONCATENATE, .inputs = parts, count, .axis = axis});
    }
    return x;
}

static void print_pad(const pk_node_desc *node, pk_text *text) {
    static const char *const names[] = {"", "reflect", "replicate", "circular", "symmetric"};
    for (int i = 0; i < node->count; i++)
        pk_text_add(text, "axis %" PRId64 " = %" PRId64 ":%" PRId64 ", ", node->axes[i],
                    node->pad.before[i], node->pad.after[i]);
    if (node->pad.border == PK_BORDER_ZEROS)
        pk_text_add(text, "value=%g", node->pad.value);
    pk_text_add(text, "%s", names[node->pad.border]);
}

/* Splits a channels-last image into `split`, transposes or expands that, and merges the axes into
 * the result's. So the one copy that this needs moves whole pixels where it can. */
static pk_node rearrange(pk_lowering *lowering, pk_node image, const pk_shape *split,
                         pk_node_desc view) {
    const pk_shape *result = pk_result_shape(lowering);
    int rank = result->rank;
    pk_node_desc to_last = {PK_OP_TRANSPOSE, .count = rank};
    pk_node_desc to_first = to_last;
    pk_shape merged = *result;
    for (int a = 1; a < rank; a++) {
        to_last.axes[a] = a + 1 < rank ? a + 1 : PK_CHANNEL;
        to_first.axes[to_last.axes[a]] = a;
        merged.dims[a] = result->dims[to_last.axes[a]];
    }
    image = pk_lower_reshape(lowering, pk_lower_on(lowering, image, to_last), split);
    image = pk_lower_reshape(lowering, pk_lower_on(lowering, image, view), &merged);
    return pk_lower_on(lowering, image, to_first);
}

static pk_status hold_shuffle(pk_node_desc *node) {
    return pk_check_count("shuffle.block", node->shuffle.block, 1, 1 << 24);
}

static pk_status infer_shuffle(const pk_node_desc *node, const pk_layout *layouts,
                               pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    const int64_t *dims = input->shape.dims;
    int64_t block = node->shuffle.block;
    bool spreads = node->op == PK_OP_DEPTH_TO_SPACE;
    if (input->shape.rank != IMAGE_RANK ||
        (spreads ? dims[PK_CHANNEL] % (block * block) : dims[ROWS] % block + dims[COLUMNS] % block))
        return pk_fail(PK_INVALID,
                       "the input is %s; it must have rank 4, and %s multiple of %" PRId64,
                       pk_dims(&input->shape).text,
                       spreads ? "its channels must be a" : "its rows and columns must each be a",
                       spreads ? block * block : block);
    int64_t shuffled[IMAGE_RANK] = {dims[PK_BATCH], spreads
                                                        ? dims[PK_CHANNEL] / (block * block)
                                                        : times(dims[PK_CHANNEL], block * block)};
    for (int a = ROWS; a <= COLUMNS; a++)
        shuffled[a] = spreads ? times(dims[a], block) : dims[a] / block;
    *result = pk_dense_like(input, IMAGE_RANK, shuffled);
    return PK_OK;
}

static pk_node lower_shuffle(pk_lowering *lowering, const pk_node_desc *node) {
    bool spreads = node->op == PK_OP_DEPTH_TO_SPACE;
    pk_node fused = spreads ? pk_lower_shuffled_conv(lowering, node) : PK_NO_NODE;
    if (fused != PK_NO_NODE)
        return fused;
    /* The large image splits into (batch, y, row, x, column, channel). These are the places of its
     * axes in the split of the deep one. */
    static const int orders[2][6] = {{0, 1, 3, 2, 4, 5}, {0, 1, 4, 2, 5, 3}};
    const int *places = orders[node->shuffle.channels_outermost];
    const int64_t *dims =
        pk_source_shape(lowering, spreads ? lowering->current : node->inputs[0])->dims;
    int64_t block = node->shuffle.block;
    int64_t large[] = {dims[PK_BATCH], dims[ROWS] / block, block, dims[COLUMNS] / block,
                       block,          dims[PK_CHANNEL]};
    pk_shape split = {.rank = 6};
    pk_node_desc order = {PK_OP_TRANSPOSE, .count = 6};
    for (int a = 0; a < 6; a++) {
        split.dims[spreads ? places[a] : a] = large[a];
        order.axes[spreads ? a : places[a]] = spreads ? places[a] : a;
    }
    return rearrange(lowering, pk_lowered(lowering, node->inputs[0]), &split, order);
}

static void print_shuffle(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "%" PRId64 "%s", node->shuffle.block,
                node->shuffle.channels_outermost ? ", channels outermost" : "");
}

static pk_status hold_upsample(pk_node_desc *node) {
    PK_TRY(pk_check_count("count", node->count, 1, (PK_MAX_RANK - PK_SPACE) / 2));
    for (int a = 0; a < node->count; a++)
        PK_TRY(pk_check_element("dims", a, node->dims[a], 1));
    return PK_OK;
}

static pk_status infer_upsample(const pk_node_desc *node, const pk_layout *layouts,
                                pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    pk_shape shape = input->shape;
    if (shape.rank != PK_SPACE + node->count)
        return pk_fail(PK_INVALID, "the input has rank %d; with %d factors it must have rank %d",
                       shape.rank, node->count, PK_SPACE + node->count);
    for (int a = 0; a < node->count; a++)
        shape.dims[PK_SPACE + a] = times(shape.dims[PK_SPACE + a], node->dims[a]);
    *result = pk_dense_like(input, shape.rank, shape.dims);
    return PK_OK;
}

static pk_node lower_upsample(pk_lowering *lowering, const pk_node_desc *node) {
    const int64_t *dims = pk_source_shape(lowering, node->inputs[0])->dims;
    pk_shape split = {.rank = PK_SPACE + 2 * node->count, .dims = {dims[PK_BATCH]}};
    pk_node_desc repeat = {PK_OP_EXPAND, .count = split.rank, .dims = {1, 1, 1, 1, 1, 1, 1, 1}};
    for (int a = 0; a < node->count; a++) {
        split.dims[1 + 2 * a] = dims[PK_SPACE + a];
        split.dims[2 + 2 * a] = 1;
        repeat.dims[2 + 2 * a] = node->dims[a];
    }
    split.dims[split.rank - 1] = dims[PK_CHANNEL];
    return rearrange(lowering, pk_lowered(lowering, node->inputs[0]), &split, repeat);
}

static void print_upsample(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "%s", pk_list(node->count, node->dims).text);
}

const pk_kind pk_rearranging_kinds[PK_OPS] = {
    [PK_OP_PAD] = {"Pad", PK_ROLE_COMPOSITE, 1, hold_pad, .infer = infer_pad, .print = print_pad,
                   .lower = lower_pad},
    [PK_OP_DEPTH_TO_SPACE] = {"DepthToSpace", PK_ROLE_COMPOSITE, 1, hold_shuffle,
                              .infer = infer_shuffle, .print = print_shuffle,
                              .lower = lower_shuffle},
    [PK_OP_SPACE_TO_DEPTH] = {"SpaceToDepth", PK_ROLE_COMPOSITE, 1, hold_shuffle,
                              .infer = infer_shuffle, .print = print_shuffle,
                              .lower = lower_shuffle},
    [PK_OP_UPSAMPLE] = {"Upsample", PK_ROLE_COMPOSITE, 1, hold_upsample, .infer = infer_upsample,
                        .print = print_upsample, .lower = lower_upsample},
};
