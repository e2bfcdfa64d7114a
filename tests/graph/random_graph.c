#include "tests/graph/random_graph.h"

#include "common/integer.h"

typedef struct {
    pk_graph *graph;
    pk_random *random;
    const char *isa;
    pk_node inputs[3];
    pk_shape shape; /* of the first input */
    pk_type type;   /* the same */
    pk_node_desc desc;
} draft;

static pk_layout layout_of(const pk_graph *graph, pk_node node) {
    pk_layout layout = {0};
    (void)pk_graph_infer_shape(graph, NULL, node, &layout);
    return layout;
}

static int64_t any_axis(const draft *node) {
    return pk_random_int(node->random, -node->shape.rank, pk_max(node->shape.rank - 1, 0));
}

static void draw_source(draft *node) {
    pk_node_desc *desc = &node->desc;
    int skipped = pk_random_chance(node->random, 25) && node->shape.rank > 0;
    bool shrinks = pk_random_chance(node->random, 50);
    desc->count = node->shape.rank - skipped;
    for (int a = 0; a < desc->count; a++)
        desc->dims[a] =
            shrinks && pk_random_chance(node->random, 60) ? 1 : node->shape.dims[a + skipped];
    desc->fill = (pk_fill){.kind = PK_FILL_RANDOM, .seed = pk_graph_node_count(node->graph)};
    desc->type = node->type;
    pk_layout layout = {pk_shape_new(desc->count, desc->dims), node->type};
    if (desc->op == PK_OP_CONSTANT && pk_shape_size(&layout.shape) < 1 << 14) {
        assert_ok(pk_tensor_create(&layout, &desc->tensor));
        assert_ok(pk_fill_buffer(&desc->fill, &layout, pk_tensor_data(desc->tensor)));
    }
}

static void draw_dims(draft *node) {
    pk_node_desc *desc = &node->desc;
    if (desc->op == PK_OP_RESHAPE) {
        desc->count = (int)pk_random_int(node->random, 1, 5);
        for (int a = 0; a < desc->count; a++)
            desc->dims[a] = pk_random_pick(node->random, PK_SAME_DIM, PK_SAME_DIM, 1, 2, 3);
        desc->dims[pk_random_int(node->random, 0, desc->count - 1)] = -1;
        return;
    }
    desc->count = node->shape.rank;
    for (int a = 0; a < desc->count; a++)
        desc->dims[a] =
            node->shape.dims[a] == 1 ? pk_random_int(node->random, 1, 2) : node->shape.dims[a];
}

static void draw_axes(draft *node) {
    pk_node_desc *desc = &node->desc;
    bool permutes = desc->op == PK_OP_TRANSPOSE || desc->op == PK_OP_PERMUTE;
    desc->count = permutes ? node->shape.rank : (int)pk_random_int(node->random, 0, 2);
    for (int i = 0; i < desc->count; i++) {
        int64_t other = pk_random_int(node->random, 0, i);
        desc->axes[i] = permutes ? desc->axes[other] : any_axis(node);
        if (permutes)
            desc->axes[other] = i;
        desc->slices[i] = pk_random_chance(node->random, 20)
                              ? (pk_slice){INT64_MAX, INT64_MIN, -pk_random_int(node->random, 1, 2)}
                              : (pk_slice){pk_random_pick(node->random, 0, 0, 1, -4),
                                           pk_random_pick(node->random, 99, 99, 8, -1),
                                           pk_random_pick(node->random, 0, 1, 2)};
    }
}

static pk_window draw_window(draft *node, int64_t kernel) {
    pk_window window = {0};
    int64_t stride = pk_random_pick(node->random, 1, 1, 1, 2);
    int64_t dilation = pk_random_pick(node->random, 1, 1, 1, 2);
    int64_t pad = pk_random_chance(node->random, 80) ? kernel / 2 * dilation
                                                     : pk_random_int(node->random, 0, 4);
    for (int a = 0; a < pk_min(node->shape.rank - 2, PK_MAX_SPATIAL); a++) {
        window.kernel[a] = kernel;
        window.stride[a] = stride;
        window.dilation[a] = dilation;
        window.pad_before[a] = window.pad_after[a] = pad;
    }
    return window;
}

