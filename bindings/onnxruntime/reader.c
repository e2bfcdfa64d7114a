#include "reader.h"

#include <stdio.h>
#include <stdlib.h>

#include "operators/arguments.h"
#include "operators/operators.h"

/* The newest opset that the readers were written for. An operator that a later opset changes stays
 * with the runtime. */
enum { NEWEST_OPSET = 25 };

OrtStatus *pk_ort_reader_start(pk_ort_reader *reader, const pk_ort_constants *constants,
                               const pk_ort_options *options) {
    size_t count = (size_t)constants->model->value_count + 1;
    *reader = (pk_ort_reader){.model = constants->model,
                              .constants = constants,
                              .options = options,
                              .store = options && !constants->run ? options->store : NULL,
                              .steps = calloc(count, sizeof(pk_node)),
                              .inputs = calloc(count, sizeof(void *))};
    if (!reader->steps || !reader->inputs)
        return pk_ort_no_memory();
    for (size_t v = 0; v < count; v++)
        reader->steps[v] = PK_ORT_NO_STEP;
    return NULL;
}

void pk_ort_reader_release(pk_ort_reader *reader) {
    pk_ort_recipe_release(&reader->recipe);
    free(reader->steps);
    free(reader->inputs);
}

void pk_ort_give(pk_ort_reader *reader, const pk_ort_value *value, pk_node step) {
    if (value)
        reader->steps[value - reader->model->values] = step;
}

void pk_ort_reader_forget(pk_ort_reader *reader) {
    for (int i = 0; i < reader->input_count; i++)
        pk_ort_give(reader, reader->inputs[i], PK_ORT_NO_STEP);
    for (int n = 0; n < reader->unit.count; n++)
        for (int i = 0; i < reader->unit.nodes[n]->output_count; i++)
            pk_ort_give(reader, reader->unit.nodes[n]->outputs[i], PK_ORT_NO_STEP);
    reader->input_count = 0;
    pk_ort_recipe_release(&reader->recipe);
}

void pk_ort_absorb(pk_ort_reader *reader, const pk_ort_node *node) {
    reader->unit.nodes[reader->unit.count++] = node;
    if (node > reader->unit.last)
        reader->unit.last = node;
}

pk_node pk_ort_add(pk_ort_reader *reader, pk_ort_step step) {
    step.desc.name = reader->node->name;
    pk_ort_require(reader, pk_ort_recipe_add(&reader->recipe, step), "out of memory");
    return reader->declined ? PK_ORT_NO_STEP : reader->recipe.count - 1;
}

pk_node pk_ort_apply(pk_ort_reader *reader, pk_node input, pk_ort_step step) {
    step.desc.inputs = &input;
    step.desc.input_count = 1;
    return pk_ort_add(reader, step);
}

void pk_ort_map(pk_ort_reader *reader, pk_ort_step step) {
    pk_node input = pk_ort_operand(reader, reader->node->inputs[0]);
    pk_ort_give(reader, reader->node->outputs[0], pk_ort_apply(reader, input, step));
}

void *pk_ort_add_constant(pk_ort_reader *reader, const pk_ort_form *form, pk_node *step) {
    pk_layout layout = {pk_shape_new(form->rank, form->dims), form->type, 0};
    pk_tensor *tensor = NULL;
    *step = PK_ORT_NO_STEP;
    if (reader->declined || !pk_ort_check(reader, pk_tensor_create(&layout, &tensor)))
        return NULL;
    *step = pk_ort_add(reader, (pk_ort_step){{.op = PK_OP_CONSTANT, .tensor = tensor}});
    return reader->declined ? NULL : pk_tensor_data(tensor);
}

static pk_node copy_constant(pk_ort_reader *reader, const pk_ort_value *value) {
    pk_ort_tensor constant = pk_ort_constant_of(reader, value);
    pk_node step = PK_ORT_NO_STEP;
    void *copy = pk_ort_add_constant(reader, &constant.form, &step);
    if (copy && constant.count > 0)
        memcpy(copy, constant.data, (size_t)constant.count * pk_type_size(constant.form.type));
    return step;
}

