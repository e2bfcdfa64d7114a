/* Convolutions, matrix products and pools. */
#include "src/conv/quantized/quantized.h"
#include "src/graph/lowering/lowering.h"
#include "src/shape/text.h"

static pk_status hold_conv(pk_node_desc *node) {
    PK_TRY(pk_check_given("conv", node->conv));
    bool has_open_zero = node->conv->quantized && node->conv->quantized->has_open_zero;
    if (node->input_count != 1 + has_open_zero)
        return pk_fail(
            PK_INVALID,
            "input_count is %d; only a conv with an open zero point takes 2, and it must",
            node->input_count);
    pk_conv_retain(node->conv);
    return PK_OK;
}

static void release_conv(const pk_node_desc *node) {
    pk_conv_destroy(node->conv);
}

/* With fewer output channels than this, the kernels' vectors run along a row of pixels, so a
 * channels-first tensor stays channels-first. */
enum { MANY_CHANNELS = 8 };

static pk_status infer_conv(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    PK_TRY(pk_conv_output_layout(node->conv, &layouts[node->inputs[0]], result));
    if (node->input_count > 1)
        PK_TRY(pk_check_scalar("zero point", &layouts[node->inputs[1]],
                               layouts[node->inputs[0]].type));
    if (result->shape.dims[PK_CHANNEL] >= MANY_CHANNELS)
        result->shape = pk_shape_channels_last(result->shape.rank, result->shape.dims);
    return PK_OK;
}

static void print_conv(const pk_node_desc *node, pk_text *text) {
    const pk_conv *conv = node->conv;
    pk_text_add(text, "%s%" PRId64 " to %" PRId64 ", %s", conv->transposed ? "transposed, " : "",
                conv->in_channels, conv->out_channels,
                pk_list(conv->rank, conv->window.kernel).text);
    if (conv->groups > 1)
        pk_text_add(text, ", groups=%" PRId64, conv->groups);
    if (conv->activation.kind != PK_ACT_NONE) {
        pk_text_add(text, ", ");
        pk_print_activation(&conv->activation, text);
    }
}

/* The share of zeros that trained networks usually have after a ReLU. */
static const float RECTIFIED_ZEROS = 0.6F;

static pk_status plan_sums(const pk_layer_desc *layer, pk_plan **plan) {
    pk_conv_plan_desc desc = {.input = layer->plan.inputs[0],
                              .output = layer->plan.output,
                              .residual = layer->plan.inputs[PK_RESIDUAL],
                              .cold_weights = layer->cold_weights,
                              .cpu = layer->plan.cpu,
                              .input_zeros = layer->is_rectified ? RECTIFIED_ZEROS : 0};
    if (layer->activation.kind != PK_ACT_NONE)
        desc.activation = &layer->activation;
    if (layer->algorithm) {
        pk_conv_plan_desc preferred = desc;
        preferred.algorithm = layer->algorithm;
        pk_status status = pk_conv_plan(layer->node->conv, &preferred, plan);
        if (status != PK_UNSUPPORTED)
            return status;
    }
    return pk_conv_plan(layer->node->conv, &desc, plan);
}

static pk_status plan_conv(const pk_layer_desc *layer, pk_plan **plan) {
    PK_TRY(plan_sums(layer, plan));
    if (!layer->table)
        return PK_OK;
    pk_plan_desc in_place = {
        layer->plan.kernels, layer->plan.cpu, layer->plan.output, 1, {layer->plan.output}};
    pk_recoding how = {PK_RECODE_TABLE, .table = pk_tensor_data(layer->table)};
    pk_plan *table = NULL;
    pk_status status = pk_plan_recode(&how, &in_place, &table);
    if (status == PK_OK)
        pk_conv_plan_end_with(*plan, table);
    else
        pk_plan_destroy(*plan);
    return status;
}

static pk_status hold_pool(pk_node_desc *node) {
    PK_TRY(pk_check_enum("pool.kind", node->pool.kind, PK_POOL_LP));
    if (node->pool.indices)
        return pk_fail(PK_UNSUPPORTED, "pool.indices is set, but a node gives one tensor");
    node->pool.cpu = NULL; /* the graph is planned for one CPU, which pk_compile_desc gives */
    return node->pool.isa ? pk_isa_resolve(node->pool.isa, &node->pool.isa) : PK_OK;
}

