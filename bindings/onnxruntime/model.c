#include "model.h"

#include <stdlib.h>

typedef struct {
    size_t inputs, captures, outputs;
} link_counts;

static OrtStatus *count_links(const OrtNode *node, link_counts *counts) {
    PK_ORT_TRY(pk_ort->Node_GetNumInputs(node, &counts->inputs));
    PK_ORT_TRY(pk_ort->Node_GetNumImplicitInputs(node, &counts->captures));
    return pk_ort->Node_GetNumOutputs(node, &counts->outputs);
}

static OrtStatus *read_node(const OrtNode *source, pk_ort_node *node) {
    link_counts counts;
    const char *provider = NULL;
    PK_ORT_TRY(count_links(source, &counts));
    PK_ORT_TRY(pk_ort->Node_GetEpName(source, &provider));
    bool taken = provider && *provider && strcmp(provider, PK_ORT_PROVIDER) != 0;
    *node = (pk_ort_node){.source = source,
                          .reserved = taken ? "another provider has it" : NULL,
                          .input_count = (int)(counts.inputs + counts.captures),
                          .output_count = (int)counts.outputs};
    const char *text = NULL;
    PK_ORT_TRY(pk_ort->Node_GetName(source, &text));
    PK_ORT_TRY(pk_ort_copy_text(text, &node->name));
    PK_ORT_TRY(pk_ort->Node_GetDomain(source, &text));
    PK_ORT_TRY(pk_ort_copy_text(text, &node->domain));
    PK_ORT_TRY(pk_ort->Node_GetOperatorType(source, &text));
    PK_ORT_TRY(pk_ort_copy_text(text, &node->op));
    PK_ORT_TRY(pk_ort_attributes_read(source, &node->attributes));
    return pk_ort->Node_GetSinceVersion(source, &node->version);
}

static OrtStatus *read_nodes(const OrtGraph *graph, pk_ort_model *model) {
    size_t count = 0;
    PK_ORT_TRY(pk_ort->Graph_GetNumNodes(graph, &count));
    model->nodes = calloc(count + 1, sizeof *model->nodes);
    const OrtNode **sources = calloc(count + 1, sizeof(void *));
    if (!model->nodes || !sources) {
        free(sources);
        return pk_ort_no_memory();
    }
    OrtStatus *status = pk_ort->Graph_GetNodes(graph, sources, count);
    for (; !status && (size_t)model->node_count < count; model->node_count++)
        status = read_node(sources[model->node_count], &model->nodes[model->node_count]);
    free(sources);
    return status;
}

static OrtStatus *list_links(const pk_ort_model *model, const OrtValueInfo **infos) {
    for (int n = 0; n < model->node_count; n++) {
        const OrtNode *node = model->nodes[n].source;
        link_counts counts;
        PK_ORT_TRY(count_links(node, &counts));
        PK_ORT_TRY(pk_ort->Node_GetInputs(node, infos, counts.inputs));
        infos += counts.inputs;
        PK_ORT_TRY(pk_ort->Node_GetImplicitInputs(node, infos, counts.captures));
        infos += counts.captures;
        PK_ORT_TRY(pk_ort->Node_GetOutputs(node, infos, counts.outputs));
        infos += counts.outputs;
    }
    return NULL;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const pk_ort_value *)a)->name, ((const pk_ort_value *)b)->name);
}

/* NULL if no node touches a value of that name. */
static pk_ort_value *find_value(const pk_ort_model *model, const OrtValueInfo *info) {
    pk_ort_value key = {0};
    if (!info || !pk_ort_ok(pk_ort->GetValueInfoName(info, (const char **)&key.name)))
        return NULL;
    return bsearch(&key, model->values, (size_t)model->value_count, sizeof key, compare_names);
}

/* Fills in a value whose name is still the runtime's string. If the runtime cannot give its type,
 * it stays unusable. */
static OrtStatus *describe(pk_ort_value *value) {
    PK_ORT_TRY(pk_ort_copy_text(value->name, &value->name));
    value->port = PK_ORT_NO_PORT;
    PK_ORT_TRY(pk_ort->ValueInfo_IsConstantInitializer(value->info, &value->constant));
    PK_ORT_TRY(pk_ort->ValueInfo_IsOptionalGraphInput(value->info, &value->is_default));
    PK_ORT_TRY(pk_ort->ValueInfo_IsGraphOutput(value->info, &value->is_output));
    value->uses = value->is_output;
    const OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    ONNXType kind = ONNX_TYPE_UNKNOWN;
    if (!pk_ort_ok(pk_ort->GetValueInfoTypeInfo(value->info, &type)) || !type)
        return NULL;
    PK_ORT_TRY(pk_ort->GetOnnxTypeFromTypeInfo(type, &kind));
    if (kind != ONNX_TYPE_TENSOR)
        return NULL;
    PK_ORT_TRY(pk_ort->CastTypeInfoToTensorInfo(type, &tensor));
    return pk_ort_form_of_info(tensor, &value->form);
}

