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

static pk_status add_node(pk_graph *graph, const pk_ort_step *step, const pk_ort_form *inputs) {
    pk_node_desc desc = step->desc;
    if (desc.op == PK_OP_INPUT) {
        const pk_ort_form *form = &inputs[pk_graph_input_count(graph)];
        desc.count = form->rank;
        memcpy(desc.dims, form->dims, sizeof desc.dims);
    }
    if (step->adapt) {
        pk_layout input;
        pk_status status = pk_graph_infer_shape(graph, NULL, desc.inputs[0], &input);
        if (status != PK_OK)
            return status;
        step->adapt(&desc, &input.shape);
    }
    pk_node node = 0;
    return pk_graph_add(graph, &desc, &node);
}

pk_status pk_ort_recipe_build(const pk_ort_recipe *recipe, const pk_ort_form *inputs,
                              pk_graph **graph) {
    pk_status status = pk_graph_create(graph);
    for (int s = 0; status == PK_OK && s < recipe->count; s++)
        status = add_node(*graph, &recipe->steps[s], inputs);
    return status;
}
