/* A recipe lists the steps from which a graph is built once its inputs' shapes are known, since a
 * model may leave even their ranks open. It holds the packed weights, which all of its graphs
 * share. */
#ifndef PK_ORT_RECIPE_H
#define PK_ORT_RECIPE_H

#include "builder.h"

/* Completes a node from the shape of its first input. */
typedef void pk_ort_adapter(pk_node_desc *desc, const pk_shape *input);

/* Returns why a node cannot take a first input of that shape, or NULL if it can. This is for errors
 * that the graph itself would not catch. */
typedef const char *pk_ort_guard(const pk_node_desc *desc, const pk_shape *input);

/* Adds the nodes that a step needs for its inputs' shapes, and gives the one with the result. The
 * desc's inputs are nodes of the graph by now. */
typedef pk_node pk_ort_expander(pk_ort_builder *builder, const pk_node_desc *desc);

typedef struct pk_ort_step {
    pk_node_desc desc; /* it owns its inputs, name, conv and tensor */
    pk_ort_adapter *adapt;
    pk_ort_guard *guard;     /* sees the node before it is adapted */
    pk_ort_expander *expand; /* in place of adding the desc as it is */
    unsigned lists;          /* a bit for each input whose integers `expand` reads */
    bool is_needed;          /* a later step reads this one's integers; see pk_ort_recipe_finish */
} pk_ort_step;

typedef struct pk_ort_recipe {
    pk_ort_step *steps;
    int count, capacity;
    bool has_lists; /* some step has; the graph then depends on the contents of some inputs */
} pk_ort_recipe;

/* Copies the step's inputs and name. It takes over the conv and the tensor, even when it fails. */
bool pk_ort_recipe_add(pk_ort_recipe *recipe, pk_ort_step step);

/* Marks the steps whose integers are needed, after the last has been added. */
void pk_ort_recipe_finish(pk_ort_recipe *recipe);

void pk_ort_recipe_release(pk_ort_recipe *recipe);

/* Takes a form for each input step, and turns each of the `count` steps in `results` into its node.
 * Destroy the graph even when this fails. */
OrtStatus *pk_ort_recipe_build(const pk_ort_recipe *recipe, const pk_ort_form *inputs,
                               pk_graph **graph, pk_node *results, int count);

#endif
