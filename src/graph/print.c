/* A graph as text, and as Graphviz's DOT. */
#include "src/graph/graph.h"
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
