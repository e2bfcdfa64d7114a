/* Fusing sums, activations and tables into the epilogue of the plan before them. A fused plan runs
 * in the turn of its last node, by when its residual has been computed. */
#include "src/conv/conv.h"
#include "src/graph/compiler.h"
#include "src/shape/derive.h"

/* Whether node n has only one reader, and the plan that computes n can also do `work`. */
static bool takes(const pk_compiler *compiler, pk_node n, unsigned work) {
    const pk_value *value = &compiler->values[n];
    const pk_node_desc *head = compiler->graph->nodes[value->head];
    bool is_activated = value->activation != PK_NO_NODE ||
                        (head->op == PK_OP_CONV && head->conv->activation.kind != PK_ACT_NONE &&
                         work != PK_TAKES_TABLE);
    return compiler->uses[n] == 1 && !is_activated &&
           (work != PK_TAKES_RESIDUAL || (value->sum == PK_NO_NODE && head->input_count == 1)) &&
           (pk_kind_of(head->op)->epilogue & work);
}

static pk_value *absorb(pk_compiler *compiler, pk_node n, pk_node input) {
    compiler->values[n] = compiler->values[input];
    compiler->values[n].first_term = n;
    compiler->values[input].absorbed = true;
    return &compiler->values[n];
}

/* The sum is fused into its later input if possible, which keeps the plans in the nodes' order. */
static void fuse_sum(pk_compiler *compiler, pk_node n, const pk_node *inputs) {
    pk_node later = (pk_node)pk_max(inputs[0], inputs[1]);
    pk_node earlier = (pk_node)pk_min(inputs[0], inputs[1]);
    pk_node taker = takes(compiler, later, PK_TAKES_RESIDUAL) ? later : earlier;
    if (!takes(compiler, taker, PK_TAKES_RESIDUAL) ||
        !pk_same_dims(&compiler->layouts[later].shape, &compiler->layouts[earlier].shape))
        return;
    pk_value *value = absorb(compiler, n, taker);
    value->sum = n;
    value->residual = taker == later ? earlier : later;
}

void pk_fuse_epilogues(pk_compiler *compiler) {
    for (pk_node n = 0; n < compiler->graph->count; n++) {
        const pk_node_desc *node = compiler->graph->nodes[n];
        compiler->values[n] = (pk_value){.head = n,
                                         .sum = PK_NO_NODE,
                                         .activation = PK_NO_NODE,
                                         .residual = PK_NO_NODE,
                                         .first_term = n,
                                         .next_term = PK_NO_NODE,
                                         .place.buffer = PK_NO_BUFFER};
        if (compiler->uses[n] == 0)
            continue;
        if (node->op == PK_OP_ADD)
            fuse_sum(compiler, n, node->inputs);
        if (node->op == PK_OP_ACTIVATION && takes(compiler, node->inputs[0], PK_TAKES_ACTIVATION))
            absorb(compiler, n, node->inputs[0])->activation = n;
        if (node->op == PK_OP_TABLE && node->to.type == compiler->layouts[node->inputs[0]].type &&
            takes(compiler, node->inputs[0], PK_TAKES_TABLE))
            absorb(compiler, n, node->inputs[0])->activation = n;
    }
}
