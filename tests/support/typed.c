#include "tests/support/typed.h"

#include "tests/support/test.h"

enum { UNWRITTEN = 0x5A };

void *pk_test_typed_new(const pk_test_operand *operand, pk_type type, pk_guard_side side) {
    size_t bytes = (size_t)operand->count * pk_type_size(type);
    void *twin = pk_guard_alloc(bytes, side);
    if (type == PK_FLOAT32)
        return memcpy(twin, operand->data, bytes);
    for (int64_t i = 0; i < operand->count; i++) {
        int64_t value = isnan(operand->data[i]) ? UNWRITTEN : (int64_t)operand->data[i];
        memcpy((char *)twin + (size_t)i * pk_type_size(type), &value, pk_type_size(type));
    }
    return twin;
}

static float element(const void *twin, pk_type type, int64_t i) {
    if (type == PK_INT64)
        return (float)((const int64_t *)twin)[i];
    return type == PK_INT8 ? (float)((const int8_t *)twin)[i] : (float)((const uint8_t *)twin)[i];
}

void pk_test_typed_take(pk_test_operand *operand, void *twin, pk_type type, float *values) {
    if (type == PK_FLOAT32) {
        memcpy(operand->data, twin, (size_t)operand->count * sizeof(float));
    } else {
        pk_test_operand_put(operand, values); /* tells the elements from the gaps */
        for (int64_t i = 0; i < operand->count; i++)
            if (!isnan(operand->data[i]) || element(twin, type, i) != UNWRITTEN)
                operand->data[i] = element(twin, type, i);
    }
    pk_guard_free(twin);
    pk_test_operand_take(operand, values);
}
