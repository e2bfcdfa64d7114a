/* The part of ONNX Runtime's binary interface that the plugin uses, as of release 1.23.
 *
 * The runtime's wheels carry no headers, so the plugin is always built against this file. That is
 * safe because the interface is tables of functions, which later releases only append to. Names are
 * the runtime's, so that its manual applies. tests/python/test_plugin_abi.py compares every
 * declaration here with the runtime's own headers. */
#ifndef PK_ORT_ABI_H
#define PK_ORT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The plugin calls nothing newer, so it loads into 1.23 and every later release. */
enum { PK_ORT_VERSION = 23 };

/* Objects that only the runtime looks into. A null status means success. */
typedef struct OrtDataTransferImpl OrtDataTransferImpl;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtEpGraphSupportInfo OrtEpGraphSupportInfo;
typedef struct OrtGraph OrtGraph;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtKeyValuePairs OrtKeyValuePairs;
typedef struct OrtLogger OrtLogger;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtNode OrtNode;
typedef struct OrtNodeComputeContext OrtNodeComputeContext;
typedef struct OrtOpAttr OrtOpAttr;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;
typedef struct OrtValueInfo OrtValueInfo;

/* The runtime also returns values that these enums do not name. */
typedef enum { ORT_FAIL = 1, ORT_INVALID_ARGUMENT = 2 } OrtErrorCode;
typedef enum { ONNX_TYPE_UNKNOWN = 0, ONNX_TYPE_TENSOR = 1 } ONNXType;
typedef enum { OrtDeviceAllocator = 0 } OrtAllocatorType;
typedef enum { OrtMemTypeDefault = 0 } OrtMemType;
typedef enum { OrtHardwareDeviceType_CPU = 0 } OrtHardwareDeviceType;

typedef enum {
    ORT_LOGGING_LEVEL_INFO = 1,
    ORT_LOGGING_LEVEL_WARNING = 2,
    ORT_LOGGING_LEVEL_FATAL = 4
} OrtLoggingLevel;

typedef enum {
    ORT_OP_ATTR_UNDEFINED = 0,
    ORT_OP_ATTR_INT = 1,
    ORT_OP_ATTR_INTS = 2,
    ORT_OP_ATTR_FLOAT = 3,
    ORT_OP_ATTR_STRING = 5
} OrtOpAttrType;

typedef enum {
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED = 0,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT = 1,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8 = 2,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8 = 3,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32 = 6,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 = 7,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16 = 10,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE = 11,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16 = 16
} ONNXTensorElementDataType;

/* What the plugin fills in and the runtime reads. The members named `unused` stay null, which
 * declines an optional callback. Those at the end leave room for the callbacks of later releases.
 */

typedef struct OrtNodeFusionOptions {
    uint32_t ort_version_supported;
    bool drop_constant_initializers;
} OrtNodeFusionOptions;

typedef struct OrtNodeComputeInfo OrtNodeComputeInfo;
struct OrtNodeComputeInfo {
    uint32_t ort_version_supported;
    OrtStatus *(*CreateState)(OrtNodeComputeInfo *, OrtNodeComputeContext *, void **state);
    OrtStatus *(*Compute)(OrtNodeComputeInfo *, void *state, OrtKernelContext *);
    void (*ReleaseState)(OrtNodeComputeInfo *, void *state);
};

typedef struct OrtEp OrtEp;
struct OrtEp {
    uint32_t ort_version_supported;
    const char *(*GetName)(const OrtEp *);
    OrtStatus *(*GetCapability)(OrtEp *, const OrtGraph *, OrtEpGraphSupportInfo *claims);
    OrtStatus *(*Compile)(OrtEp *, const OrtGraph **, const OrtNode **fused, size_t count,
                          OrtNodeComputeInfo **made, OrtNode **context_nodes);
    void (*ReleaseNodeComputeInfos)(OrtEp *, OrtNodeComputeInfo **, size_t count);
    void *unused[64];
};

typedef struct OrtEpFactory OrtEpFactory;
struct OrtEpFactory {
    uint32_t ort_version_supported;
    const char *(*GetName)(const OrtEpFactory *);
    const char *(*GetVendor)(const OrtEpFactory *);
    OrtStatus *(*GetSupportedDevices)(OrtEpFactory *, const OrtHardwareDevice *const *,
                                      size_t count, OrtEpDevice **found, size_t room,
                                      size_t *found_count);
    OrtStatus *(*CreateEp)(OrtEpFactory *, const OrtHardwareDevice *const *,
                           const OrtKeyValuePairs *const *metadata, size_t count,
                           const OrtSessionOptions *, const OrtLogger *, OrtEp **made);
    void (*ReleaseEp)(OrtEpFactory *, OrtEp *);
    uint32_t (*GetVendorId)(const OrtEpFactory *);
    const char *(*GetVersion)(const OrtEpFactory *);
    void *unused_between[3];
    OrtStatus *(*CreateDataTransfer)(OrtEpFactory *, OrtDataTransferImpl **made);
    bool (*IsStreamAware)(const OrtEpFactory *);
    void *unused[64];
};