static pk_status infer_pool(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    PK_TRY(pk_pool_output_layout(&node->pool, &layouts[node->inputs[0]], result));
    int rank = result->shape.rank - PK_SPACE;
    if (!node->pool.global && rank < PK_MAX_SPATIAL && node->pool.window.kernel[rank] > 1)
        return pk_fail(PK_INVALID, "the kernel has more axes than the input's %d spatial ones",
                       rank);
    return PK_OK;
}

static void print_pool(const pk_node_desc *node, pk_text *text) {
    static const char *const names[] = {"max", "average", "sum", "lp"};
    const int64_t *kernel = node->pool.window.kernel;
    int rank = 0;
    while (rank < PK_MAX_SPATIAL && kernel[rank])
        rank++;
    pk_text_add(text, "%s, %s", names[node->pool.kind],
                node->pool.global ? "global" : pk_list(rank, kernel).text);
}

static pk_status plan_pool(const pk_layer_desc *layer, pk_plan **plan) {
    pk_pool_desc desc = layer->node->pool;
    desc.isa = desc.isa ? desc.isa : layer->plan.kernels->isa;
    desc.cpu = layer->plan.cpu;
    return pk_pool_plan(&desc, layer->plan.inputs, &layer->plan.output, plan);
}

static pk_status hold_linear(pk_node_desc *node) {
    const pk_conv *conv = node->conv;
    PK_TRY(pk_check_given("conv", conv));
    const pk_window *window = &conv->window;
    if (conv->rank != 1 || conv->transposed || conv->quantized || window->kernel[0] > 1 ||
        window->stride[0] > 1 || window->pad_before[0] > 0 || window->pad_after[0] > 0)
        return pk_fail(PK_INVALID, "conv must be a plain float32 one, with one spatial axis, one "
                                   "tap, no stride and no padding");
    return hold_conv(node);
}

static pk_status infer_linear(const pk_node_desc *node, const pk_layout *layouts,
                              pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    pk_shape shape = input->shape;
    PK_TRY(pk_check_float(input));
    if (shape.rank < 1 || shape.dims[shape.rank - 1] != node->conv->in_channels)
        return pk_fail(PK_INVALID, "the input is %s; the weights take a last axis of %" PRId64,
                       pk_dims(&shape).text, node->conv->in_channels);
    shape.dims[shape.rank - 1] = node->conv->out_channels;
    *result = (pk_layout){pk_shape_new(shape.rank, shape.dims), PK_FLOAT32, 0};
    return PK_OK;
}

static pk_node lower_linear(pk_lowering *lowering, const pk_node_desc *node) {
    pk_node columns = pk_columns_of(lowering, node->inputs[0]);
    return pk_from_columns(
        lowering, pk_lower_on(lowering, columns, (pk_node_desc){PK_OP_CONV, .conv = node->conv}));
}

static pk_status infer_retime(const pk_node_desc *node, const pk_layout *layouts,
                              pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    *result = pk_dense_like(input, input->shape.rank, input->shape.dims);
    if (node->op == PK_OP_FILTER) {
        result->shape.dims[PK_CHANNEL] = node->conv->out_channels;
        result->shape = pk_shape_new(result->shape.rank, result->shape.dims);
    }
    return PK_OK;
}

const pk_kind pk_window_kinds[PK_OPS] = {
    [PK_OP_RETIME] = {"Retime", PK_ROLE_COMPUTE, 1, .infer = infer_retime},
    [PK_OP_FILTER] = {"Filter", PK_ROLE_COMPUTE, 1, .infer = infer_retime},
    [PK_OP_CONV] = {"Conv", PK_ROLE_COMPUTE, 1, hold_conv, release_conv, infer_conv,
                    .print = print_conv, PK_TAKES_RESIDUAL | PK_TAKES_ACTIVATION | PK_TAKES_TABLE,
                    plan_conv, pk_lower_conv, 1},
    [PK_OP_LINEAR] = {"Linear", PK_ROLE_COMPOSITE, 1, hold_linear, release_conv, infer_linear,
                      .print = print_conv, .lower = lower_linear},
    [PK_OP_POOL] = {"Pool", PK_ROLE_COMPUTE, 1, hold_pool, .infer = infer_pool, .print = print_pool,
                    .plan = plan_pool},
};
