#include "tensor.h"

#include <stdlib.h>

OrtStatus *pk_ort_tensor_read(const OrtValue *value, pk_ort_tensor *tensor) {
    *tensor = (pk_ort_tensor){0};
    PK_ORT_TRY(pk_ort_form_of_value(value, &tensor->form));
    if (!tensor->form.usable)
        return NULL;
    PK_ORT_TRY(pk_ort->GetTensorData(value, &tensor->data));
    tensor->count = 1;
    for (int a = 0; a < tensor->form.rank; a++)
        tensor->count *= tensor->form.dims[a];
    if (pk_ort_is_aligned(tensor->data, tensor->form.type))
        return NULL;
    tensor->copy = malloc(pk_ort_tensor_bytes(tensor) + 1);
    tensor->data =
        tensor->copy ? memcpy(tensor->copy, tensor->data, pk_ort_tensor_bytes(tensor)) : NULL;
    return tensor->copy ? NULL : pk_ort_no_memory();
}
