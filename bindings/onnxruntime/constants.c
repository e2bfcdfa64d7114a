#include "constants.h"

#include <stdlib.h>

#include "digest.h"

OrtStatus *pk_ort_constants_start(pk_ort_constants *constants, const pk_ort_model *model,
                                  const OrtKernelContext *run) {
    *constants = (pk_ort_constants){model, run,
                                    calloc((size_t)model->value_count + 1, sizeof(pk_ort_tensor))};
    return constants->tensors ? NULL : pk_ort_no_memory();
}

void pk_ort_constants_release(pk_ort_constants *constants) {
    for (int v = 0; constants->tensors && v < constants->model->value_count; v++)
        free(constants->tensors[v].copy);
    free(constants->tensors);
}

static OrtStatus *fetch(const pk_ort_constants *constants, const pk_ort_value *value,
                        const OrtValue **given) {
    if (constants->run)
        PK_ORT_TRY(pk_ort->KernelContext_GetInput(constants->run, (size_t)value->port, given));
    else
        PK_ORT_TRY(pk_ort->ValueInfo_GetInitializerValue(value->info, given));
    return *given ? NULL : pk_ort_fail(ORT_FAIL, "the constant '%s' has no value", value->name);
}

OrtStatus *pk_ort_constants_get(const pk_ort_constants *constants, const pk_ort_value *value,
                                const pk_ort_tensor **tensor) {
    pk_ort_tensor *kept = &constants->tensors[value - constants->model->values];
    *tensor = kept;
    if (kept->data)
        return NULL;
    const OrtValue *given = NULL;
    PK_ORT_TRY(fetch(constants, value, &given));
    OrtStatus *status = pk_ort_tensor_read(given, kept);
    if (status)
        kept->data = NULL;
    return status;
}

void pk_ort_constants_forget(const pk_ort_constants *constants, const pk_ort_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]) {
            pk_ort_tensor *kept = &constants->tensors[node->inputs[i] - constants->model->values];
            free(kept->copy);
            *kept = (pk_ort_tensor){0};
        }
}

static uint64_t mix_tensor(uint64_t digest, const pk_ort_tensor *tensor) {
    digest = pk_ort_mix(pk_ort_mix(digest, tensor->form.type), (uint64_t)tensor->form.rank);
    for (int a = 0; a < tensor->form.rank; a++)
        digest = pk_ort_mix(digest, (uint64_t)tensor->form.dims[a]);
    return pk_ort_mix_bytes(digest, tensor->data, pk_ort_tensor_bytes(tensor));
}

OrtStatus *pk_ort_constants_digest(const pk_ort_constants *constants, uint64_t *digest) {
    const pk_ort_model *model = constants->model;
    *digest = 0;
    for (int v = 0; v < model->value_count; v++)
        if (model->values[v].constant) {
            const pk_ort_tensor *tensor = NULL;
            PK_ORT_TRY(pk_ort_constants_get(constants, &model->values[v], &tensor));
            *digest = mix_tensor(*digest, tensor);
        }
    return NULL;
}

/* The runtime keeps a large initializer where it was loaded, but copies a small one. */
static OrtStatus *mark_default(const pk_ort_constants *constants, const pk_ort_value *value,
                               uint64_t *mark) {
    enum { SMALL_BYTES = 256 };
    const OrtValue *given = NULL;
    const void *data = NULL;
    size_t bytes = 0;
    PK_ORT_TRY(fetch(constants, value, &given));
    PK_ORT_TRY(pk_ort->GetTensorSizeInBytes(given, &bytes));
    PK_ORT_TRY(pk_ort->GetTensorData(given, &data));
    *mark = pk_ort_mix(*mark, bytes);
    *mark = bytes <= SMALL_BYTES ? pk_ort_mix_bytes(*mark, data, bytes)
                                 : pk_ort_mix(*mark, (uintptr_t)data);
    return NULL;
}

OrtStatus *pk_ort_constants_mark(const pk_ort_constants *constants, uint64_t *mark) {
    const pk_ort_model *model = constants->model;
    *mark = 0;
    for (int v = 0; model->has_defaults && v < model->value_count; v++)
        if (model->values[v].is_default)
            PK_ORT_TRY(mark_default(constants, &model->values[v], mark));
    return NULL;
}