/* What the runtime fills in and the plugin calls. The plugin uses few entries of these long tables,
 * so each is a union, whose members skip to their own slots. */

#define PK_ORT_AT(slot, declaration)                                                               \
    struct {                                                                                       \
        void *unused_##slot[slot];                                                                 \
        declaration;                                                                               \
    }

typedef union OrtEpApi {
    OrtStatus *(*CreateEpDevice)(OrtEpFactory *, const OrtHardwareDevice *,
                                 const OrtKeyValuePairs *metadata, const OrtKeyValuePairs *options,
                                 OrtEpDevice **made);
    PK_ORT_AT(2,
              OrtStatus *(*EpGraphSupportInfo_AddNodesToFuse)(OrtEpGraphSupportInfo *,
                                                              const OrtNode *const *, size_t count,
                                                              const OrtNodeFusionOptions *));
} OrtEpApi;

typedef union OrtApi {
    /* Errors and the log */
    OrtStatus *(*CreateStatus)(OrtErrorCode, const char *message);
    PK_ORT_AT(2, const char *(*GetErrorMessage)(const OrtStatus *));
    PK_ORT_AT(93, void (*ReleaseStatus)(OrtStatus *));
    PK_ORT_AT(247, OrtStatus *(*Logger_LogMessage)(const OrtLogger *, OrtLoggingLevel,
                                                   const char *message, const char *file, int line,
                                                   const char *function));
    PK_ORT_AT(248,
              OrtStatus *(*Logger_GetLoggingSeverityLevel)(const OrtLogger *, OrtLoggingLevel *));

    /* Devices, and a session's options */
    PK_ORT_AT(307, OrtHardwareDeviceType (*HardwareDevice_Type)(const OrtHardwareDevice *));
    PK_ORT_AT(317, const OrtEpApi *(*GetEpApi)(void));
    PK_ORT_AT(12,
              OrtStatus *(*CloneSessionOptions)(const OrtSessionOptions *, OrtSessionOptions **));
    PK_ORT_AT(100, void (*ReleaseSessionOptions)(OrtSessionOptions *));
    PK_ORT_AT(150, OrtStatus *(*AddInitializer)(OrtSessionOptions *, const char *name,
                                                const OrtValue *));
    PK_ORT_AT(379, OrtStatus *(*GetSessionOptionsConfigEntries)(const OrtSessionOptions *,
                                                                OrtKeyValuePairs **));
    PK_ORT_AT(298, void (*GetKeyValuePairs)(const OrtKeyValuePairs *, const char *const **keys,
                                            const char *const **values, size_t *count));
    PK_ORT_AT(300, void (*ReleaseKeyValuePairs)(OrtKeyValuePairs *));

    /* Tensors */
    PK_ORT_AT(69,
              OrtStatus *(*CreateCpuMemoryInfo)(OrtAllocatorType, OrtMemType, OrtMemoryInfo **));
    PK_ORT_AT(94, void (*ReleaseMemoryInfo)(OrtMemoryInfo *));
    PK_ORT_AT(49, OrtStatus *(*CreateTensorWithDataAsOrtValue)(
                      const OrtMemoryInfo *, void *data, size_t bytes, const int64_t *dims,
                      size_t rank, ONNXTensorElementDataType, OrtValue **));
    PK_ORT_AT(96, void (*ReleaseValue)(OrtValue *));
    PK_ORT_AT(378, OrtStatus *(*GetTensorData)(const OrtValue *, const void **));
    PK_ORT_AT(51, OrtStatus *(*GetTensorMutableData)(OrtValue *, void **));
    PK_ORT_AT(318, OrtStatus *(*GetTensorSizeInBytes)(const OrtValue *, size_t *));

    /* Types and shapes */
    PK_ORT_AT(65,
              OrtStatus *(*GetTensorTypeAndShape)(const OrtValue *, OrtTensorTypeAndShapeInfo **));
    PK_ORT_AT(99, void (*ReleaseTensorTypeAndShapeInfo)(OrtTensorTypeAndShapeInfo *));
    PK_ORT_AT(55, OrtStatus *(*CastTypeInfoToTensorInfo)(const OrtTypeInfo *,
                                                         const OrtTensorTypeAndShapeInfo **));
    PK_ORT_AT(56, OrtStatus *(*GetOnnxTypeFromTypeInfo)(const OrtTypeInfo *, ONNXType *));
    PK_ORT_AT(60, OrtStatus *(*GetTensorElementType)(const OrtTensorTypeAndShapeInfo *,
                                                     ONNXTensorElementDataType *));
    PK_ORT_AT(61, OrtStatus *(*GetDimensionsCount)(const OrtTensorTypeAndShapeInfo *, size_t *));
    PK_ORT_AT(62, OrtStatus *(*GetDimensions)(const OrtTensorTypeAndShapeInfo *, int64_t *dims,
                                              size_t room));

    /* A graph and its edges */
    PK_ORT_AT(344, OrtStatus *(*Graph_GetNumNodes)(const OrtGraph *, size_t *));
    PK_ORT_AT(345, OrtStatus *(*Graph_GetNodes)(const OrtGraph *, const OrtNode **, size_t room));
    PK_ORT_AT(346, OrtStatus *(*Graph_GetParentNode)(const OrtGraph *, const OrtNode **));
    PK_ORT_AT(289, OrtStatus *(*GetValueInfoName)(const OrtValueInfo *, const char **));
    PK_ORT_AT(290, OrtStatus *(*GetValueInfoTypeInfo)(const OrtValueInfo *, const OrtTypeInfo **));
    PK_ORT_AT(326,
              OrtStatus *(*ValueInfo_GetInitializerValue)(const OrtValueInfo *, const OrtValue **));
    PK_ORT_AT(329, OrtStatus *(*ValueInfo_IsOptionalGraphInput)(const OrtValueInfo *, bool *));
    PK_ORT_AT(330, OrtStatus *(*ValueInfo_IsGraphOutput)(const OrtValueInfo *, bool *));
    PK_ORT_AT(331, OrtStatus *(*ValueInfo_IsConstantInitializer)(const OrtValueInfo *, bool *));

    /* Nodes and their attributes */
    PK_ORT_AT(349, OrtStatus *(*Node_GetName)(const OrtNode *, const char **));
    PK_ORT_AT(350, OrtStatus *(*Node_GetOperatorType)(const OrtNode *, const char **));
    PK_ORT_AT(351, OrtStatus *(*Node_GetDomain)(const OrtNode *, const char **));
    PK_ORT_AT(352, OrtStatus *(*Node_GetSinceVersion)(const OrtNode *, int *));
    PK_ORT_AT(368, OrtStatus *(*Node_GetEpName)(const OrtNode *, const char **));
    PK_ORT_AT(353, OrtStatus *(*Node_GetNumInputs)(const OrtNode *, size_t *));
    PK_ORT_AT(354,
              OrtStatus *(*Node_GetInputs)(const OrtNode *, const OrtValueInfo **, size_t room));
    PK_ORT_AT(355, OrtStatus *(*Node_GetNumOutputs)(const OrtNode *, size_t *));
    PK_ORT_AT(356,
              OrtStatus *(*Node_GetOutputs)(const OrtNode *, const OrtValueInfo **, size_t room));
    PK_ORT_AT(357, OrtStatus *(*Node_GetNumImplicitInputs)(const OrtNode *, size_t *));
    PK_ORT_AT(358, OrtStatus *(*Node_GetImplicitInputs)(const OrtNode *, const OrtValueInfo **,
                                                        size_t room));
    PK_ORT_AT(359, OrtStatus *(*Node_GetNumAttributes)(const OrtNode *, size_t *));
    PK_ORT_AT(360,
              OrtStatus *(*Node_GetAttributes)(const OrtNode *, const OrtOpAttr **, size_t room));
    PK_ORT_AT(363, OrtStatus *(*OpAttr_GetType)(const OrtOpAttr *, OrtOpAttrType *));
    PK_ORT_AT(364, OrtStatus *(*OpAttr_GetName)(const OrtOpAttr *, const char **));
    PK_ORT_AT(272, OrtStatus *(*ReadOpAttr)(const OrtOpAttr *, OrtOpAttrType, void *data,
                                            size_t room, size_t *bytes));

    /* During a run */
    PK_ORT_AT(90, OrtStatus *(*KernelContext_GetInput)(const OrtKernelContext *, size_t index,
                                                       const OrtValue **));
    PK_ORT_AT(91,
              OrtStatus *(*KernelContext_GetOutput)(OrtKernelContext *, size_t index,
                                                    const int64_t *dims, size_t rank, OrtValue **));
    PK_ORT_AT(274,
              OrtStatus *(*KernelContext_ParallelFor)(const OrtKernelContext *,
                                                      void (*task)(void *, size_t), size_t count,
                                                      size_t batches, void *context));
} OrtApi;

typedef struct OrtApiBase {
    const OrtApi *(*GetApi)(uint32_t version); /* null if the runtime is older */
    const char *(*GetVersionString)(void);
} OrtApiBase;

/* The types of the two functions that the plugin exports. */
typedef OrtStatus *pk_ort_create_factories(const char *name, const OrtApiBase *, const OrtLogger *,
                                           OrtEpFactory **made, size_t room, size_t *count);
typedef OrtStatus *pk_ort_release_factory(OrtEpFactory *);

#endif
