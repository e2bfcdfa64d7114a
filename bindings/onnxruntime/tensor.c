#include "tensor.h"

#include <stdlib.h>

#include "kernels/copy/halves.h"
#include "src/base/isa.h"

OrtStatus *pk_ort_tensor_read(const OrtValue *value, pk_ort_tensor *tensor) {
    *tensor = (pk_ort_tensor){0};
    PK_ORT_TRY(pk_ort_form_of_value(value, &tensor->form));
    if (!tensor->form.usable)
        return NULL;
    PK_ORT_TRY(pk_ort->GetTensorData(value, &tensor->data));
    tensor->count = 1;
    for (int a = 0; a < tensor->form.rank; a++)
        tensor->count *= tensor->form.dims[a];
    if (!tensor->form.is_half && pk_ort_is_aligned(tensor->data, tensor->form.type))
        return NULL;
    const pk_kernels *kernels = NULL;
    PK_ORT_TRY(pk_ort_status(pk_kernels_for(NULL, &kernels)));
    tensor->copy = malloc(pk_ort_tensor_bytes(tensor) + 1);
    if (!tensor->copy)
        return pk_ort_no_memory();
    if (tensor->form.is_half)
        kernels->halves->widen(tensor->copy, tensor->data, tensor->count);
    else
        memcpy(tensor->copy, tensor->data, pk_ort_tensor_bytes(tensor));
    tensor->data = tensor->copy;
    return NULL;
}

OrtStatus *pk_ort_narrow(void *to, const float *from, int64_t count) {
    const pk_kernels *kernels = NULL;
    PK_ORT_TRY(pk_ort_status(pk_kernels_for(NULL, &kernels)));
    kernels->halves->narrow(to, from, count);
    return NULL;
}