static OrtStatus *read_values(pk_ort_model *model, const OrtValueInfo *const *infos, size_t links) {
    pk_ort_value *values = model->values;
    size_t count = 0;
    for (size_t i = 0; i < links; i++)
        if (infos[i]) {
            values[count].info = infos[i];
            PK_ORT_TRY(pk_ort->GetValueInfoName(infos[i], (const char **)&values[count++].name));
        }
    qsort(values, count, sizeof *values, compare_names);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_names(&values[i], &values[model->value_count - 1]) != 0) {
            values[model->value_count] = values[i];
            PK_ORT_TRY(describe(&values[model->value_count++]));
        }
    for (size_t i = 0; i < links; i++)
        model->links[i] = find_value(model, infos[i]);
    return NULL;
}

static void connect(pk_ort_model *model) {
    pk_ort_value **link = model->links;
    for (pk_ort_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        node->inputs = link;
        node->outputs = link + node->input_count;
        for (; link < node->outputs; link++)
            if (*link) {
                (*link)->uses++;
                (*link)->last_consumer = node;
            }
        for (; link < node->outputs + node->output_count; link++)
            if (*link)
                (*link)->producer = node;
    }
}

OrtStatus *pk_ort_model_read(const OrtGraph *graph, pk_ort_model *model) {
    *model = (pk_ort_model){0};
    PK_ORT_TRY(read_nodes(graph, model));
    size_t links = 0;
    for (int n = 0; n < model->node_count; n++)
        links += (size_t)model->nodes[n].input_count + (size_t)model->nodes[n].output_count;
    model->values = calloc(links + 1, sizeof *model->values);
    model->links = calloc(links + 1, sizeof(void *));
    const OrtValueInfo **infos = calloc(links + 1, sizeof(void *));
    if (!model->values || !model->links || !infos) {
        free(infos);
        return pk_ort_no_memory();
    }
    OrtStatus *status = list_links(model, infos);
    status = status ? status : read_values(model, infos, links);
    free(infos);
    PK_ORT_TRY(status);
    connect(model);
    pk_ort_study(model);
    return NULL;
}

static OrtStatus *bind_ends(pk_ort_model *model, const OrtNode *fused, link_counts counts,
                            const OrtValueInfo **infos) {
    PK_ORT_TRY(pk_ort->Node_GetInputs(fused, infos, counts.inputs));
    for (size_t i = 0; i < counts.inputs; i++) {
        pk_ort_value *input = find_value(model, infos[i]);
        if (input)
            input->port = (int)i;
    }
    PK_ORT_TRY(pk_ort->Node_GetOutputs(fused, infos, counts.outputs));
    for (size_t i = 0; i < counts.outputs; i++) {
        model->results[i] = find_value(model, infos[i]);
        if (!model->results[i])
            return pk_ort_fail(ORT_FAIL, "no node gives output %zu", i);
    }
    model->result_count = (int)counts.outputs;
    return NULL;
}

OrtStatus *pk_ort_model_bind(pk_ort_model *model, const OrtNode *fused) {
    link_counts counts;
    PK_ORT_TRY(count_links(fused, &counts));
    model->results = calloc(counts.outputs + 1, sizeof(void *));
    const OrtValueInfo **infos = calloc(counts.inputs + counts.outputs + 1, sizeof(void *));
    OrtStatus *status =
        model->results && infos ? bind_ends(model, fused, counts, infos) : pk_ort_no_memory();
    free(infos);
    return status;
}

void pk_ort_model_release(pk_ort_model *model) {
    for (int n = 0; n < model->node_count; n++) {
        free(model->nodes[n].name);
        free(model->nodes[n].domain);
        free(model->nodes[n].op);
        pk_ort_attributes_release(&model->nodes[n].attributes);
    }
    for (int v = 0; v < model->value_count; v++)
        free(model->values[v].name);
    free(model->results);
    free(model->nodes);
    free(model->values);
    free(model->links);
}
