/* A graph as text and as Graphviz's DOT, and a program as text. */
#include "src/graph/program.h"
#include "src/shape/text.h"

/* Escapes a name for use inside double quotes. Graphviz would also read HTML entities there. */
static void add_escaped(pk_text *text, const char *name, bool dot) {
    for (; *name; name++) {
        if (dot && *name == '&')
            pk_text_add(text, "&amp;");
        else if (*name == '"' || *name == '\\')
            pk_text_add(text, "\\%c", *name);
        else if ((unsigned char)*name < ' ')
            pk_text_add(text, "%sx%02x", dot ? "\\\\" : "\\", *name);
        else
            pk_text_add(text, "%c", *name);
    }
}

static void add_operation(pk_text *text, const pk_node_desc *node, bool with_inputs) {
    const pk_kind *kind = pk_kind_of(node->op);
    pk_text_add(text, "%s(", kind->name);
    size_t start = text->length;
    if (kind->print)
        kind->print(node, text);
    for (int i = 0; with_inputs && i < node->input_count; i++)
        pk_text_add(text, "%sNode(%d)", text->length > start ? ", " : "", node->inputs[i]);
    pk_text_add(text, ")");
}

static void add_shape(pk_text *text, const char *before, const pk_layout *layout) {
    if (layout->shape.rank >= 0)
        pk_text_add(text, "%s%s%s", before, pk_type_name(layout->type),
                    pk_dims(&layout->shape).text);
}

size_t pk_graph_format(const pk_graph *graph, char *text, size_t size) {
    pk_text out = {text, text ? size : 0, 0};
    pk_text_add(&out, "%s", "");
    for (pk_node n = 0; n < pk_graph_node_count(graph); n++) {
        const pk_node_desc *node = graph->nodes[n];
        pk_text_add(&out, "Node(%d)", n);
        if (node->name) {
            pk_text_add(&out, " \"");
            add_escaped(&out, node->name, false);
            pk_text_add(&out, "\"");
        }
        pk_text_add(&out, " = ");
        add_operation(&out, node, true);
        add_shape(&out, " -> ", &graph->layouts[n]);
        pk_text_add(&out, "\n");
    }
    return out.length;
}

size_t pk_graph_dot(const pk_graph *graph, char *text, size_t size) {
    pk_text out = {text, text ? size : 0, 0};
    pk_text_add(&out, "digraph patchkern {\n  node [shape=box];\n");
    for (pk_node n = 0; n < pk_graph_node_count(graph); n++) {
        const pk_node_desc *node = graph->nodes[n];
        pk_text_add(&out, "  n%d [label=\"%d%s", n, n, node->name ? " " : "");
        add_escaped(&out, node->name ? node->name : "", true);
        pk_text_add(&out, "\\n");
        add_operation(&out, node, false);
        add_shape(&out, "\\n", &graph->layouts[n]);
        pk_text_add(&out, "\"];\n");
        for (int i = 0; i < node->input_count; i++)
            pk_text_add(&out, "  n%d -> n%d;\n", node->inputs[i], n);
    }
    pk_text_add(&out, "}\n");
    return out.length;
}

static void explain_layer(const pk_program *program, const pk_layer *layer, bool named,
                          pk_text *text) {
    static const char *const homes[] = {"an input",  "an output",    "a constant",
                                        "the arena", "a row buffer", "a history"};
    for (int i = 0; i < layer->node_count; i++) {
        pk_text_add(text, "%s%s %d", i ? " + " : "", pk_op_name(layer->ops[i]), layer->nodes[i]);
        if (i > 0 || !named || !layer->name)
            continue;
        pk_text_add(text, " \"");
        add_escaped(text, layer->name, false);
        pk_text_add(text, "\"");
    }
    pk_text_add(text, ": %s on %s, %s into %s\n", layer->plan->info.algorithm,
                layer->plan->info.isa, pk_dims(pk_layer_shape(layer)).text,
                homes[program->buffers[layer->writes].home]);
}

static void explain_step(const pk_program *program, const pk_step *step, bool named,
                         pk_text *text) {
    if (step->count > 1)
        pk_text_add(text, "in strips of %" PRId64 " rows, through %zu bytes of row buffers:\n",
                    step->strip_rows, step->row_buffer_bytes);
    for (int s = step->first; s < step->first + step->count; s++) {
        pk_text_add(text, "%s", step->count > 1 ? "  " : "");
        explain_layer(program, &program->layers[s], named, text);
    }
}

size_t pk_program_explain(const pk_program *program, char *text, size_t size) {
    pk_text out = {text, text ? size : 0, 0};
    pk_text_add(&out, "%s", program ? "" : "no program\n");
    for (int i = 0; program && i < program->info.steps; i++)
        explain_step(program, &program->steps[i], false, &out);
    return out.length;
}

size_t pk_program_explain_step(const pk_program *program, int step, char *text, size_t size) {
    pk_text out = {text, text ? size : 0, 0};
    pk_text_add(&out, "%s", "");
    if (program && step >= 0 && step < program->info.steps)
        explain_step(program, &program->steps[step], true, &out);
    return out.length;
}
