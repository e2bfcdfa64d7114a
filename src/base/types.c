/* The library's version, and the element types. */
#include "patchkern/base.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [PK_FLOAT32] = {"float32", 4}, [PK_FLOAT16] = {"float16", 2}, [PK_BFLOAT16] = {"bfloat16", 2},
    [PK_INT8] = {"int8", 1},       [PK_UINT8] = {"uint8", 1},     [PK_INT32] = {"int32", 4},
    [PK_INT64] = {"int64", 8},     [PK_FLOAT64] = {"float64", 8},
};

static bool is_known(pk_type type) {
    return (size_t)type < sizeof types / sizeof *types;
}

size_t pk_type_size(pk_type type) {
    return is_known(type) ? types[type].size : 0;
}

const char *pk_type_name(pk_type type) {
    return is_known(type) ? types[type].name : "an unknown type";
}

const char *pk_version(void) {
    return PK_VERSION;
}
