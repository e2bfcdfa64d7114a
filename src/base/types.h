/* The element types. */
#ifndef PK_BASE_TYPES_H
#define PK_BASE_TYPES_H

#include "patchkern/base.h"

/* pk_type_size, for a type that is known to be valid. */
static inline int64_t pk_size_of(pk_type type) {
    static const int8_t sizes[] = {
        [PK_FLOAT32] = 4, [PK_FLOAT16] = 2, [PK_BFLOAT16] = 2, [PK_INT8] = 1,
        [PK_UINT8] = 1,   [PK_INT32] = 4,   [PK_INT64] = 8,    [PK_FLOAT64] = 8};
    return sizes[type];
}

#endif
