/* Building a graph, and asking it about shapes. */
#include "src/graph/graph.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/shape/derive.h"

enum { MOST_ITEMS = 1 << 24 };

pk_status pk_reserve(void *array_pointer, size_t size, int count) {
    if (count >= MOST_ITEMS)
        return pk_fail(PK_TOO_LARGE, "the graph passes the limit of 2^24 nodes or plans");
    return pk_grow(array_pointer, size, count);
}

pk_status pk_graph_create(pk_graph **graph) {
    PK_REQUIRE(graph);
    pk_graph *made = pk_alloc_zeroed(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    made->infer = pk_infer_node;
    *graph = made;
    return PK_OK;
}

static void release_node(pk_node_desc *node) {
    if (pk_kind_of(node->op)->release)
        pk_kind_of(node->op)->release(node);
    pk_free(node);
}

void pk_graph_destroy(pk_graph *graph) {
    if (!graph)
        return;
    for (pk_node n = 0; n < graph->count; n++)
        release_node(graph->nodes[n]);
    pk_free(graph->nodes);
    pk_free(graph->layouts);
    pk_free(graph);
}

pk_status pk_graph_check_node(const pk_graph *graph, pk_node node) {
    PK_REQUIRE(graph);
    if (node < 0 || node >= graph->count)
        return pk_fail(PK_INVALID, "node %d is unknown: the graph has %d nodes", node,
                       graph->count);
    return PK_OK;
}

pk_status pk_blame(const pk_node_desc *desc, pk_node node, pk_status status) {
    if (status == PK_OK)
        return PK_OK;
    if (desc->name)
        return pk_fail(status, "node %d (%s \"%.100s\"): %s", node, pk_op_name(desc->op),
                       desc->name, pk_last_error());
    return pk_fail(status, "node %d (%s): %s", node, pk_op_name(desc->op), pk_last_error());
}

pk_status pk_infer_node(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    for (int i = 0; i < node->input_count; i++)
        if (layouts[node->inputs[i]].shape.rank < 0) {
            *result = (pk_layout){.shape.rank = -1};
            return PK_OK;
        }
    const pk_kind *kind = pk_kind_of(node->op);
    if (kind->derive) {
        const pk_layout *input = &layouts[node->inputs[0]];
        *result = *input;
        PK_TRY(kind->derive(node, &input->shape, &result->shape));
        pk_shape view = result->shape;
        if (kind->role == PK_ROLE_RESHAPE)
            result->shape =
                pk_shape_restride(&input->shape, &view) ? view : pk_shape_new(view.rank, view.dims);
    } else {
        PK_TRY(kind->infer(node, layouts, result));
    }
    return kind->role == PK_ROLE_SOURCE ? PK_OK : pk_shape_check(&result->shape);
}

static pk_status check_desc(const pk_graph *graph, const pk_node_desc *desc) {
    const pk_kind *kind = pk_kind_of(desc->op);
    if (desc->count < 0 || desc->count > PK_MAX_RANK)
        return pk_fail(PK_INVALID, "count is %d; it must be 0 to %d", desc->count, PK_MAX_RANK);
    PK_TRY(pk_check_count("input_count", desc->input_count, kind->role == PK_ROLE_JOIN, INT64_MAX));
    int most = kind->inputs + kind->optional_inputs;
    if (kind->role != PK_ROLE_JOIN &&
        (desc->input_count < kind->inputs || desc->input_count > most))
        return pk_fail(PK_INVALID, "input_count is %d; it must be %s%d", desc->input_count,
                       kind->optional_inputs ? "at most " : "", most);
    PK_TRY(pk_check_given("inputs", desc->inputs || desc->input_count == 0));
    for (int i = 0; i < desc->input_count; i++)
        PK_TRY(pk_graph_check_node(graph, desc->inputs[i]));
    return PK_OK;
}

static pk_status hold_node(const pk_node_desc *desc, pk_node_desc **held) {
    size_t input_bytes = (size_t)desc->input_count * sizeof(pk_node);
    size_t name_bytes = desc->name ? strlen(desc->name) + 1 : 0;
    pk_node_desc *node = pk_alloc(1, sizeof *node + input_bytes + name_bytes);
    PK_TRY(pk_check_memory(node));
    char *tail = (char *)(node + 1);
    *node = *desc;
    node->inputs = input_bytes ? memcpy(tail, desc->inputs, input_bytes) : NULL;
    node->name = name_bytes ? memcpy(tail + input_bytes, desc->name, name_bytes) : NULL;
    pk_status status = pk_kind_of(node->op)->hold ? pk_kind_of(node->op)->hold(node) : PK_OK;
    if (status == PK_OK)
        *held = node;
    else
        pk_free(node);
    return status;
}

pk_status pk_graph_append(pk_graph *graph, const pk_node_desc *desc) {
    pk_node_desc *node = NULL;
    PK_TRY(check_desc(graph, desc));
    PK_TRY(pk_reserve(&graph->nodes, sizeof(pk_node_desc *), graph->count));
    PK_TRY(pk_reserve(&graph->layouts, sizeof(pk_layout), graph->count));
    PK_TRY(hold_node(desc, &node));
    pk_status status = graph->infer(node, graph->layouts, &graph->layouts[graph->count]);
    if (status != PK_OK) {
        release_node(node);
        return status;
    }
    graph->nodes[graph->count++] = node;
    graph->input_count += node->op == PK_OP_INPUT;
    return PK_OK;
}

pk_status pk_graph_add(pk_graph *graph, const pk_node_desc *desc, pk_node *node) {
    PK_REQUIRE(graph, desc, node);
    if (!pk_op_name(desc->op))
        return pk_fail(PK_INVALID, "node %d: op is %d, which is unknown", graph->count,
                       (int)desc->op);
    pk_node_desc given = *desc;
    pk_node next = graph->count;
    if (given.input_count == 0)
        given.input_count = pk_kind_of(given.op)->inputs;
    PK_TRY(pk_blame(desc, next, pk_graph_append(graph, &given)));
    *node = next;
    return PK_OK;
}

int pk_graph_node_count(const pk_graph *graph) {
    return graph ? graph->count : 0;
}

int pk_graph_input_count(const pk_graph *graph) {
    return graph ? graph->input_count : 0;
}

pk_status pk_graph_node(const pk_graph *graph, pk_node node, const pk_node_desc **desc) {
    PK_TRY(pk_graph_check_node(graph, node));
    PK_REQUIRE(desc);
    *desc = graph->nodes[node];
    return PK_OK;
}

void pk_graph_count_uses(const pk_graph *graph, int *uses) {
    for (pk_node n = graph->count - 1; n >= 0; n--)
        for (int i = 0; uses[n] > 0 && i < graph->nodes[n]->input_count; i++)
            uses[graph->nodes[n]->inputs[i]]++;
}

static pk_status bind_input(const pk_graph *graph, pk_node n, const pk_layout *given,
                            pk_layout *layout) {
    const pk_node_desc *node = graph->nodes[n];
    if (!given || given->shape.rank == 0) {
        *layout = graph->layouts[n];
        return layout->shape.rank < 0 ? pk_fail(PK_INVALID, "a dim is unknown, and none is given")
                                      : PK_OK;
    }
    PK_TRY(pk_layout_check("layout", given));
    if (given->type != node->type || given->shape.rank != node->count)
        return pk_fail(PK_INVALID, "it is given as %s of rank %d; it must be %s of rank %d",
                       pk_type_name(given->type), given->shape.rank, pk_type_name(node->type),
                       node->count);
    if (given->channel_block)
        return pk_fail(PK_UNSUPPORTED, "it is given a channel block, which a graph does not take");
    PK_TRY(pk_check_strides("layout", &given->shape));
    *layout = *given;
    layout->shape.has_strides = true; /* for the views that are made of it */
    return PK_OK;
}

pk_status pk_graph_infer(const pk_graph *graph, const pk_layout *inputs, const int *uses,
                         pk_layout *layouts) {
    int input = 0;
    for (pk_node n = 0; n < graph->count; n++) {
        const pk_node_desc *node = graph->nodes[n];
        pk_status status = PK_OK;
        if (node->op == PK_OP_INPUT)
            status = bind_input(graph, n, inputs ? &inputs[input++] : NULL, &layouts[n]);
        else if (uses[n] > 0)
            status = graph->infer(node, layouts, &layouts[n]);
        PK_TRY(pk_blame(node, n, status));
    }
    return PK_OK;
}

/* Nonzero for the node and all that it depends on; NULL without memory. */
static int *uses_by(const pk_graph *graph, pk_node node) {
    int *uses = pk_alloc_zeroed((size_t)graph->count, sizeof *uses);
    if (uses) {
        uses[node] = 1;
        pk_graph_count_uses(graph, uses);
    }
    return uses;
}

static pk_status infer_afresh(const pk_graph *graph, const pk_layout *inputs, pk_node node,
                              pk_layout *layout) {
    int *uses = uses_by(graph, node);
    pk_layout *layouts = uses ? pk_alloc((size_t)graph->count, sizeof *layouts) : NULL;
    pk_status status = layouts ? pk_graph_infer(graph, inputs, uses, layouts) : PK_NO_MEMORY;
    if (status == PK_OK)
        *layout = layouts[node];
    pk_free(layouts);
    pk_free(uses);
    return status;
}

pk_status pk_graph_infer_shape(const pk_graph *graph, const pk_layout *inputs, pk_node node,
                               pk_layout *layout) {
    PK_TRY(pk_graph_check_node(graph, node));
    PK_REQUIRE(layout);
    pk_layout found = graph->layouts[node];
    if (inputs || found.shape.rank < 0)
        PK_TRY(infer_afresh(graph, inputs, node, &found));
    *layout = (pk_layout){pk_shape_new(found.shape.rank, found.shape.dims), found.type, 0};
    return PK_OK;
}

pk_status pk_graph_topological_sort(const pk_graph *graph, pk_node node, pk_node *order,
                                    int *count) {
    PK_TRY(pk_graph_check_node(graph, node));
    PK_REQUIRE(order, count);
    int *uses = uses_by(graph, node);
    PK_TRY(pk_check_memory(uses));
    *count = 0;
    for (pk_node n = 0; n <= node; n++)
        if (uses[n] > 0)
            order[(*count)++] = n;
    pk_free(uses);
    return PK_OK;
}

static pk_status fill_input(const pk_graph *graph, pk_node n, pk_tensor **tensor) {
    const pk_fill *fill = &graph->nodes[n]->fill;
    pk_layout layout;
    if (fill->kind == PK_FILL_EXTERNAL)
        return pk_fail(PK_INVALID, "it is external, so it has no fill to make it from");
    PK_TRY(bind_input(graph, n, NULL, &layout));
    PK_TRY(pk_tensor_create(&layout, tensor));
    return pk_fill_buffer(fill, &layout, pk_tensor_data(*tensor));
}

pk_status pk_graph_from_fills(const pk_graph *graph, pk_tensor **inputs) {
    PK_REQUIRE(graph);
    PK_TRY(pk_check_given("inputs", inputs || graph->input_count == 0));
    pk_tensor **made = pk_alloc_zeroed((size_t)graph->input_count, sizeof(pk_tensor *));
    pk_status status = made ? PK_OK : PK_NO_MEMORY;
    int count = 0;
    for (pk_node n = 0; status == PK_OK && count < graph->input_count; n++)
        if (graph->nodes[n]->op == PK_OP_INPUT)
            status = pk_blame(graph->nodes[n], n, fill_input(graph, n, &made[count++]));
    for (int i = 0; i < count; i++) {
        if (status == PK_OK)
            inputs[i] = made[i];
        else
            pk_tensor_release(made[i]);
    }
    pk_free(made);
    return status;
}