pk_node pk_ort_operand(pk_ort_reader *reader, const pk_ort_value *value) {
    if (!pk_ort_require(reader, value && value->form.usable, "an input's type or rank is not ours"))
        return PK_ORT_NO_STEP;
    if (value->constant)
        return copy_constant(reader, value);
    if (pk_ort_step_of(reader, value) == PK_ORT_NO_STEP) {
        reader->inputs[reader->input_count++] = value;
        pk_ort_give(reader, value,
                    pk_ort_add(reader, (pk_ort_step){{PK_OP_INPUT, .type = value->form.type}}));
    }
    return pk_ort_step_of(reader, value);
}

static const pk_ort_operator *find_operator(const pk_ort_node *node) {
    static const pk_ort_operator *const tables[] = {
        pk_ort_window_operators,      pk_ort_elementwise_operators, pk_ort_shape_operators,
        pk_ort_quantized_operators,   pk_ort_product_operators,     pk_ort_statistics_operators,
        pk_ort_rearranging_operators, pk_ort_dim_operators,         NULL};
    for (int t = 0; tables[t]; t++)
        for (const pk_ort_operator *entry = tables[t]; entry->op; entry++)
            if (strcmp(entry->op, node->op) == 0 &&
                strcmp(entry->domain ? entry->domain : "", node->domain) == 0)
                return entry;
    return NULL;
}

/* Whether a list of names, which spaces separate, holds that one. */
static bool lists(const char *names, const char *name) {
    while (names && *names) {
        size_t length = strcspn(names, " ");
        if (length == strlen(name) && strncmp(names, name, length) == 0)
            return true;
        names += length + strspn(names + length, " ");
    }
    return false;
}

static bool is_understood(const pk_ort_operator *entry, const pk_ort_attribute *attribute) {
    if (!entry || attribute->type == ORT_OP_ATTR_UNDEFINED)
        return false;
    bool is_zero = attribute->type == ORT_OP_ATTR_INT && attribute->integers[0] == 0;
    return lists(entry->attributes, attribute->name) ||
           (is_zero && lists(entry->zero_attributes, attribute->name));
}

/* Declines a node with an attribute that its reader does not know, which could change the
 * results. */
static void check_attributes(pk_ort_reader *reader, const pk_ort_node *node) {
    const pk_ort_operator *entry = find_operator(node);
    pk_ort_require(reader, node->version <= NEWEST_OPSET, "its opset is newer than ours");
    for (int i = 0; i < node->attributes.count && !reader->declined; i++) {
        const pk_ort_attribute *attribute = &node->attributes.items[i];
        if (is_understood(entry, attribute))
            continue;
        snprintf(reader->reason, sizeof reader->reason, "the attribute '%s' of %s is not ours",
                 attribute->name, node->op);
        reader->declined = reader->reason;
    }
}

const char *pk_ort_read(pk_ort_reader *reader, const pk_ort_node *node) {
    const pk_ort_operator *entry = find_operator(node);
    reader->node = node;
    reader->unit = (pk_ort_unit){{node}, node, 1, entry ? entry->worth : PK_ORT_NEVER};
    reader->declined = NULL;
    if (!entry || node->version < entry->since)
        return "the operator is not ours";
    if (node->reserved)
        return node->reserved;
    if (!pk_ort_input(node, 0) || node->output_count < 1 || !node->outputs[0] ||
        !node->outputs[0]->form.usable)
        return "its output's type or rank is not ours";
    check_attributes(reader, node);
    if (!reader->declined && !pk_ort_read_qdq(reader, entry))
        entry->read(reader);
    for (int i = 1; i < reader->unit.count; i++)
        check_attributes(reader, reader->unit.nodes[i]);
    pk_ort_constants_forget(reader->constants, node);
    return reader->declined;
}
