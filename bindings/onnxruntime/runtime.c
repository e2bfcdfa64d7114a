#include "runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const OrtApi *pk_ort;
const char *pk_ort_release;

OrtStatus *pk_ort_fail(OrtErrorCode code, const char *format, ...) {
    char message[1024] = "patchkern: ";
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    return pk_ort->CreateStatus(code, message);
}

OrtStatus *pk_ort_no_memory(void) {
    return pk_ort_fail(ORT_FAIL, "out of memory");
}

OrtStatus *pk_ort_status(pk_status status) {
    if (status == PK_OK)
        return NULL;
    return pk_ort_fail(status == PK_NO_MEMORY ? ORT_FAIL : ORT_INVALID_ARGUMENT, "%s",
                       pk_last_error());
}

bool pk_ort_ok(OrtStatus *status) {
    if (!status)
        return true;
    pk_ort->ReleaseStatus(status);
    return false;
}

OrtStatus *pk_ort_copy_text(const char *text, char **copy) {
    *copy = strdup(text);
    return *copy ? NULL : pk_ort_no_memory();
}

bool pk_ort_logs(const OrtLogger *logger, OrtLoggingLevel level) {
    OrtLoggingLevel least = ORT_LOGGING_LEVEL_FATAL;
    return pk_ort_ok(pk_ort->Logger_GetLoggingSeverityLevel(logger, &least)) && level >= least;
}

void pk_ort_log(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...) {
    if (!pk_ort_logs(logger, level))
        return;
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    pk_ort_ok(pk_ort->Logger_LogMessage(logger, level, message, "patchkern", 0, ""));
    free(message);
}

static bool find_type(ONNXTensorElementDataType element, pk_type *type) {
    static const ONNXTensorElementDataType elements[] = {
        [PK_FLOAT32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
        [PK_FLOAT16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
        [PK_BFLOAT16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
        [PK_INT8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
        [PK_UINT8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
        [PK_INT32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
        [PK_INT64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
        [PK_FLOAT64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE};
    for (size_t i = 0; i < sizeof elements / sizeof *elements; i++)
        if (elements[i] == element) {
            *type = (pk_type)i;
            return true;
        }
    return false;
}

OrtStatus *pk_ort_form_of_info(const OrtTensorTypeAndShapeInfo *info, pk_ort_form *form) {
    ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    size_t rank = 0;
    PK_ORT_TRY(pk_ort->GetTensorElementType(info, &element));
    PK_ORT_TRY(pk_ort->GetDimensionsCount(info, &rank));
    *form = (pk_ort_form){0};
    if (!find_type(element, &form->type) || rank > PK_MAX_RANK)
        return NULL;
    form->usable = true;
    form->is_half = form->type == PK_FLOAT16;
    form->type = form->is_half ? PK_FLOAT32 : form->type;
    form->rank = (int)rank;
    return pk_ort->GetDimensions(info, form->dims, rank);
}

OrtStatus *pk_ort_form_of_value(const OrtValue *value, pk_ort_form *form) {
    OrtTensorTypeAndShapeInfo *info = NULL;
    PK_ORT_TRY(pk_ort->GetTensorTypeAndShape(value, &info));
    OrtStatus *status = pk_ort_form_of_info(info, form);
    pk_ort->ReleaseTensorTypeAndShapeInfo(info);
    return status;
}

bool pk_ort_is_fixed(const pk_ort_form *form) {
    for (int a = 0; a < form->rank; a++)
        if (form->dims[a] < 0)
            return false;
    return form->rank > 0;
}
