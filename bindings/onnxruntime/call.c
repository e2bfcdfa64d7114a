/* A caller may bind any memory: misaligned, or the same for an input and an output. A program takes
 * neither, so such an operand goes through a copy, as one of float16 does. */
#include "call.h"

#include <stdlib.h>

#include "profile.h"
#include "tensor.h"

/* Where an operand lies for the program. */
typedef struct {
    const void *data;
    size_t bytes;
    void *copy;        /* the plugin's own memory, if the runtime's cannot be used; or NULL */
    void *destination; /* of an output: the runtime's memory */
} operand;

typedef struct {
    OrtKernelContext *context;
    OrtStatus *failure; /* of the runtime's parallel-for */
    int input_count, count;
    pk_ort_form *forms; /* of the inputs */
    operand *operands;  /* the inputs, then the outputs */
    void **pointers;    /* each operand's data */
} call;

static void parallel_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    call *run = pool;
    if (!run->failure)
        run->failure = pk_ort->KernelContext_ParallelFor(run->context, task, count, 0, context);
}

static OrtStatus *fetch_input(const call *run, int index, size_t port) {
    const OrtValue *value = NULL;
    pk_ort_tensor tensor;
    PK_ORT_TRY(pk_ort->KernelContext_GetInput(run->context, port, &value));
    PK_ORT_TRY(pk_ort_tensor_read(value, &tensor));
    run->forms[index] = tensor.form;
    run->forms[index].contents = tensor.data;
    run->operands[index] = (operand){tensor.data, pk_ort_tensor_bytes(&tensor), tensor.copy};
    if (!tensor.form.usable)
        return pk_ort_fail(ORT_INVALID_ARGUMENT, "an input has over %d axes", PK_MAX_RANK);
    return NULL;
}

static bool meets_earlier(const call *run, const operand *last) {
    uintptr_t begin = (uintptr_t)last->data;
    for (const operand *other = run->operands; other < last; other++)
        if (begin < (uintptr_t)other->data + other->bytes &&
            (uintptr_t)other->data < begin + last->bytes)
            return true;
    return false;
}

static OrtStatus *fetch_output(const call *run, int index, const pk_layout *layout, bool is_half) {
    const pk_shape *shape = &layout->shape;
    operand *output = &run->operands[run->input_count + index];
    OrtValue *value = NULL;
    PK_ORT_TRY(pk_ort->KernelContext_GetOutput(run->context, (size_t)index, shape->dims,
                                               (size_t)shape->rank, &value));
    PK_ORT_TRY(pk_ort->GetTensorMutableData(value, &output->destination));
    output->data = output->destination;
    output->bytes = (size_t)pk_shape_size(shape) * pk_type_size(layout->type);
    if (!is_half && pk_ort_is_aligned(output->data, layout->type) && !meets_earlier(run, output))
        return NULL;
    output->data = output->copy = malloc(output->bytes + 1);
    return output->copy ? NULL : pk_ort_no_memory();
}

static OrtStatus *run_program(const pk_ort_programs *programs, const pk_program *program,
                              call *run) {
    const pk_program_info *info = pk_program_get_info(program);
    for (int i = 0; i < info->output_count; i++)
        PK_ORT_TRY(fetch_output(run, i, &info->outputs[i], programs->are_half[i]));
    for (int i = 0; i < run->count; i++)
        run->pointers[i] = (void *)run->operands[i].data;
    const pk_ort_options *given = programs->options;
    const void *const *inputs = (const void *const *)run->pointers;
    void *const *outputs = run->pointers + run->input_count;
    pk_run_options options = {.threads = given->threads, .parallel_for = parallel_for, .pool = run};
    OrtStatus *status = given->profile
                            ? pk_ort_profile(given->profile, program, inputs, outputs, &options)
                            : pk_ort_status(pk_program_run(program, inputs, outputs, &options));
    if (run->failure) {
        pk_ort_ok(status);
        return run->failure;
    }
    for (int i = 0; !status && i < info->output_count; i++) {
        const operand *output = &run->operands[run->input_count + i];
        if (programs->are_half[i])
            status = pk_ort_narrow(output->destination, output->copy,
                                   pk_shape_size(&info->outputs[i].shape));
        else if (output->copy && output->bytes > 0)
            memcpy(output->destination, output->copy, output->bytes);
    }
    return status;
}

static OrtStatus *fetch_and_run(pk_ort_programs *programs, call *run) {
    for (int i = 0; i < run->input_count; i++)
        PK_ORT_TRY(fetch_input(run, i, programs->ports[i]));
    pk_cached *program = NULL;
    PK_ORT_TRY(pk_ort_programs_get(programs, run->forms, &program));
    OrtStatus *status = run_program(programs, program->value, run);
    pk_cached_release(program);
    return status;
}

OrtStatus *pk_ort_call(pk_ort_programs *programs, OrtKernelContext *context) {
    call run = {context, NULL, programs->input_count,
                programs->input_count + programs->output_count};
    run.forms = calloc((size_t)run.count, sizeof(pk_ort_form) + sizeof(operand) + sizeof(void *));
    if (!run.forms)
        return pk_ort_no_memory();
    run.operands = (operand *)(run.forms + run.count);
    run.pointers = (void **)(run.operands + run.count);
    OrtStatus *status = fetch_and_run(programs, &run);
    for (int i = 0; i < run.count; i++)
        free(run.operands[i].copy);
    free(run.forms);
    return status;
}
