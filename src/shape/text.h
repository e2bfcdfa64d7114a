/* Lists of integers as text, for messages and printing. */
#ifndef PK_SHAPE_TEXT_H
#define PK_SHAPE_TEXT_H

#include "patchkern/shape.h"

/* Returned by value, so that pk_list(...).text can be an argument of printf. */
typedef struct pk_list_text {
    char text[PK_MAX_RANK * sizeof "-9223372036854775808, "];
} pk_list_text;

/* "[2, 3]", of at most PK_MAX_RANK values. */
pk_list_text pk_list(int count, const int64_t *values);

static inline pk_list_text pk_dims(const pk_shape *shape) {
    return pk_list(shape->rank, shape->dims);
}

#endif
