/* The library's version, and the element types. */
#include "src/base/types.h"

static const char *const names[] = {
    [PK_FLOAT32] = "float32", [PK_FLOAT16] = "float16", [PK_BFLOAT16] = "bfloat16",
    [PK_INT8] = "int8",       [PK_UINT8] = "uint8",     [PK_INT32] = "int32",
    [PK_INT64] = "int64",     [PK_FLOAT64] = "float64"};

size_t pk_type_size(pk_type type) {
    return (unsigned)type <= PK_FLOAT64 ? (size_t)pk_size_of(type) : 0;
}

const char *pk_type_name(pk_type type) {
    return pk_type_size(type) ? names[type] : "an unknown type";
}

const char *pk_version(void) {
    return PK_VERSION;
}
