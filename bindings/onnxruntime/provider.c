/* The plugin's entry points: a factory, and the provider that it makes for each session. */
#include <stdlib.h>

#include "partition.h"
#include "patchkern/cpu.h"
#include "store.h"
#include "subgraph.h"

typedef struct {
    OrtEp base;
    pk_ort_options options;
    pk_ort_store store;
    bool has_compiled;
    bool has_answered; /* it has claimed something, or has warned that it claims nothing */
} provider;

static const char *provider_name(const OrtEp *base) {
    (void)base;
    return PK_ORT_PROVIDER;
}

/* The runtime expands other operators with a body, such as SequenceMap, after the claims are made,
 * and cannot carry a claimed subgraph along. */
static bool is_control_flow(const char *op) {
    return strcmp(op, "If") == 0 || strcmp(op, "Loop") == 0 || strcmp(op, "Scan") == 0;
}

static OrtStatus *claim(OrtEp *base, const OrtGraph *graph, OrtEpGraphSupportInfo *claims) {
    provider *self = (provider *)base;
    if (self->options.saves_context)
        return NULL;
    const OrtNode *parent = NULL;
    const char *op = NULL;
    PK_ORT_TRY(pk_ort->Graph_GetParentNode(graph, &parent));
    if (parent)
        PK_ORT_TRY(pk_ort->Node_GetOperatorType(parent, &op));
    /* Early releases number the subgraphs afresh for each graph, so that their names clash. */
    bool compiles_only_once = pk_ort_is_before("1.24.4");
    if ((op && !is_control_flow(op)) || (compiles_only_once && (parent || self->has_compiled)))
        return NULL;
    pk_ort_verdict verdict;
    PK_ORT_TRY(pk_ort_claim(graph, parent, &self->options, claims, &verdict));
    if (!verdict.claims && !parent && !self->has_answered) /* inner graphs come first */
        pk_ort_log(self->options.logger, ORT_LOGGING_LEVEL_WARNING,
                   "patchkern leaves this whole model to the CPU provider: %s", verdict.reason);
    self->has_answered |= verdict.claims || !parent;
    return NULL;
}

static void release_subgraphs(OrtEp *base, OrtNodeComputeInfo **subgraphs, size_t count) {
    (void)base;
    for (size_t i = 0; i < count; i++) {
        pk_ort_subgraph_destroy(subgraphs[i]);
        subgraphs[i] = NULL;
    }
}

static OrtStatus *compile(OrtEp *base, const OrtGraph **graphs, const OrtNode **fused, size_t count,
                          OrtNodeComputeInfo **subgraphs, OrtNode **context_nodes) {
    (void)context_nodes;
    provider *self = (provider *)base;
    self->has_compiled = true;
    OrtStatus *status = NULL;
    for (size_t i = 0; !status && i < count; i++) {
        status = pk_ort_subgraph_create(graphs[i], fused[i], &self->options, &subgraphs[i]);
        if (status)
            release_subgraphs(base, subgraphs, i);
    }
    pk_ort_store_clear(&self->store);
    return status;
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
                                  const OrtKeyValuePairs *const *metadata, size_t count,
                                  const OrtSessionOptions *options, const OrtLogger *logger,
                                  OrtEp **made) {
    (void)factory, (void)devices, (void)metadata, (void)count;
    provider draft = {{.ort_version_supported = PK_ORT_VERSION,
                       .GetName = provider_name,
                       .GetCapability = claim,
                       .Compile = compile,
                       .ReleaseNodeComputeInfos = release_subgraphs}};
    const char *isa = NULL;
    PK_ORT_TRY(pk_ort_status(pk_isa_resolve(NULL, &isa)));
    OrtStatus *status = pk_ort_options_read(options, logger, &draft.options);
    provider *self = status ? NULL : malloc(sizeof *self);
    if (!self) {
        pk_ort_options_release(&draft.options);
        return status ? status : pk_ort_no_memory();
    }
    if (draft.options.saves_context)
        pk_ort_log(logger, ORT_LOGGING_LEVEL_WARNING,
                   "ep.context_enable is set, but patchkern has no compiled form to save. It "
                   "leaves every node of this session to the CPU provider");
    *self = draft;
    self->options.store = &self->store;
    *made = &self->base;
    return NULL;
}

static void release_provider(OrtEpFactory *factory, OrtEp *base) {
    (void)factory;
    pk_ort_store_clear(&((provider *)base)->store);
    pk_ort_options_release(&((provider *)base)->options);
    free(base);
}

static OrtStatus *find_cpu(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
                           size_t count, OrtEpDevice **found, size_t room, size_t *found_count) {
    *found_count = 0;
    for (size_t i = 0; i < count && room > 0; i++)
        if (pk_ort->HardwareDevice_Type(devices[i]) == OrtHardwareDeviceType_CPU) {
            PK_ORT_TRY(pk_ort->GetEpApi()->CreateEpDevice(factory, devices[i], NULL, NULL, found));
            *found_count = 1;
            break;
        }
    return NULL;
}

static const char *factory_name(const OrtEpFactory *factory) {
    (void)factory;
    return PK_ORT_PROVIDER;
}

static const char *vendor(const OrtEpFactory *factory) {
    (void)factory;
    return "patchkern";
}

static uint32_t vendor_id(const OrtEpFactory *factory) {
    (void)factory;
    return 0;
}

static const char *version(const OrtEpFactory *factory) {
    (void)factory;
    return pk_version();
}

/* Tensors stay in the runtime's own memory, so there is nothing to transfer or to wait for. */
static OrtStatus *no_data_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer) {
    (void)factory;
    *transfer = NULL;
    return NULL;
}

static bool no_streams(const OrtEpFactory *factory) {
    (void)factory;
    return false;
}

PK_API pk_ort_create_factories CreateEpFactories;
PK_API pk_ort_release_factory ReleaseEpFactory;

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **factories, size_t room, size_t *count) {
    (void)name, (void)logger;
    static OrtEpFactory factory = {.ort_version_supported = PK_ORT_VERSION,
                                   .GetName = factory_name,
                                   .GetVendor = vendor,
                                   .GetVendorId = vendor_id,
                                   .GetVersion = version,
                                   .GetSupportedDevices = find_cpu,
                                   .CreateEp = create_provider,
                                   .ReleaseEp = release_provider,
                                   .CreateDataTransfer = no_data_transfer,
                                   .IsStreamAware = no_streams};
    pk_ort = base->GetApi(PK_ORT_VERSION);
    if (!pk_ort)
        return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                             "patchkern needs ONNX Runtime 1.23 or later");
    pk_ort_release = base->GetVersionString();
    *count = room > 0;
    if (room > 0)
        factories[0] = &factory;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
    (void)factory;
    return NULL;
}
