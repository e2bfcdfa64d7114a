#include "arguments.h"

#include "operators.h"

pk_ort_tensor pk_ort_constant_of(pk_ort_reader *reader, const pk_ort_value *value) {
    const pk_ort_tensor *tensor = NULL;
    if (!pk_ort_require(reader, value && value->constant, "a parameter is not constant"))
        return (pk_ort_tensor){0};
    bool read =
        pk_ort_ok(pk_ort_constants_get(reader->constants, value, &tensor)) && tensor->form.usable;
    return pk_ort_require(reader, read, "a constant's type or rank is not ours")
               ? *tensor
               : (pk_ort_tensor){0};
}

const void *pk_ort_elements(pk_ort_reader *reader, const pk_ort_value *value, pk_type type,
                            int64_t count) {
    pk_ort_tensor constant = pk_ort_constant_of(reader, value);
    bool fits = constant.form.type == type && constant.count == count && constant.data;
    return pk_ort_require(reader, fits, "a parameter has another type or size") ? constant.data
                                                                                : NULL;
}

float pk_ort_scalar(pk_ort_reader *reader, const pk_ort_value *value, float fallback) {
    const float *scalar = value ? pk_ort_elements(reader, value, PK_FLOAT32, 1) : NULL;
    return scalar ? *scalar : fallback;
}

/* NULL if the node has none of that name and type. */
static const pk_ort_attribute *find(const pk_ort_node *node, const char *name, OrtOpAttrType type) {
    const pk_ort_attribute *attribute = pk_ort_attributes_find(&node->attributes, name);
    return attribute && attribute->type == type ? attribute : NULL;
}

int64_t pk_ort_int(const pk_ort_node *node, const char *name, int64_t fallback) {
    const pk_ort_attribute *attribute = find(node, name, ORT_OP_ATTR_INT);
    return attribute ? attribute->integers[0] : fallback;
}

float pk_ort_float(const pk_ort_node *node, const char *name, float fallback) {
    const pk_ort_attribute *attribute = find(node, name, ORT_OP_ATTR_FLOAT);
    return attribute ? attribute->real : fallback;
}

bool pk_ort_says(const pk_ort_node *node, const char *name, const char *fallback,
                 const char *text) {
    const pk_ort_attribute *attribute = find(node, name, ORT_OP_ATTR_STRING);
    return strcmp(attribute && *attribute->text ? attribute->text : fallback, text) == 0;
}

int pk_ort_choice(const pk_ort_node *node, const char *name, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (pk_ort_says(node, name, names[0], names[i]))
            return i;
    return -1;
}

static pk_ort_list list_of_constant(pk_ort_reader *reader, const pk_ort_value *value) {
    pk_ort_tensor constant = pk_ort_constant_of(reader, value);
    pk_type type = constant.form.type;
    pk_ort_list list = {.given = true};
    if (pk_ort_require(reader,
                       (type == PK_INT64 || type == PK_INT32) && constant.form.rank == 1 &&
                           constant.count <= PK_ORT_LONGEST_LIST,
                       "a parameter is not a short list of integers"))
        for (; list.count < constant.count; list.count++)
            list.items[list.count] = type == PK_INT64
                                         ? ((const int64_t *)constant.data)[list.count]
                                         : ((const int32_t *)constant.data)[list.count];
    return list;
}

pk_ort_list pk_ort_ints_of(pk_ort_reader *reader, const pk_ort_node *node, const char *name,
                           int input) {
    const pk_ort_value *value = input < 0 ? NULL : pk_ort_input(node, input);
    if (value)
        return list_of_constant(reader, value);
    const pk_ort_attribute *attribute = name ? find(node, name, ORT_OP_ATTR_INTS) : NULL;
    pk_ort_list list = {.given = attribute != NULL};
    for (; attribute && list.count < attribute->count; list.count++)
        list.items[list.count] = attribute->integers[list.count];
    return list;
}

void pk_ort_take_list(pk_ort_reader *reader, pk_ort_list list, pk_node_desc *desc, int64_t *field) {
    if (!pk_ort_require(reader, list.count <= PK_MAX_RANK, "it has too many axes"))
        return;
    desc->count = list.count;
    memcpy(field, list.items, (size_t)list.count * sizeof *field);
}

void pk_ort_map_with_lists(pk_ort_reader *reader, pk_ort_step step, int first, int count) {
    pk_node inputs[3] = {pk_ort_operand(reader, reader->node->inputs[0])};
    for (int i = 1; i <= count; i++) {
        const pk_ort_value *list = pk_ort_input(reader->node, first + i - 1);
        pk_ort_require_dims(reader, list);
        inputs[i] = pk_ort_operand(reader, list);
        step.lists |= 1U << i;
    }
    step.desc.inputs = inputs;
    step.desc.input_count = 1 + count;
    pk_ort_give(reader, reader->node->outputs[0], pk_ort_add(reader, step));
}

void pk_ort_take_dims(pk_ort_builder *builder, pk_node_desc *desc) {
    const pk_ort_list *list = pk_ort_list_of(builder, 1);
    desc->input_count = 1;
    if (!pk_ort_insist(builder, list->count <= PK_MAX_RANK, "it has too many axes"))
        return;
    desc->count = list->count;
    memcpy(desc->dims, list->items, sizeof desc->dims);
}
