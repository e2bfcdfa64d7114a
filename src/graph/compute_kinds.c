/* The nodes that compute in float32, and pooling. */
#include "src/base/activation.h"
#include "src/conv/conv.h"
#include "src/elementwise/elementwise.h"
#include "src/graph/kind.h"
#include "src/shape/text.h"

static void print_activation(const pk_activation *activation, pk_text *text) {
    static const char *const names[] = {"none",    "relu", "relu6", "clamp",      "leaky_relu",
                                        "sigmoid", "tanh", "silu",  "hard_swish", "gelu"};
    pk_text_add(text, "%s", names[activation->kind]);
    if (activation->kind == PK_ACT_CLAMP)
        pk_text_add(text, " %g..%g", activation->min, activation->max);
    if (activation->kind == PK_ACT_LEAKY_RELU)
        pk_text_add(text, " %g", activation->slope);
}

static pk_status hold_conv(pk_node_desc *node) {
    PK_TRY(pk_check_given("conv", node->conv));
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
        print_activation(&conv->activation, text);
    }
}

/* The share of zeros that trained networks usually have after a ReLU. */
static const float RECTIFIED_ZEROS = 0.6F;

static pk_status plan_conv(const pk_layer_desc *layer, pk_plan **plan) {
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

static pk_status infer_elementwise(const pk_node_desc *node, const pk_layout *layouts,
                                   pk_layout *result) {
    return pk_infer_broadcast(node, layouts, NULL, result);
}

static pk_status plan_binary(const pk_layer_desc *layer, pk_plan **plan) {
    static const pk_combine_op ops[] = {[PK_OP_ADD] = PK_COMBINE_ADD,
                                        [PK_OP_MULTIPLY] = PK_COMBINE_MULTIPLY,
                                        [PK_OP_DIVIDE] = PK_COMBINE_DIVIDE};
    return pk_plan_combine(ops[layer->node->op], &layer->activation, &layer->plan, plan);
}

static pk_status hold_activation(pk_node_desc *node) {
    pk_activation resolved;
    return pk_activation_resolve(&node->activation, &resolved);
}

static void print_activation_node(const pk_node_desc *node, pk_text *text) {
    print_activation(&node->activation, text);
}

static pk_status plan_activation(const pk_layer_desc *layer, pk_plan **plan) {
    return pk_plan_combine(PK_COMBINE_FIRST, &layer->node->activation, &layer->plan, plan);
}

const pk_kind pk_compute_kinds[PK_OPS] = {
    [PK_OP_CONV] = {"Conv", PK_ROLE_COMPUTE, 1, hold_conv, release_conv, infer_conv,
                    .print = print_conv, PK_TAKES_RESIDUAL | PK_TAKES_ACTIVATION, plan_conv},
    [PK_OP_POOL] = {"Pool", PK_ROLE_COMPUTE, 1, hold_pool, .infer = infer_pool, .print = print_pool,
                    .plan = plan_pool},
    [PK_OP_ADD] = {"Add", PK_ROLE_COMPUTE, 2, .infer = infer_elementwise,
                   .epilogue = PK_TAKES_ACTIVATION, .plan = plan_binary},
    [PK_OP_MULTIPLY] = {"Multiply", PK_ROLE_COMPUTE, 2, .infer = infer_elementwise,
                        .epilogue = PK_TAKES_ACTIVATION, .plan = plan_binary},
    [PK_OP_DIVIDE] = {"Divide", PK_ROLE_COMPUTE, 2, .infer = infer_elementwise,
                      .epilogue = PK_TAKES_ACTIVATION, .plan = plan_binary},
    [PK_OP_ACTIVATION] = {"Activation", PK_ROLE_COMPUTE, 1, hold_activation,
                          .infer = infer_elementwise, .print = print_activation_node,
                          .plan = plan_activation},
};
