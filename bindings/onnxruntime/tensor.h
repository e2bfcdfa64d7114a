/* The elements of one of the runtime's tensors, which are dense and row-major. */
#ifndef PK_ORT_TENSOR_H
#define PK_ORT_TENSOR_H

#include "runtime.h"

typedef struct pk_ort_tensor {
    pk_ort_form form;
    int64_t count;
    const void *data; /* aligned for its type */
    void *copy;       /* the plugin's own memory, if the runtime's is misaligned or float16 */
} pk_ort_tensor;

/* One whose form is not usable has no elements. Free its copy. */
OrtStatus *pk_ort_tensor_read(const OrtValue *value, pk_ort_tensor *tensor);

/* Rounds floats to float16. */
OrtStatus *pk_ort_narrow(void *to, const float *from, int64_t count);

static inline size_t pk_ort_tensor_bytes(const pk_ort_tensor *tensor) {
    return (size_t)tensor->count * pk_type_size(tensor->form.type);
}

static inline bool pk_ort_is_aligned(const void *data, pk_type type) {
    return (uintptr_t)data % pk_type_size(type) == 0;
}

#endif
