/* Element-wise work between a Dequantize and a Quantize is a function of one byte, whatever it
 * consists of. So each such node is run on all 256 values as it is lowered, by the plan that would
 * have run it, and a Quantize that ends the chain becomes a table. */
#include <string.h>

#include "src/base/memory.h"
#include "src/graph/lowering/lowering.h"
#include "src/shape/derive.h"

/* A lowered node, as a function of the 8-bit node `root` of the same dims. */
struct pk_mapping {
    pk_node root;
    union {
        float floats[PK_TABLE_ENTRIES];
        uint8_t bytes[PK_TABLE_ENTRIES];
    };
};

static const pk_graph *graph_of(const pk_lowering *lowering) {
    return lowering->compiler->graph;
}

static pk_mapping identity_of(pk_node root) {
    pk_mapping identity = {root};
    for (int i = 0; i < PK_TABLE_ENTRIES; i++)
        identity.bytes[i] = (uint8_t)i;
    return identity;
}

static void keep(pk_lowering *lowering, pk_node node, const pk_mapping *mapping) {
    pk_mapping *kept = pk_alloc(1, sizeof *kept);
    if (pk_lowering_check(lowering, pk_check_memory(kept)))
        *kept = *mapping;
    if (lowering->status == PK_OK)
        lowering->mappings[node] = kept;
    else
        pk_free(kept);
}

/* Gives an operand's 256 values. A number has no root. Returns false for any other operand. */
static bool read_operand(const pk_lowering *lowering, pk_node node, pk_mapping *operand) {
    const pk_node_desc *desc = graph_of(lowering)->nodes[node];
    const pk_layout *layout = &graph_of(lowering)->layouts[node];
    if (lowering->mappings[node]) {
        *operand = *lowering->mappings[node];
    } else if (layout->type != PK_FLOAT32) {
        *operand = identity_of(node);
    } else if (desc->op == PK_OP_CONSTANT && pk_shape_size(&layout->shape) == 1) {
        operand->root = PK_NO_NODE;
        for (int i = 0; i < PK_TABLE_ENTRIES; i++)
            operand->floats[i] =
                ((const float *)pk_tensor_data(desc->tensor))[layout->shape.offset];
    } else {
        return false;
    }
    return true;
}

/* Runs a term, a Quantize or a Dequantize on its operands' values. */
static void evaluate(pk_lowering *lowering, const pk_node_desc *node, const pk_mapping *operands,
                     pk_type type, pk_mapping *result) {
    const pk_kind *kind = pk_kind_of(node->op);
    pk_shape shape = pk_shape_new(1, (int64_t[]){PK_TABLE_ENTRIES});
    pk_layer_desc layer = {node,
                           {lowering->compiler->kernels, NULL, {shape, type}, node->input_count}};
    pk_pointers buffers = {.output = result->floats};
    for (int i = 0; i < node->input_count; i++) {
        layer.plan.inputs[i] =
            (pk_layout){shape, graph_of(lowering)->layouts[node->inputs[i]].type};
        buffers.inputs[i] = operands[i].floats;
    }
    pk_formula formula = {
        1, {{kind->combine, {0, node->input_count > 1 ? 1 : PK_NUMBER}, node->exponent}}};
    if (node->op == PK_OP_ACTIVATION)
        formula.terms->activation = node->activation;
    pk_plan *plan = NULL;
    if (pk_lowering_check(lowering, kind->plan ? kind->plan(&layer, &plan)
                                               : pk_plan_formula(&formula, &layer.plan, &plan)))
        pk_lowering_check(lowering, pk_plan_execute(plan, &buffers, &plan->whole, NULL));
    pk_plan_destroy(plan);
}

