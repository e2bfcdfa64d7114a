/* Joining element-wise nodes into formulas. A formula grows back from its last term. It takes in an
 * operand that is a term of the same size, once nothing else reads that. A term here is a value, so
 * it includes any activation that was fused into it. */
#include "src/graph/compiler.h"
#include "src/shape/derive.h"

/* The nodes that a formula reads so far, and how often. */
typedef struct {
    int count;
    pk_node nodes[PK_MOST_INPUTS + 2];
    int reads[PK_MOST_INPUTS + 2];
} frontier;

static const pk_node_desc *head_of(const pk_compiler *compiler, pk_node n) {
    return compiler->graph->nodes[compiler->values[n].head];
}

static bool is_term(const pk_compiler *compiler, pk_node n) {
    return pk_kind_of(head_of(compiler, n)->op)->role == PK_ROLE_TERM;
}

/* The constant's one element, or NULL for any other node. */
static const float *number_in(const pk_compiler *compiler, pk_node n) {
    const pk_node_desc *node = compiler->graph->nodes[n];
    if (node->op != PK_OP_CONSTANT || pk_shape_size(&compiler->layouts[n].shape) != 1)
        return NULL;
    return (const float *)pk_tensor_data(node->tensor) + compiler->layouts[n].shape.offset;
}

/* Which of a term's two operands is its number, or -1 if neither is. */
static int number_of(const pk_compiler *compiler, const pk_node_desc *term) {
    if (term->input_count < 2)
        return -1;
    return number_in(compiler, term->inputs[1]) ? 1 : number_in(compiler, term->inputs[0]) ? 0 : -1;
}

static int add_read(frontier *inputs, pk_node n) {
    int i = 0;
    while (i < inputs->count && inputs->nodes[i] != n)
        i++;
    inputs->nodes[i] = n;
    inputs->reads[i] = i < inputs->count ? inputs->reads[i] + 1 : 1;
    inputs->count += i == inputs->count;
    return i;
}

static void add_operands(const pk_compiler *compiler, pk_node n, frontier *inputs) {
    const pk_node_desc *term = head_of(compiler, n);
    for (int i = 0; i < term->input_count; i++)
        if (i != number_of(compiler, term))
            add_read(inputs, term->inputs[i]);
}

/* The place of the latest input before node `below` that could become a term, or -1. */
static int next_candidate(const pk_compiler *compiler, const frontier *inputs, pk_node last,
                          pk_node below) {
    int best = -1;
    for (int i = 0; i < inputs->count; i++) {
        pk_node n = inputs->nodes[i];
        if (n < below && (best < 0 || n > inputs->nodes[best]) && is_term(compiler, n) &&
            inputs->reads[i] == compiler->uses[n] &&
            pk_same_dims(&compiler->layouts[n].shape, &compiler->layouts[last].shape))
            best = i;
    }
    return best;
}

static void grow(pk_compiler *compiler, pk_node last) {
    frontier inputs = {0};
    add_operands(compiler, last, &inputs);
    pk_node n = last;
    for (int terms = 1; terms < PK_FORMULA_TERMS;) {
        int i = next_candidate(compiler, &inputs, last, n);
        if (i < 0)
            return;
        frontier grown = inputs;
        n = inputs.nodes[i];
        grown.nodes[i] = grown.nodes[--grown.count];
        grown.reads[i] = grown.reads[grown.count];
        add_operands(compiler, n, &grown);
        if (grown.count > PK_MOST_INPUTS)
            continue;
        inputs = grown;
        terms++;
        compiler->values[n].absorbed = true;
        compiler->values[n].next_term = compiler->values[last].first_term;
        compiler->values[last].first_term = n;
    }
}

void pk_fuse_terms(pk_compiler *compiler) {
    for (pk_node n = compiler->graph->count - 1; n >= 0; n--)
        if (compiler->uses[n] > 0 && !compiler->values[n].absorbed && is_term(compiler, n))
            grow(compiler, n);
}

/* The operand that stands for node n, after the `count` terms in `earlier`. */
static int operand_for(pk_node n, const pk_node *earlier, int count, frontier *inputs) {
    for (int t = 0; t < count; t++)
        if (earlier[t] == n)
            return PK_RESULT + t;
    return add_read(inputs, n);
}

int pk_write_formula(const pk_compiler *compiler, pk_node n, pk_formula *formula, pk_node *inputs) {
    frontier read = {0};
    pk_node written[PK_FORMULA_TERMS] = {0};
    formula->count = 0;
    for (pk_node t = compiler->values[n].first_term; t != PK_NO_NODE;
         t = compiler->values[t].next_term) {
        const pk_node_desc *head = head_of(compiler, t);
        pk_term term = {pk_kind_of(head->op)->combine, {PK_NUMBER, PK_NUMBER}, head->exponent};
        int number = number_of(compiler, head);
        for (int i = 0; i < head->input_count; i++)
            if (i == number)
                term.number = *number_in(compiler, head->inputs[i]);
            else
                term.operands[i] = operand_for(head->inputs[i], written, formula->count, &read);
        if (compiler->graph->nodes[t]->op == PK_OP_ACTIVATION)
            term.activation = compiler->graph->nodes[t]->activation;
        written[formula->count] = t;
        formula->terms[formula->count++] = term;
    }
    for (int i = 0; i < read.count; i++)
        inputs[i] = read.nodes[i];
    return read.count;
}
