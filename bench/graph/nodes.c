/* Layers as a graph's nodes. */
#include "graph/blocks.h"
#include "support.h"

static pk_node add_node(pk_graph *graph, pk_node_desc desc) {
    pk_node node = 0;
    require(pk_graph_add(graph, &desc, &node));
    return node;
}

static pk_node add_conv(pk_graph *graph, pk_node x, const block_layer *layer) {
    int64_t kernel = layer->depthwise ? 3 : 1;
    int64_t pad = kernel / 2;
    pk_conv_desc desc = {.weights = layer->weights,
                         .weight_shape =
                             pk_nchw(layer->out, layer->depthwise ? 1 : layer->in, kernel, kernel),
                         .bias = layer->bias,
                         .window = {.stride = {layer->stride, layer->stride},
                                    .pad_before = {pad, pad},
                                    .pad_after = {pad, pad}},
                         .groups = layer->depthwise ? layer->in : 1};
    pk_conv *conv = NULL;
    require(pk_conv_create(&desc, &conv));
    pk_node node = add_node(graph, (pk_node_desc){PK_OP_CONV, .inputs = &x, .conv = conv});
    pk_conv_destroy(conv);
    return node;
}

pk_node add_input(pk_graph *graph) {
    return add_node(graph, (pk_node_desc){PK_OP_INPUT, .count = 4, .dims = {-1, -1, -1, -1}});
}

pk_node add_layer_nodes(pk_graph *graph, const block_layer *layer, pk_node x, pk_node residual) {
    x = add_conv(graph, x, layer);
    if (layer->residual)
        x = add_node(graph, (pk_node_desc){PK_OP_ADD, .inputs = (pk_node[]){x, residual}});
    if (layer->relu6)
        x = add_node(graph,
                     (pk_node_desc){PK_OP_ACTIVATION, .inputs = &x, .activation = {PK_ACT_RELU6}});
    return x;
}