static void map_arithmetic(pk_lowering *lowering, pk_node n) {
    const pk_graph *graph = graph_of(lowering);
    const pk_node_desc *node = graph->nodes[n];
    pk_mapping operands[2];
    pk_mapping result = {PK_NO_NODE};
    for (int i = 0; i < node->input_count; i++) {
        if (!read_operand(lowering, node->inputs[i], &operands[i]))
            return;
        if (result.root != PK_NO_NODE && operands[i].root != PK_NO_NODE &&
            operands[i].root != result.root)
            return;
        result.root = (pk_node)pk_max(result.root, operands[i].root);
    }
    if (result.root == PK_NO_NODE ||
        !pk_same_dims(&graph->layouts[n].shape, &graph->layouts[result.root].shape))
        return;
    evaluate(lowering, node, operands, graph->layouts[n].type, &result);
    keep(lowering, n, &result);
}

/* The same view of a float's root is the root of that view. A node that nothing reads is dropped
 * later. NOLINTNEXTLINE(misc-no-recursion): the new node is not float32 */
void pk_map_node(pk_lowering *lowering, pk_node n) {
    const pk_node_desc *node = graph_of(lowering)->nodes[n];
    const pk_kind *kind = pk_kind_of(node->op);
    if (node->op == PK_OP_DEQUANTIZE || kind->role == PK_ROLE_TERM) {
        map_arithmetic(lowering, n);
    } else if (kind->derive && graph_of(lowering)->layouts[n].type == PK_FLOAT32 &&
               lowering->mappings[node->inputs[0]]) {
        pk_mapping view = *lowering->mappings[node->inputs[0]];
        view.root = pk_lower_on(lowering, view.root, *node);
        keep(lowering, n, &view);
    }
}

static pk_node tabulate(pk_lowering *lowering, pk_node_desc quantize, pk_node input) {
    quantize.inputs = &input;
    pk_mapping table = {lowering->mappings[input]->root};
    evaluate(lowering, &quantize, lowering->mappings[input], quantize.to.type, &table);
    if (lowering->status != PK_OK ||
        (quantize.to.type == graph_of(lowering)->layouts[table.root].type &&
         memcmp(table.bytes, identity_of(table.root).bytes, sizeof table.bytes) == 0))
        return table.root;
    pk_node_desc desc = {PK_OP_TABLE, .to = quantize.to};
    pk_layout layout = {pk_shape_new(1, (int64_t[]){PK_TABLE_ENTRIES}), quantize.to.type, 0};
    if (!pk_lowering_check(lowering, pk_tensor_create(&layout, &desc.tensor)))
        return 0;
    memcpy(pk_tensor_data(desc.tensor), table.bytes, sizeof table.bytes);
    pk_node result = pk_lower_on(lowering, table.root, desc);
    pk_tensor_release(desc.tensor);
    keep(lowering, result, &table);
    return result;
}

static pk_node tabulate_parts(pk_lowering *lowering, pk_node_desc quantize, pk_node_desc join) {
    pk_node *parts = pk_alloc((size_t)join.input_count, sizeof *parts);
    if (!pk_lowering_check(lowering, pk_check_memory(parts)))
        return 0;
    for (int i = 0; i < join.input_count; i++)
        parts[i] = tabulate(lowering, quantize, join.inputs[i]);
    join.inputs = parts;
    pk_node result = pk_lower_node(lowering, join);
    pk_free(parts);
    return result;
}

pk_node pk_lower_quantize(pk_lowering *lowering, pk_node_desc quantize) {
    if (lowering->status != PK_OK)
        return 0;
    pk_node input = quantize.inputs[0];
    if (lowering->mappings[input])
        return tabulate(lowering, quantize, input);
    const pk_node_desc *join = graph_of(lowering)->nodes[input];
    bool has_mapped_parts = pk_kind_of(join->op)->role == PK_ROLE_JOIN;
    for (int i = 0; i < join->input_count; i++)
        has_mapped_parts &= lowering->mappings[join->inputs[i]] != NULL;
    return has_mapped_parts ? tabulate_parts(lowering, quantize, *join)
                            : pk_lower_node(lowering, quantize);
}
