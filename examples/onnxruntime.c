/* Runs a model in ONNX Runtime with patchkern's plugin in front, and prints its largest output.
 * The model's one input is float32, and gets a ramp; any open dim of it is taken to be 1.
 *
 *     example_onnxruntime libpatchkern_onnxruntime.so model.onnx */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char provider[] = "PatchkernExecutionProvider";
static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (!status)
        return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(1);
}

static OrtSession *open_session(OrtEnv *env, const char *plugin, const char *model) {
    OrtSessionOptions *options = NULL;
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 2));

    const OrtEpDevice *const *devices = NULL;
    size_t count = 0;
    check(ort->RegisterExecutionProviderLibrary(env, provider, plugin));
    check(ort->GetEpDevices(env, &devices, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(ort->EpDevice_EpName(devices[i]), provider) == 0)
            check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1,
                                                                (const char *[]){"threads"},
                                                                (const char *[]){"2"}, 1));

    OrtSession *session = NULL;
    check(ort->CreateSession(env, model, options, &session));
    ort->ReleaseSessionOptions(options);
    return session;
}

static float *elements(OrtValue *tensor, size_t *count) {
    OrtTensorTypeAndShapeInfo *info = NULL;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    void *data = NULL;
    check(ort->GetTensorTypeAndShape(tensor, &info));
    check(ort->GetTensorElementType(info, &type));
    check(ort->GetTensorShapeElementCount(info, count));
    ort->ReleaseTensorTypeAndShapeInfo(info);
    if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || *count == 0)
        check(ort->CreateStatus(ORT_INVALID_ARGUMENT, "a tensor is empty, or not float32"));
    check(ort->GetTensorMutableData(tensor, &data));
    return data;
}

static OrtValue *make_input(const OrtSession *session, OrtAllocator *allocator) {
    enum { MOST_AXES = 8 };
    OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *info = NULL;
    int64_t dims[MOST_AXES] = {0};
    size_t rank = 0;
    check(ort->SessionGetInputTypeInfo(session, 0, &type));
    check(ort->CastTypeInfoToTensorInfo(type, &info));
    if (info)
        check(ort->GetDimensionsCount(info, &rank));
    if (!info || rank > MOST_AXES)
        check(ort->CreateStatus(ORT_INVALID_ARGUMENT, "the input is not a tensor of up to 8 axes"));
    check(ort->GetDimensions(info, dims, rank));
    ort->ReleaseTypeInfo(type);
    for (size_t a = 0; a < rank; a++)
        dims[a] = dims[a] < 0 ? 1 : dims[a];

    OrtValue *input = NULL;
    size_t count = 0;
    check(ort->CreateTensorAsOrtValue(allocator, dims, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                      &input));
    float *x = elements(input, &count);
    for (size_t i = 0; i < count; i++)
        x[i] = (float)i / (float)count;
    return input;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s libpatchkern_onnxruntime.so MODEL.onnx\n", argv[0]);
        return 2;
    }
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!ort)
        return 1;
    OrtEnv *env = NULL;
    OrtAllocator *allocator = NULL;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    OrtSession *session = open_session(env, argv[1], argv[2]);

    char *input_name = NULL;
    char *output_name = NULL;
    check(ort->SessionGetInputName(session, 0, allocator, &input_name));
    check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
    OrtValue *input = make_input(session, allocator);
    OrtValue *output = NULL;
    check(ort->Run(session, NULL, (const char *[]){input_name}, (const OrtValue *[]){input}, 1,
                   (const char *[]){output_name}, 1, &output));

    size_t count = 0;
    size_t largest = 0;
    const float *y = elements(output, &count);
    for (size_t i = 0; i < count; i++)
        largest = y[i] > y[largest] ? i : largest;
    printf("%s[%zu] = %g\n", output_name, largest, y[largest]);

    ort->ReleaseValue(output);
    ort->ReleaseValue(input);
    allocator->Free(allocator, output_name);
    allocator->Free(allocator, input_name);
    ort->ReleaseSession(session);
    ort->ReleaseEnv(env);
    return 0;
}
