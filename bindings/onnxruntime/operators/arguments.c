#include "arguments.h"

pk_ort_constant pk_ort_constant_of(pk_ort_reader *reader, const pk_ort_value *value) {
    const OrtValue *tensor = NULL;
    pk_ort_constant constant = {.count = 1};
    if (!pk_ort_require(reader, value && value->constant, "a parameter is not constant"))
        return (pk_ort_constant){0};
    bool read = pk_ort_ok(pk_ort->ValueInfo_GetInitializerValue(value->info, &tensor)) && tensor &&
                pk_ort_ok(pk_ort_form_of_value(tensor, &constant.form)) && constant.form.usable &&
                pk_ort_ok(pk_ort->GetTensorData(tensor, &constant.data));
    if (!pk_ort_require(reader, read, "a constant's type or rank is not ours"))
        return (pk_ort_constant){0};
    for (int a = 0; a < constant.form.rank; a++)
        constant.count *= constant.form.dims[a];
    return constant;
}

const void *pk_ort_elements(pk_ort_reader *reader, const pk_ort_value *value, pk_type type,
                            int64_t count) {
    pk_ort_constant constant = pk_ort_constant_of(reader, value);
    bool fits = constant.form.type == type && constant.count == count && constant.data;
    return pk_ort_require(reader, fits, "a parameter has another type or size") ? constant.data
                                                                                : NULL;
}

float pk_ort_scalar(pk_ort_reader *reader, const pk_ort_value *value, float fallback) {
    const float *scalar = value ? pk_ort_elements(reader, value, PK_FLOAT32, 1) : NULL;
    return scalar ? *scalar : fallback;
}

static const OrtOpAttr *find(const pk_ort_node *node, const char *name) {
    const OrtOpAttr *attribute = NULL;
    return pk_ort_ok(pk_ort->Node_GetAttributeByName(node->source, name, &attribute)) ? attribute
                                                                                      : NULL;
}

/* The bytes that were read, or -1. */
static int64_t fetch(const OrtOpAttr *attribute, OrtOpAttrType type, void *data, size_t room) {
    size_t bytes = 0;
    return attribute && pk_ort_ok(pk_ort->ReadOpAttr(attribute, type, data, room, &bytes))
               ? (int64_t)bytes
               : -1;
}

int64_t pk_ort_int(const pk_ort_node *node, const char *name, int64_t fallback) {
    int64_t value = 0;
    return fetch(find(node, name), ORT_OP_ATTR_INT, &value, sizeof value) < 0 ? fallback : value;
}

float pk_ort_float(const pk_ort_node *node, const char *name, float fallback) {
    float value = 0;
    return fetch(find(node, name), ORT_OP_ATTR_FLOAT, &value, sizeof value) < 0 ? fallback : value;
}

bool pk_ort_says(const pk_ort_node *node, const char *name, const char *fallback,
                 const char *text) {
    const OrtOpAttr *attribute = find(node, name);
    char value[32] = "";
    if (attribute && fetch(attribute, ORT_OP_ATTR_STRING, value, sizeof value - 1) < 0)
        return false;
    return strcmp(*value ? value : fallback, text) == 0;
}

static pk_ort_list list_of_constant(pk_ort_reader *reader, const pk_ort_value *value) {
    pk_ort_constant constant = pk_ort_constant_of(reader, value);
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

pk_ort_list pk_ort_ints(pk_ort_reader *reader, const char *name, int input) {
    const pk_ort_value *value = input < 0 ? NULL : pk_ort_input(reader->node, input);
    if (value)
        return list_of_constant(reader, value);
    const OrtOpAttr *attribute = name ? find(reader->node, name) : NULL;
    pk_ort_list list = {.given = attribute != NULL};
    int64_t bytes = fetch(attribute, ORT_OP_ATTR_INTS, list.items, sizeof list.items);
    if (attribute && pk_ort_require(reader, bytes >= 0, "an attribute is too long"))
        list.count = (int)(bytes / (int64_t)sizeof *list.items);
    return list;
}
