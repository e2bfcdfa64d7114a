/* Running a compiled graph. */
#include "src/graph/program.h"

#include "src/base/memory.h"
#include "src/system/system.h"
#include "src/threads/team.h"

void pk_program_destroy(pk_program *program) {
    if (!program)
        return;
    for (int s = 0; s < program->info.plans; s++) {
        pk_plan_destroy(program->layers[s].plan);
        pk_free(program->layers[s].name);
    }
    for (int b = 0; b < program->buffer_count; b++)
        pk_tensor_release(program->buffers[b].tensor);
    pk_scratch_leave(&program->reserved);
    pk_free(program->steps);
    pk_free(program->layers);
    pk_free(program->buffers);
    pk_free(program->extents);
    pk_free(program->layouts);
    pk_free(program);
}

const pk_program_info *pk_program_get_info(const pk_program *program) {
    return program ? &program->info : NULL;
}

const pk_plan_info *pk_program_plan_info(const pk_program *program, pk_node node) {
    for (int s = 0; program && s < program->info.plans; s++)
        for (int i = 0; i < program->layers[s].node_count; i++)
            if (program->layers[s].nodes[i] == node)
                return &program->layers[s].plan->info;
    return NULL;
}

/* The arena comes first in a run's scratch, from its first cache line on. */
static size_t arena_share(const pk_program *program) {
    return program->info.arena_bytes + PK_CACHE_LINE;
}

size_t pk_program_scratch_bytes(const pk_program *program, int threads) {
    int workers = (int)pk_clamp(threads, 1, PK_MAX_THREADS);
    return program ? arena_share(program) + pk_team_scratch_bytes(program->scratch_bytes, workers)
                   : 0;
}

static void *address(const pk_frame *frame, int number) {
    const pk_buffer *buffer = &frame->program->buffers[number];
    if (buffer->home == PK_HOME_ROWS)
        return NULL;
    if (buffer->home == PK_HOME_INPUT)
        return (void *)frame->inputs[buffer->index];
    if (buffer->home == PK_HOME_OUTPUT)
        return frame->outputs[buffer->index];
    return buffer->tensor ? pk_tensor_data(buffer->tensor) : frame->arena + buffer->offset;
}

pk_pointers pk_layer_pointers(const pk_frame *frame, const pk_layer *layer) {
    pk_pointers buffers = {.output = address(frame, layer->writes)};
    for (int r = 0; r < layer->plan->input_count; r++)
        buffers.inputs[r] = address(frame, layer->reads[r]);
    return buffers;
}

/* Checks that an output overlaps no input, and no output before it. */
static pk_status check_apart(const pk_frame *frame, int output) {
    const pk_program *program = frame->program;
    int inputs = program->info.input_count;
    int own = inputs + output;
    const void *data = frame->outputs[output];
    for (int i = 0; i < own; i++) {
        const void *other = i < inputs ? frame->inputs[i] : frame->outputs[i - inputs];
        if (pk_extents_meet(program->extents[own], data, program->extents[i], other) &&
            pk_operands_overlap(&program->layouts[own], data, &program->layouts[i], other))
            return pk_fail(PK_INVALID, "output %d shares elements with %s %d", output,
                           i < inputs ? "input" : "output", i < inputs ? i : i - inputs);
    }
    return PK_OK;
}

static pk_status check_frame(const pk_frame *frame) {
    const pk_program_info *info = &frame->program->info;
    if (!frame->outputs || (!frame->inputs && info->input_count > 0))
        return pk_fail(PK_INVALID, "%s is NULL", frame->outputs ? "inputs" : "outputs");
    for (int i = 0; i < info->input_count; i++)
        if (pk_check_data("it", &info->inputs[i], frame->inputs[i]) != PK_OK)
            return pk_fail(PK_INVALID, "input %d: %s", i, pk_last_error());
    for (int i = 0; i < info->output_count; i++) {
        if (pk_check_data("it", &info->outputs[i], frame->outputs[i]) != PK_OK)
            return pk_fail(PK_INVALID, "output %d: %s", i, pk_last_error());
        PK_TRY(check_apart(frame, i));
    }
    return PK_OK;
}

/* `options` has a count of threads, and scratch for them and for the arena. `seconds` may be NULL.
 */
static pk_status run_steps(pk_frame *frame, pk_run_options options, double *seconds) {
    const pk_program *program = frame->program;
    frame->arena = pk_align(options.scratch);
    options.scratch = (char *)options.scratch + arena_share(program);
    options.scratch_bytes -= arena_share(program);
    for (int i = 0; i < program->info.steps; i++) {
        const pk_step *step = &program->steps[i];
        const pk_layer *layer = &program->layers[step->first];
        double start = seconds ? pk_seconds() : 0;
        pk_pointers buffers = pk_layer_pointers(frame, layer);
        PK_TRY(step->count > 1 ? pk_run_strips(frame, step, &options)
                               : pk_plan_execute(layer->plan, &buffers, NULL, &options));
        if (seconds)
            seconds[i] = pk_seconds() - start;
    }
    return PK_OK;
}

static pk_status run(const pk_program *program, const void *const *inputs, void *const *outputs,
                     const pk_run_options *options, double *seconds) {
    pk_frame frame = {program, inputs, outputs, NULL};
    pk_run_options own = options ? *options : (pk_run_options){0};
    PK_TRY(check_frame(&frame));
    size_t least = pk_program_scratch_bytes(program, 1);
    if (own.scratch && own.scratch_bytes < least)
        return pk_fail(PK_INVALID, "scratch_bytes is %zu; one thread needs %zu", own.scratch_bytes,
                       least);
    PK_TRY(pk_team_size(&program->machine, &own, program->longest_cycles, program->scratch_bytes,
                        &own.threads));
    if (own.scratch)
        return run_steps(&frame, own, seconds);
    pk_loan loan;
    own.scratch_bytes = pk_program_scratch_bytes(program, own.threads);
    PK_TRY(pk_scratch_borrow(&((pk_program *)program)->reserved, own.scratch_bytes, &loan));
    own.scratch = loan.data;
    pk_status status = run_steps(&frame, own, seconds);
    pk_scratch_return(loan);
    return status;
}

pk_status pk_program_run(const pk_program *program, const void *const *inputs, void *const *outputs,
                         const pk_run_options *options) {
    PK_REQUIRE(program);
    return run(program, inputs, outputs, options, NULL);
}

pk_status pk_program_profile(const pk_program *program, const void *const *inputs,
                             void *const *outputs, const pk_run_options *options, double *seconds) {
    PK_REQUIRE(program, seconds);
    return run(program, inputs, outputs, options, seconds);
}
