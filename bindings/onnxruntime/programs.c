#include "programs.h"

#include <stdlib.h>

void pk_ort_program_release(pk_ort_program *program) {
    if (!program || atomic_fetch_sub(&program->users, 1) > 1)
        return;
    pk_program_destroy(program->program);
    free(program);
}

/* A forked child may find the list half changed, by a thread that stayed behind. It cannot tell
 * which programs the list owns then, so it leaves them all and starts afresh. */
static void lock_list(pk_ort_programs *programs) {
    if (pk_lock_acquire(&programs->lock))
        memset(programs->kept, 0, sizeof programs->kept);
}

void pk_ort_programs_destroy(pk_ort_programs *programs) {
    if (!programs)
        return;
    lock_list(programs);
    for (int i = 0; i < PK_ORT_KEPT_PROGRAMS; i++)
        pk_ort_program_release(programs->kept[i]);
    pk_ort_recipe_release(&programs->recipe);
    free(programs->outputs);
    free(programs->ports);
    free(programs);
}

static void log_program(const OrtLogger *logger, const pk_program *program) {
    if (!pk_ort_logs(logger, ORT_LOGGING_LEVEL_INFO))
        return;
    size_t size = pk_program_explain(program, NULL, 0) + 1;
    char *text = malloc(size);
    if (text && pk_program_explain(program, text, size) > 0)
        pk_ort_log(logger, ORT_LOGGING_LEVEL_INFO, "compiled a subgraph:\n%s", text);
    free(text);
}

/* The runtime's tensors are all row-major. */
static OrtStatus *compile_graph(const pk_ort_programs *programs, const pk_graph *graph,
                                const pk_node *outputs, pk_ort_program *made) {
    pk_layout *layouts = calloc((size_t)programs->output_count, sizeof *layouts);
    if (!layouts)
        return pk_ort_no_memory();
    pk_status status = PK_OK;
    for (int i = 0; status == PK_OK && i < programs->output_count; i++)
        status = pk_graph_infer_shape(graph, NULL, outputs[i], &layouts[i]);
    pk_compile_desc desc = {.outputs = outputs,
                            .output_count = programs->output_count,
                            .output_layouts = layouts,
                            .threads = programs->options->threads,
                            .algorithm = programs->options->algorithm};
    if (status == PK_OK)
        status = pk_graph_compile(graph, &desc, &made->program);
    if (status == PK_OK)
        log_program(programs->options->logger, made->program);
    free(layouts);
    return pk_ort_status(status);
}

static OrtStatus *compile(const pk_ort_programs *programs, pk_ort_program *made) {
    pk_node *outputs = calloc((size_t)programs->output_count, sizeof *outputs);
    if (!outputs)
        return pk_ort_no_memory();
    memcpy(outputs, programs->outputs, (size_t)programs->output_count * sizeof *outputs);
    pk_graph *graph = NULL;
    OrtStatus *status = pk_ort_recipe_build(&programs->recipe, made->inputs, &graph, outputs,
                                            programs->output_count);
    status = status ? status : compile_graph(programs, graph, outputs, made);
    free(outputs);
    pk_graph_destroy(graph);
    return status;
}

static bool is_for(const pk_ort_program *program, const pk_ort_form *inputs, int count) {
    for (int i = 0; i < count; i++)
        if (program->inputs[i].rank != inputs[i].rank ||
            memcmp(program->inputs[i].dims, inputs[i].dims, sizeof inputs[i].dims) != 0)
            return false;
    return true;
}

/* Puts a program first, for one more user, and returns the one that was at `place`. */
static pk_ort_program *promote(pk_ort_programs *programs, pk_ort_program *program, int place) {
    pk_ort_program *displaced = programs->kept[place];
    memmove(programs->kept + 1, programs->kept, (size_t)place * sizeof(void *));
    programs->kept[0] = program;
    atomic_fetch_add(&program->users, 1);
    return displaced;
}

static pk_ort_program *find(pk_ort_programs *programs, const pk_ort_form *inputs) {
    pk_ort_program *found = NULL;
    lock_list(programs);
    for (int i = 0; !found && i < PK_ORT_KEPT_PROGRAMS && programs->kept[i]; i++)
        if (is_for(programs->kept[i], inputs, programs->input_count))
            found = promote(programs, programs->kept[i], i);
    pk_lock_release(&programs->lock);
    return found;
}

OrtStatus *pk_ort_programs_get(pk_ort_programs *programs, const pk_ort_form *inputs,
                               pk_ort_program **program) {
    *program = find(programs, inputs);
    if (*program)
        return NULL;
    size_t bytes = (size_t)programs->input_count * sizeof *inputs;
    pk_ort_program *made = calloc(1, sizeof *made + bytes);
    if (!made)
        return pk_ort_no_memory();
    memcpy(made->inputs, inputs, bytes);
    atomic_init(&made->users, 1);
    OrtStatus *status = compile(programs, made);
    if (status) {
        free(made);
        return status;
    }
    lock_list(programs);
    pk_ort_program *oldest = promote(programs, made, PK_ORT_KEPT_PROGRAMS - 1);
    pk_lock_release(&programs->lock);
    pk_ort_program_release(oldest);
    *program = made;
    return NULL;
}