static void draw_conv(draft *node) {
    int64_t in = node->shape.dims[1];
    if (node->shape.rank < 3 || node->shape.rank > 5 || in < 1 || in > 64)
        return;
    int64_t kernel = pk_random_pick(node->random, 1, 1, 3, 3, 2);
    int64_t out = pk_random_pick(node->random, in, in, in, 3, 16, 24);
    pk_conv_desc desc = {.window = draw_window(node, kernel),
                         .groups = out == in && pk_random_chance(node->random, 40) ? in : 1,
                         .border = pk_random_chance(node->random, 10)
                                       ? (pk_border)pk_random_int(node->random, 1, 3)
                                       : PK_BORDER_ZEROS,
                         .activation.kind = pk_random_chance(node->random, 15),
                         .transposed = pk_random_chance(node->random, 12),
                         .isa = node->isa};
    (void)new_conv(desc, node->shape.rank - 2, in, out, kernel, &node->desc.conv);
}

static void draw_resize(draft *node) {
    pk_resize_desc *resize = &node->desc.resize;
    resize->coordinates = pk_random_int(node->random, 0, PK_COORDINATES_HALF_PIXEL_OR_FIRST);
    resize->float32_product = pk_random_chance(node->random, 50);
    for (int i = 0; i < 2; i++) {
        int64_t size = pk_clamp(node->shape.dims[2 + i], 1, 20);
        if (pk_random_chance(node->random, 50))
            resize->size[i] =
                pk_random_pick(node->random, 0, size, 2 * size, size / 2, size + 3, 1, i ? 131 : 5);
        else
            resize->scale[i] = (double)pk_random_pick(node->random, 10, 20, 20, 11, 23, 7, 3) / 10;
    }
}

/* Partners have the first input's dims and size of element, where some node has. */
static void draw_partners(draft *node) {
    bool joins = node->desc.op == PK_OP_CONCATENATE || node->desc.op == PK_OP_STACK;
    node->desc.input_count = joins ? (int)pk_random_pick(node->random, 2, 2, 3, 1) : 2;
    for (int i = 1; i < node->desc.input_count; i++)
        for (int tries = (int)pk_random_pick(node->random, 6, 6, 1); tries > 0; tries--) {
            node->inputs[i] =
                (pk_node)pk_random_int(node->random, 0, pk_graph_node_count(node->graph) - 1);
            pk_layout other = layout_of(node->graph, node->inputs[i]);
            if (pk_shape_equal(&other.shape, &node->shape) &&
                pk_type_size(other.type) == pk_type_size(node->type))
                break;
        }
}

/* Powers of two among the scales make ties. */
static pk_encoding draw_encoding(draft *node, pk_type type) {
    float scale = 1.0F / (float)pk_random_pick(node->random, 64, 128, 50, 77, 255);
    int64_t zero = pk_random_pick(node->random, 128, 128, 0, 255, 97);
    return (pk_encoding){type, scale, (int32_t)(type == PK_INT8 ? zero + INT8_MIN : zero)};
}

static void draw_recoding(draft *node) {
    pk_node_desc *desc = &node->desc;
    if (desc->op == PK_OP_QUANTIZED_ADD) {
        draw_partners(node);
        if (pk_random_chance(node->random, 50)) /* a neighbour, which may broadcast */
            node->inputs[1] = (pk_node)pk_max(node->inputs[0] - 1, 0);
    }
    for (int i = 0; i < 2; i++)
        desc->from[i] = draw_encoding(node, layout_of(node->graph, node->inputs[i]).type);
    desc->to = draw_encoding(node, pk_random_pick(node->random, PK_INT8, PK_UINT8));
    desc->activation = (pk_activation){pk_random_pick(node->random, PK_ACT_NONE, PK_ACT_NONE,
                                                      PK_ACT_RELU, PK_ACT_RELU6, PK_ACT_CLAMP),
                                       -1, 0.5F};
}

