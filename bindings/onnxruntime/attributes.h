/* A copy of a node's attributes. */
#ifndef PK_ORT_ATTRIBUTES_H
#define PK_ORT_ATTRIBUTES_H

#include "runtime.h"

typedef struct pk_ort_attribute {
    char *name;
    /* INT, INTS, FLOAT or STRING. Any other, and a value that is too long, is UNDEFINED. */
    OrtOpAttrType type;
    int count; /* of the integers */
    union {
        int64_t integers[PK_ORT_LONGEST_LIST];
        float real;
        char text[PK_ORT_LONGEST_LIST * sizeof(int64_t)];
    };
} pk_ort_attribute;

typedef struct pk_ort_attributes {
    pk_ort_attribute *items;
    int count;
} pk_ort_attributes;

/* Release them even when this fails. */
OrtStatus *pk_ort_attributes_read(const OrtNode *node, pk_ort_attributes *attributes);
void pk_ort_attributes_release(pk_ort_attributes *attributes);

/* NULL if there is none of that name. */
const pk_ort_attribute *pk_ort_attributes_find(const pk_ort_attributes *attributes,
                                               const char *name);

#endif
