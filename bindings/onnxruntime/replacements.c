/* The API does not list a session's replacements, but it refuses a second one of the same name. So
 * each name is tried on a private copy of the options. */
#include "replacements.h"

/* The second attempt shows that this release does refuse. */
static bool is_free_name(OrtSessionOptions *copy, const char *name, const OrtValue *filler) {
    bool was_free = pk_ort_ok(pk_ort->AddInitializer(copy, name, filler));
    return was_free && !pk_ort_ok(pk_ort->AddInitializer(copy, name, filler));
}

static bool is_kept(OrtSessionOptions *copy, const pk_ort_value *value, const OrtValue *filler) {
    bool has_default = true;
    return pk_ort_ok(pk_ort->ValueInfo_IsOptionalGraphInput(value->info, &has_default)) &&
           !has_default && (!value->constant || is_free_name(copy, value->name, filler));
}

bool pk_ort_replaces_nothing(const OrtSessionOptions *session, const pk_ort_model *model) {
    float number = 0;
    OrtMemoryInfo *memory = NULL;
    OrtValue *filler = NULL;
    OrtSessionOptions *copy = NULL;
    bool is_certain =
        pk_ort_ok(pk_ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory)) &&
        pk_ort_ok(pk_ort->CreateTensorWithDataAsOrtValue(
            memory, &number, sizeof number, (int64_t[]){1}, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
            &filler)) &&
        pk_ort_ok(pk_ort->CloneSessionOptions(session, &copy));
    for (int v = 0; is_certain && v < model->value_count; v++)
        is_certain = is_kept(copy, &model->values[v], filler);
    pk_ort->ReleaseSessionOptions(copy);
    pk_ort->ReleaseValue(filler);
    pk_ort->ReleaseMemoryInfo(memory);
    return is_certain;
}
