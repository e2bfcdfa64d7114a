#include "recipe.h"

#include <stdlib.h>

#include "integers.h"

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
    pk_ort_step *steps = realloc(recipe->steps, (size_t)capacity * sizeof *steps);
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
    recipe->has_lists |= step.lists != 0;
    return true;
}

/* A step that becomes a constant, such as a Shape, needs no more of its inputs than it lists. */
void pk_ort_recipe_finish(pk_ort_recipe *recipe) {
    for (int s = recipe->count - 1; s >= 0; s--) {
        const pk_ort_step *step = &recipe->steps[s];
        bool moves = step->is_needed && step->desc.op != PK_OP_CONSTANT;
        for (int i = 0; i < step->desc.input_count; i++)
            recipe->steps[step->desc.inputs[i]].is_needed |=
                moves || (i < PK_MAX_RANK && step->lists >> i & 1);
    }
}

void pk_ort_recipe_release(pk_ort_recipe *recipe) {
    for (int s = 0; s < recipe->count; s++)
        release_step(&recipe->steps[s]);
    free(recipe->steps);
    *recipe = (pk_ort_recipe){0};
}

/* `desc` is the step's, with nodes for its inputs. Only an input step has a `form`. */
static pk_node add_step(pk_ort_builder *builder, const pk_ort_step *step, pk_node_desc desc,
                        const pk_ort_form *form) {
    builder->name = desc.name;
    if (form) {
        desc.count = form->rank;
        memcpy(desc.dims, form->dims, sizeof desc.dims);
    }
    pk_shape input = {0};
    if (step->guard || step->adapt)
        input = pk_ort_shape_of(builder, desc.inputs[0]);
    const char *reason = step->guard ? step->guard(&desc, &input) : NULL;
    if (pk_ort_insist(builder, !reason, reason) && step->adapt)
        step->adapt(&desc, &input);
    return step->expand ? step->expand(builder, &desc) : pk_ort_build(builder, desc);
}

static int most_inputs(const pk_ort_recipe *recipe) {
    int most = 0;
    for (int s = 0; s < recipe->count; s++)
        if (recipe->steps[s].desc.input_count > most)
            most = recipe->steps[s].desc.input_count;
    return most;
}

OrtStatus *pk_ort_recipe_build(const pk_ort_recipe *recipe, const pk_ort_form *inputs,
                               pk_graph **graph, pk_node *results, int count) {
    PK_ORT_TRY(pk_ort_status(pk_graph_create(graph)));
    pk_node *nodes = calloc((size_t)recipe->count + (size_t)most_inputs(recipe) + 1, sizeof *nodes);
    pk_ort_list *lists = calloc(recipe->has_lists ? (size_t)recipe->count : 1, sizeof *lists);
    if (!nodes || !lists) {
        free(nodes);
        free(lists);
        return pk_ort_no_memory();
    }
    pk_node *operands = nodes + recipe->count;
    pk_ort_builder builder = {*graph, .lists = lists};
    for (int s = 0; s < recipe->count && !builder.failure; s++) {
        pk_node_desc desc = recipe->steps[s].desc;
        const pk_ort_form *form = desc.op == PK_OP_INPUT ? inputs++ : NULL;
        builder.operands = desc.inputs;
        for (int i = 0; i < desc.input_count; i++)
            operands[i] = nodes[desc.inputs[i]];
        desc.inputs = operands;
        nodes[s] = add_step(&builder, &recipe->steps[s], desc, form);
        if (recipe->steps[s].is_needed)
            lists[s] = pk_ort_evaluate(&builder, nodes[s], desc.input_count, form);
    }
    free(lists);
    for (int i = 0; i < count; i++)
        results[i] = nodes[results[i]];
    free(nodes);
    return builder.failure;
}
