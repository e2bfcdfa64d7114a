#include "src/graph/lowering/lowering.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/shape/derive.h"

bool pk_lowering_check(pk_lowering *lowering, pk_status status) {
    if (lowering->status == PK_OK)
        lowering->status = status;
    return lowering->status == PK_OK;
}

pk_node pk_lower_node(pk_lowering *lowering, pk_node_desc desc) {
    pk_compiler *compiler = lowering->compiler;
    pk_node next = compiler->graph->count;
    desc.name = NULL;
    if (lowering->status != PK_OK ||
        !pk_lowering_check(lowering, pk_reserve(&compiler->origins, sizeof(pk_node), next)) ||
        !pk_lowering_check(lowering, pk_reserve(&lowering->mappings, sizeof(void *), next)) ||
        !pk_lowering_check(lowering, pk_graph_append(compiler->graph, &desc)))
        return 0;
    compiler->origins[next] = lowering->current;
    lowering->mappings[next] = NULL;
    pk_map_node(lowering, next);
    return next;
}

pk_node pk_lower_on(pk_lowering *lowering, pk_node input, pk_node_desc desc) {
    desc.inputs = &input;
    desc.input_count = 1;
    return pk_lower_node(lowering, desc);
}

pk_node pk_lower_pair(pk_lowering *lowering, pk_op op, pk_node a, pk_node b) {
    return pk_lower_node(lowering, (pk_node_desc){op, .inputs = (pk_node[]){a, b}, 2});
}

pk_node pk_lower_reshape(pk_lowering *lowering, pk_node input, const pk_shape *shape) {
    if (lowering->status != PK_OK)
        return 0;
    const pk_graph *graph = lowering->compiler->graph;
    if (pk_same_dims(&graph->layouts[input].shape, shape))
        return input;
    const pk_node_desc *before = graph->nodes[input];
    if (before->op == PK_OP_RESHAPE &&
        pk_same_dims(&graph->layouts[before->inputs[0]].shape, shape))
        return before->inputs[0];
    pk_node_desc desc = {PK_OP_RESHAPE, .count = shape->rank};
    memcpy(desc.dims, shape->dims, sizeof desc.dims);
    return pk_lower_on(lowering, input, desc);
}

pk_node pk_lower_slice(pk_lowering *lowering, pk_node input, int axis, int64_t first, int64_t count,
                       int64_t step) {
    int64_t stop = first + count * step;
    return pk_lower_on(lowering, input,
                       (pk_node_desc){PK_OP_SLICE, .count = 1, .axes = {axis},
                                      .slices = {{first, stop < 0 ? INT64_MIN : stop, step}}});
}

pk_node pk_lower_filled(pk_lowering *lowering, const pk_layout *like, float value) {
    pk_node_desc constant = {PK_OP_CONSTANT};
    pk_layout one = {pk_shape_new(0, NULL), like->type, 0};
    if (!pk_lowering_check(lowering, pk_tensor_create(&one, &constant.tensor))) {
        pk_tensor_release(constant.tensor);
        return 0;
    }
    memset(pk_tensor_data(constant.tensor), 0, pk_type_size(like->type));
    if (like->type == PK_FLOAT32)
        *(float *)pk_tensor_data(constant.tensor) = value;
    pk_node element = pk_lower_node(lowering, constant);
    pk_tensor_release(constant.tensor);
    pk_node_desc spread = {PK_OP_BROADCAST, .count = like->shape.rank};
    memcpy(spread.dims, like->shape.dims, sizeof spread.dims);
    return pk_lower_on(lowering, element, spread);
}

static pk_node lower_input(pk_lowering *lowering, const pk_node_desc *node) {
    pk_node input = pk_lower_node(lowering, (pk_node_desc){PK_OP_INPUT, .type = node->type});
    if (lowering->status == PK_OK)
        lowering->compiler->graph->layouts[input] = lowering->layouts[lowering->current];
    return input;
}

static pk_node copy_node(pk_lowering *lowering, const pk_node_desc *node) {
    pk_node *inputs = pk_alloc((size_t)node->input_count + 1, sizeof *inputs);
    if (!pk_lowering_check(lowering, pk_check_memory(inputs)))
        return 0;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = pk_lowered(lowering, node->inputs[i]);
    pk_node_desc copy = *node;
    copy.inputs = inputs;
    pk_node result = pk_lower_node(lowering, copy);
    pk_free(inputs);
    return result;
}

static pk_node lower_source(pk_lowering *lowering, const pk_node_desc *node) {
    const pk_layout *result = &lowering->layouts[lowering->current];
    if (node->op == PK_OP_INPUT)
        return lower_input(lowering, node);
    if (lowering->uses[lowering->current] == 0)
        return PK_NO_NODE;
    const pk_stream_hooks *stream = lowering->compiler->stream;
    pk_node streamed = stream ? stream->lower(lowering, node) : PK_NO_NODE;
    if (streamed != PK_NO_NODE)
        return streamed;
    if (!pk_kind_of(node->op)->lower)
        return copy_node(lowering, node);
    return pk_shape_size(&result->shape) == 0 ? pk_lower_filled(lowering, result, 0)
                                              : pk_kind_of(node->op)->lower(lowering, node);
}

static pk_status lower_all(pk_lowering *lowering) {
    pk_compiler *compiler = lowering->compiler;
    PK_TRY(pk_graph_create(&compiler->graph));
    compiler->graph->infer = compiler->source->infer;
    for (pk_node n = 0; n < compiler->source->count; n++) {
        lowering->current = n;
        lowering->columns[n] = PK_NO_NODE;
        lowering->results[n] = lower_source(lowering, pk_source_node(lowering, n));
        PK_TRY(pk_blame(pk_source_node(lowering, n), n, lowering->status));
    }
    for (int i = 0; i < compiler->desc->output_count; i++)
        compiler->outputs[i] = pk_lowered(lowering, compiler->desc->outputs[i]);
    return PK_OK;
}

pk_status pk_lower_graph(pk_compiler *compiler, const pk_layout *layouts, const int *uses) {
    size_t count = (size_t)compiler->source->count;
    pk_node *tables = pk_alloc_zeroed(2 * count, sizeof(pk_node));
    compiler->outputs = pk_alloc((size_t)compiler->desc->output_count, sizeof(pk_node));
    pk_status status = PK_NO_MEMORY;
    if (tables && compiler->outputs) {
        pk_lowering lowering = {compiler, PK_OK, 0, layouts, uses, tables, tables + count};
        status = lower_all(&lowering);
        for (pk_node n = 0; lowering.mappings && n < compiler->graph->count; n++)
            pk_free(lowering.mappings[n]);
        pk_free(lowering.mappings);
    }
    pk_free(tables);
    return status;
}