static pk_op draw_layer(draft *node) {
    if (node->type != PK_FLOAT32)
        return pk_random_pick(node->random, PK_OP_DEQUANTIZE, PK_OP_DEQUANTIZE, PK_OP_QUANTIZED_ADD,
                              PK_OP_QUANTIZED_ADD, PK_OP_POOL, PK_OP_CONCATENATE, PK_OP_CONSTANT);
    return pk_random_pick(node->random, PK_OP_CONV, PK_OP_CONV, PK_OP_CONV, PK_OP_POOL, PK_OP_ADD,
                          PK_OP_ADD, PK_OP_ACTIVATION, PK_OP_ACTIVATION, PK_OP_CONCATENATE,
                          PK_OP_INTERPOLATE, PK_OP_QUANTIZE);
}

static void draw_fields(draft *node) {
    pk_node_desc *desc = &node->desc;
    desc->axis = pk_random_chance(node->random, 50) ? 1 : any_axis(node);
    desc->last_axis = any_axis(node);
    if (desc->op <= PK_OP_CONSTANT)
        draw_source(node);
    else if (desc->op == PK_OP_RESHAPE || desc->op == PK_OP_BROADCAST || desc->op == PK_OP_EXPAND)
        draw_dims(node);
    else if (desc->op <= PK_OP_SLICE)
        draw_axes(node);
    else if (desc->op == PK_OP_CONV)
        draw_conv(node);
    else if (desc->op == PK_OP_POOL) /* a max with no live tap would be infinite */
        desc->pool = (pk_pool_desc){PK_POOL_AVERAGE, draw_window(node, 3),
                                    .global = pk_random_chance(node->random, 15)};
    else if (desc->op == PK_OP_ACTIVATION)
        desc->activation =
            (pk_activation){pk_random_int(node->random, 0, PK_ACT_GELU), -1, 0.5F, 0.2F};
    else if (desc->op == PK_OP_INTERPOLATE)
        draw_resize(node);
    else if (desc->op >= PK_OP_QUANTIZE)
        draw_recoding(node);
    else
        draw_partners(node);
}

pk_graph *random_graph(pk_random *random, const char *isa,
                       void (*spoil)(pk_random *random, pk_node_desc *desc)) {
    pk_graph *graph = new_graph();
    int64_t rank = pk_random_pick(random, 4, 4, 4, 3, 5);
    add_node(graph, (pk_node_desc){.count = (int)rank,
                                   .dims = {pk_random_pick(random, 1, 1, 2),
                                            pk_random_pick(random, 8, 16, 3, 17, 1),
                                            pk_random_int(random, 1, rank == 3 ? 90 : 18),
                                            pk_random_int(random, 1, 7), 2},
                                   .fill = {.kind = PK_FILL_RANDOM}});
    int layers = (int)pk_random_pick(random, 20, 60, 95);
    for (int64_t left = pk_random_int(random, 1, MOST_NODES - 1); left > 0; left--) {
        draft node = {graph, random, isa};
        node.inputs[0] = (pk_node)pk_max(0, pk_graph_node_count(graph) -
                                                pk_random_pick(random, 1, 1, 1, 1, 2, 4));
        pk_layout first = layout_of(graph, node.inputs[0]);
        node.shape = first.shape;
        node.type = first.type;
        node.desc.inputs = node.inputs;
        node.desc.op = pk_random_chance(random, layers)
                           ? draw_layer(&node)
                           : pk_random_int(random, 0, PK_OP_ACTIVATION);
        draw_fields(&node);
        if (spoil)
            spoil(random, &node.desc);
        int count = pk_graph_node_count(graph);
        pk_node added = -1;
        bool ok = pk_graph_add(graph, &node.desc, &added) == PK_OK;
        assert_int_equal(added, ok ? count : -1);
        assert_int_equal(pk_graph_node_count(graph), count + ok);
        pk_conv_destroy(node.desc.conv);
        pk_tensor_release(node.desc.tensor);
    }
    return graph;
}
