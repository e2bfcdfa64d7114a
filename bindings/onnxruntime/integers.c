#include "integers.h"

static bool is_arithmetic(const pk_ort_node *node) {
    static const char *const ops[] = {"Gather",    "Slice",    "Concat", "Squeeze",
                                      "Unsqueeze", "Identity", "Cast",   "Add",
                                      "Sub",       "Mul",      "Div"};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (pk_ort_is(node, ops[i]))
            return true;
    return false;
}

/* A bound on the length of an operand of shape arithmetic, or 0 if it is not one. */
static int64_t longest_of(const pk_ort_value *value) {
    const pk_ort_form *form = &value->form;
    if (!value->constant || form->rank > 1 || (form->type != PK_INT64 && form->type != PK_INT32))
        return value->most_dims;
    return form->rank == 1 && form->dims[0] > 0 ? form->dims[0] : 1;
}

static int64_t longest_result(const pk_ort_node *node) {
    int64_t most = 0;
    for (int i = 0; i < node->input_count; i++) {
        int64_t length = node->inputs[i] ? longest_of(node->inputs[i]) : 1;
        if (length == 0 || length > PK_ORT_LONGEST_LIST)
            return 0;
        most = pk_ort_is(node, "Concat")                    ? most + length
               : pk_ort_is(node, "Gather") || length > most ? length
                                                            : most;
    }
    return most <= PK_ORT_LONGEST_LIST ? most : 0;
}

void pk_ort_find_dims(pk_ort_model *model) {
    for (pk_ort_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        pk_ort_value *result = node->output_count == 1 ? node->outputs[0] : NULL;
        if (result && result->form.type == PK_INT64 && result->form.rank <= 1)
            result->most_dims = pk_ort_is(node, "Shape") ? PK_MAX_RANK
                                : is_arithmetic(node)    ? (int)longest_result(node)
                                                         : 0;
    }
}

static void slice_list(const pk_ort_list *whole, pk_slice slice, pk_ort_list *part) {
    int64_t first = slice.start + (slice.start < 0 ? whole->count : 0);
    first = first < 0 ? 0 : first < whole->count ? first : whole->count - 1;
    for (int i = 0; i < part->count; i++)
        part->items[i] = whole->items[first + i * slice.step];
}

pk_ort_list pk_ort_evaluate(pk_ort_builder *builder, pk_node node, int operands,
                            const pk_ort_form *input) {
    pk_shape shape = pk_ort_shape_of(builder, node);
    const pk_node_desc *desc = NULL;
    if (!pk_ort_insist(builder, shape.rank <= 1 && pk_shape_size(&shape) <= PK_ORT_LONGEST_LIST,
                       "a shape is not a short list") ||
        !pk_ort_succeeds(builder, pk_graph_node(builder->graph, node, &desc)))
        return (pk_ort_list){0};
    pk_ort_list list = {true, (int)pk_shape_size(&shape)};
    if (desc->op == PK_OP_INPUT || desc->op == PK_OP_CONSTANT) {
        pk_type type = input ? input->type : pk_tensor_layout(desc->tensor)->type;
        const void *data = input ? input->contents : pk_tensor_data(desc->tensor);
        for (int i = 0; i < list.count; i++)
            list.items[i] =
                type == PK_INT64 ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
    } else if (desc->op == PK_OP_SLICE && desc->count > 0) {
        slice_list(pk_ort_list_of(builder, 0), desc->slices[0], &list);
    } else { /* the others keep their elements in order */
        for (int i = 0, filled = 0; i < operands && filled < list.count; i++) {
            const pk_ort_list *part = pk_ort_list_of(builder, i);
            memcpy(list.items + filled, part->items, (size_t)part->count * sizeof(int64_t));
            filled += part->count;
        }
    }
    return list;
}

pk_node pk_ort_build_list(pk_ort_builder *builder, const pk_ort_list *list, int rank) {
    pk_node_desc desc = {PK_OP_CONSTANT};
    pk_layout layout = {pk_shape_new(rank, &(int64_t){list->count}), PK_INT64, 0};
    if (!builder->failure && pk_ort_succeeds(builder, pk_tensor_create(&layout, &desc.tensor)) &&
        list->count > 0)
        memcpy(pk_tensor_data(desc.tensor), list->items, (size_t)list->count * sizeof(int64_t));
    pk_node node = pk_ort_build(builder, desc);
    pk_tensor_release(desc.tensor);
    return node;
}
