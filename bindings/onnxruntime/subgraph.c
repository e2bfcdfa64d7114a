#include "subgraph.h"

#include <stdlib.h>

#include "programs.h"
#include "reader.h"

typedef struct {
    OrtNodeComputeInfo base;
    pk_ort_programs programs;
    size_t *ports; /* by input of the recipe: which of the fused node's it is */
} subgraph;

/* One run's operands. */
typedef struct {
    OrtKernelContext *context;
    OrtStatus *failure; /* of the runtime's parallel-for */
    pk_ort_form *forms;
    const void **inputs;
    void **outputs;
} call;

static void parallel_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    call *run = pool;
    if (!run->failure)
        run->failure = pk_ort->KernelContext_ParallelFor(run->context, task, count, 0, context);
}

static OrtStatus *fetch_inputs(const subgraph *self, const call *run) {
    for (int i = 0; i < self->programs.input_count; i++) {
        const OrtValue *value = NULL;
        PK_ORT_TRY(pk_ort->KernelContext_GetInput(run->context, self->ports[i], &value));
        PK_ORT_TRY(pk_ort_form_of_value(value, &run->forms[i]));
        if (!run->forms[i].usable)
            return pk_ort_fail(ORT_INVALID_ARGUMENT, "an input has over %d axes", PK_MAX_RANK);
        PK_ORT_TRY(pk_ort->GetTensorData(value, &run->inputs[i]));
    }
    return NULL;
}

static OrtStatus *run_program(const pk_program *program, int threads, call *run) {
    const pk_program_info *info = pk_program_get_info(program);
    for (int i = 0; i < info->output_count; i++) {
        const pk_shape *shape = &info->outputs[i].shape;
        OrtValue *value = NULL;
        PK_ORT_TRY(pk_ort->KernelContext_GetOutput(run->context, (size_t)i, shape->dims,
                                                   (size_t)shape->rank, &value));
        PK_ORT_TRY(pk_ort->GetTensorMutableData(value, &run->outputs[i]));
    }
    pk_run_options options = {.threads = threads, .parallel_for = parallel_for, .pool = run};
    pk_status status = pk_program_run(program, run->inputs, run->outputs, &options);
    return run->failure ? run->failure : pk_ort_status(status);
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context) {
    (void)state;
    subgraph *self = (subgraph *)base;
    if (self->programs.output_count == 0) /* the runtime keeps nodes whose results have no use */
        return NULL;
    size_t inputs = (size_t)self->programs.input_count;
    size_t pointers = inputs + (size_t)self->programs.output_count;
    call run = {context, .forms = malloc(inputs * sizeof(pk_ort_form) + pointers * sizeof(void *))};
    if (!run.forms)
        return pk_ort_no_memory();
    run.inputs = (const void **)(run.forms + inputs);
    run.outputs = (void **)(run.inputs + inputs);
    pk_ort_program *program = NULL;
    OrtStatus *status = fetch_inputs(self, &run);
    status = status ? status : pk_ort_programs_get(&self->programs, run.forms, &program);
    if (program)
        status = run_program(program->program, self->programs.threads, &run);
    pk_ort_program_release(program);
    free(run.forms);
    return status;
}

static OrtStatus *create_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context,
                               void **state) {
    (void)context;
    *state = base;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *base, void *state) {
    (void)base;
    (void)state;
}

/* A node that declines here is part of a later node's unit, or else it shows as a missing value. */
static OrtStatus *read_units(pk_ort_reader *reader, const char **declined) {
    const pk_ort_model *model = reader->model;
    bool *done = calloc((size_t)model->node_count + 1, sizeof *done);
    if (!done)
        return pk_ort_no_memory();
    for (int n = 0; n < model->node_count; n++) {
        if (done[n])
            continue;
        const char *reason = pk_ort_read(reader, &model->nodes[n]);
        *declined = reason ? reason : *declined;
        for (int i = 0; !reason && i < reader->unit.count; i++)
            done[reader->unit.nodes[i] - model->nodes] = true;
    }
    free(done);
    return NULL;
}

