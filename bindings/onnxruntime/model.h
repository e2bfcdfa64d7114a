/* A copy of one of the runtime's graphs, as plain arrays. It stays valid after that graph is gone,
 * except for the `info` of its values and the `source` of its nodes. */
#ifndef PK_ORT_MODEL_H
#define PK_ORT_MODEL_H

#include "attributes.h"

typedef struct pk_ort_node pk_ort_node;

enum { PK_ORT_NO_PORT = -1 };

typedef struct pk_ort_value {
    char *name;
    const OrtValueInfo *info;
    /* Unless the value is constant, its rank and dims may be stale: the runtime does not check
     * them. They may decide what to claim, but never a result. */
    pk_ort_form form;
    bool constant;
    bool is_default; /* a constant that the model lists as an input too, so a run may replace it */
    int most_dims;   /* for a list that follows from tensors' dims, a bound on its length; or 0 */
    bool is_output;  /* of the graph */
    int uses;        /* how often nodes read it, plus one if it is an output of the graph */
    int port;        /* which input of the fused node it is, or PK_ORT_NO_PORT */
    const pk_ort_node *producer, *last_consumer;
} pk_ort_value;

struct pk_ort_node {
    const OrtNode *source;
    char *name, *domain, *op;
    pk_ort_attributes attributes;
    int version;          /* the opset that last changed the operator */
    const char *reserved; /* why it stays with the runtime whatever its operator, or NULL */
    /* Those that are left out are NULL. The inputs include what the node's subgraphs capture. */
    pk_ort_value **inputs, **outputs;
    int input_count, output_count;
};

typedef struct pk_ort_model {
    pk_ort_node *nodes;   /* each after those that it depends on */
    pk_ort_value *values; /* sorted by name */
    int node_count, value_count;
    pk_ort_value **links;   /* the nodes' inputs and outputs */
    pk_ort_value **results; /* the fused node's outputs */
    int result_count;
    bool has_convs;
    bool has_defaults; /* some value is_default */
} pk_ort_model;

/* Release the model even when this fails. */
OrtStatus *pk_ort_model_read(const OrtGraph *graph, pk_ort_model *model);
void pk_ort_model_release(pk_ort_model *model);

/* study.c: completes a model whose nodes and values are connected. */
void pk_ort_study(pk_ort_model *model);

/* Sets the ports and the results of a claimed subgraph, from the node that the runtime made of it.
 */
OrtStatus *pk_ort_model_bind(pk_ort_model *model, const OrtNode *fused);

/* NULL for one that is left out. */
static inline const pk_ort_value *pk_ort_input(const pk_ort_node *node, int index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

/* Whether there is a node, and it is that operator of ONNX's own domain, not reserved. */
static inline bool pk_ort_is(const pk_ort_node *node, const char *op) {
    return node && !node->reserved && !*node->domain && strcmp(node->op, op) == 0;
}

/* The node that gives an input of another, if it is an `op`. Accepts NULL. */
static inline const pk_ort_node *pk_ort_source(const pk_ort_node *node, int input, const char *op) {
    const pk_ort_value *value = node ? pk_ort_input(node, input) : NULL;
    return value && pk_ort_is(value->producer, op) ? value->producer : NULL;
}

/* Whether there is a value, and it is a constant float32 of rank 0. */
static inline bool pk_ort_is_number(const pk_ort_value *value) {
    return value && value->constant && value->form.usable && value->form.type == PK_FLOAT32 &&
           value->form.rank == 0;
}

/* The node that is a value's only use, if that is an `op`. */
static inline const pk_ort_node *pk_ort_only_user(const pk_ort_value *value, const char *op) {
    return value->uses == 1 && pk_ort_is(value->last_consumer, op) ? value->last_consumer : NULL;
}

#endif
