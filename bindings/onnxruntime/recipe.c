#include "recipe.h"

#include <stdlib.h>

static void release_step(const pk_ort_step *step) {
    free((void *)step->desc.inputs);
    free((void *)step->desc.name);
    pk_conv_destroy(step->desc.conv);
    pk_tensor_release(step->desc.tensor);
}

static bool make_room(pk_ort_recipe *recipe) {
    if (recipe->count < recipe->capacity)
        return true;
    int capacity = 2 * recipe->capacity + 4;
    pk_ort_step *steps = reallocarray(recipe->steps, (size_t)capacity, sizeof *steps);
    if (!steps)
        return false;
    recipe->steps = steps;
    recipe->capacity = capacity;
    return true;
}

bool pk_ort_recipe_add(pk_ort_recipe *recipe, pk_ort_step step) {
    pk_node *inputs = calloc((size_t)step.desc.input_count + 1, sizeof *inputs);
    for (int i = 0; inputs && i < step.desc.input_count; i++)
        inputs[i] = step.desc.inputs[i];
    step.desc.inputs = inputs;
    step.desc.name = strdup(step.desc.name);
    if (!inputs || !step.desc.name || !make_room(recipe)) {
        release_step(&step);
        return false;
    }
    recipe->steps[recipe->count++] = step;
    return true;
}

void pk_ort_recipe_release(pk_ort_recipe *recipe) {
    for (int s = 0; s < recipe->count; s++)
        release_step(&recipe->steps[s]);
    free(recipe->steps);
    *recipe = (pk_ort_recipe){0};
}

static OrtStatus *add_node(pk_graph *graph, const pk_ort_step *step, const pk_ort_form *inputs) {
    pk_node_desc desc = step->desc;
    if (desc.op == PK_OP_INPUT) {
        const pk_ort_form *form = &inputs[pk_graph_input_count(graph)];
        desc.count = form->rank;
        memcpy(desc.dims, form->dims, sizeof desc.dims);
    }
    pk_layout input = {0};
    if (step->guard || step->adapt)
        PK_ORT_TRY(pk_ort_status(pk_graph_infer_shape(graph, NULL, desc.inputs[0], &input)));
    const char *reason = step->guard ? step->guard(&desc, &input.shape) : NULL;
    if (reason)
        return pk_ort_fail(ORT_INVALID_ARGUMENT, "'%s': %s", desc.name, reason);
    if (step->adapt)
        step->adapt(&desc, &input.shape);
    pk_node node = 0;
    return pk_ort_status(pk_graph_add(graph, &desc, &node));
}

OrtStatus *pk_ort_recipe_build(const pk_ort_recipe *recipe, const pk_ort_form *inputs,
                               pk_graph **graph) {
    PK_ORT_TRY(pk_ort_status(pk_graph_create(graph)));
    for (int s = 0; s < recipe->count; s++)
        PK_ORT_TRY(add_node(*graph, &recipe->steps[s], inputs));
    return NULL;
}