/* `infos` has room for the fused node's inputs and outputs. */
static OrtStatus *bind(subgraph *self, pk_ort_reader *reader, const OrtNode *fused,
                       const OrtValueInfo **infos, size_t inputs) {
    const char *declined = "a value is missing";
    PK_ORT_TRY(read_units(reader, &declined));
    self->programs.input_count = reader->input_count;
    self->ports = calloc((size_t)reader->input_count + 1, sizeof *self->ports);
    self->programs.outputs = calloc((size_t)self->programs.output_count + 1, sizeof(pk_node));
    if (!self->ports || !self->programs.outputs)
        return pk_ort_no_memory();
    PK_ORT_TRY(pk_ort->Node_GetInputs(fused, infos, inputs));
    for (int i = 0; i < reader->input_count; i++) {
        size_t *port = &self->ports[i];
        while (*port < inputs &&
               pk_ort_model_find(reader->model, infos[*port]) != reader->inputs[i])
            ++*port;
        if (*port == inputs)
            return pk_ort_fail(ORT_FAIL, "'%s': %s", reader->inputs[i]->name, declined);
    }
    PK_ORT_TRY(pk_ort->Node_GetOutputs(fused, infos, (size_t)self->programs.output_count));
    for (int i = 0; i < self->programs.output_count; i++) {
        const pk_ort_value *value = pk_ort_model_find(reader->model, infos[i]);
        if (!value || pk_ort_step_of(reader, value) == PK_ORT_NO_STEP)
            return pk_ort_fail(ORT_FAIL, "output %d: %s", i, declined);
        self->programs.outputs[i] = pk_ort_step_of(reader, value);
    }
    self->programs.recipe = reader->recipe;
    reader->recipe = (pk_ort_recipe){0};
    return NULL;
}

/* Where the model fixes every shape, the first run finds its program ready. A failure waits for
 * that run, which in a branch may never come. */
static void compile_ahead(subgraph *self, const pk_ort_reader *reader) {
    pk_ort_form *forms = calloc((size_t)reader->input_count + 1, sizeof *forms);
    bool fixed = forms && self->programs.output_count > 0;
    for (int i = 0; fixed && i < reader->input_count; i++) {
        forms[i] = reader->inputs[i]->form;
        fixed = pk_ort_is_fixed(&forms[i]);
    }
    pk_ort_program *program = NULL;
    if (fixed && pk_ort_ok(pk_ort_programs_get(&self->programs, forms, &program)))
        pk_ort_program_release(program);
    free(forms);
}

static OrtStatus *translate(subgraph *self, const pk_ort_model *model, const OrtNode *fused) {
    size_t inputs = 0;
    size_t outputs = 0;
    PK_ORT_TRY(pk_ort->Node_GetNumInputs(fused, &inputs));
    PK_ORT_TRY(pk_ort->Node_GetNumOutputs(fused, &outputs));
    self->programs.output_count = (int)outputs;
    const OrtValueInfo **infos = calloc(inputs + outputs + 1, sizeof(void *));
    if (!infos)
        return pk_ort_no_memory();
    pk_ort_reader reader;
    OrtStatus *status = pk_ort_reader_start(&reader, model);
    status = status ? status : bind(self, &reader, fused, infos, inputs);
    if (!status)
        compile_ahead(self, &reader);
    pk_ort_reader_release(&reader);
    free(infos);
    return status;
}

OrtStatus *pk_ort_subgraph_create(const OrtGraph *graph, const OrtNode *fused, int threads,
                                  const OrtLogger *logger, OrtNodeComputeInfo **compute_info) {
    subgraph *self = malloc(sizeof *self);
    if (!self)
        return pk_ort_no_memory();
    *self = (subgraph){{PK_ORT_VERSION, create_state, compute, release_state},
                       {.threads = threads, .logger = logger, .lock = PTHREAD_MUTEX_INITIALIZER}};
    pk_ort_model model;
    OrtStatus *status = pk_ort_model_read(graph, &model);
    status = status ? status : translate(self, &model, fused);
    pk_ort_model_release(&model);
    if (status)
        pk_ort_subgraph_destroy(&self->base);
    else
        *compute_info = &self->base;
    return status;
}

void pk_ort_subgraph_destroy(OrtNodeComputeInfo *compute_info) {
    subgraph *self = (subgraph *)compute_info;
    if (!self)
        return;
    pk_ort_programs_release(&self->programs);
    free(self->ports);
    free(self);
}
