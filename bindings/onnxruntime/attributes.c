#include "attributes.h"

#include <stdlib.h>

/* The copy starts as zeros, so a string in it is always terminated. */
static OrtStatus *copy_attribute(const OrtOpAttr *source, pk_ort_attribute *copy) {
    const char *name = NULL;
    OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
    PK_ORT_TRY(pk_ort->OpAttr_GetName(source, &name));
    PK_ORT_TRY(pk_ort_copy_text(name, &copy->name));
    if (!pk_ort_ok(pk_ort->OpAttr_GetType(source, &type)))
        return NULL;
    bool is_number =
        type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS || type == ORT_OP_ATTR_FLOAT;
    size_t room = is_number ? sizeof copy->integers : sizeof copy->text - 1;
    size_t bytes = 0;
    if ((is_number || type == ORT_OP_ATTR_STRING) &&
        pk_ort_ok(pk_ort->ReadOpAttr(source, type, copy->text, room, &bytes))) {
        copy->type = type;
        copy->count = (int)(bytes / sizeof *copy->integers);
    }
    return NULL;
}

OrtStatus *pk_ort_attributes_read(const OrtNode *node, pk_ort_attributes *attributes) {
    size_t count = 0;
    PK_ORT_TRY(pk_ort->Node_GetNumAttributes(node, &count));
    *attributes = (pk_ort_attributes){calloc(count + 1, sizeof *attributes->items)};
    const OrtOpAttr **sources = calloc(count + 1, sizeof(void *));
    if (!attributes->items || !sources) {
        free(sources);
        return pk_ort_no_memory();
    }
    OrtStatus *status = pk_ort->Node_GetAttributes(node, sources, count);
    for (size_t i = 0; !status && i < count; i++)
        status = copy_attribute(sources[i], &attributes->items[attributes->count++]);
    free(sources);
    return status;
}

void pk_ort_attributes_release(pk_ort_attributes *attributes) {
    for (int i = 0; i < attributes->count; i++)
        free(attributes->items[i].name);
    free(attributes->items);
}

const pk_ort_attribute *pk_ort_attributes_find(const pk_ort_attributes *attributes,
                                               const char *name) {
    for (int i = 0; i < attributes->count; i++)
        if (strcmp(attributes->items[i].name, name) == 0)
            return &attributes->items[i];
    return NULL;
}
