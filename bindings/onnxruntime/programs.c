#include "programs.h"

#include <assert.h>
#include <stdlib.h>

void pk_ort_programs_destroy(pk_ort_programs *programs) {
    if (!programs)
        return;
    pk_cache_clear(&programs->cache);
    pk_ort_recipe_release(&programs->recipe);
    free(programs->outputs);
    free(programs->ports);
    free(programs->are_keys);
    free(programs->are_half);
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
                                const pk_node *outputs, pk_program **made) {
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
        status = pk_graph_compile(graph, &desc, made);
    if (status == PK_OK)
        log_program(programs->options->logger, *made);
    free(layouts);
    return pk_ort_status(status);
}

static OrtStatus *compile(const pk_ort_programs *programs, const pk_ort_form *inputs,
                          pk_program **made) {
    pk_node *outputs = calloc((size_t)programs->output_count, sizeof *outputs);
    if (!outputs)
        return pk_ort_no_memory();
    memcpy(outputs, programs->outputs, (size_t)programs->output_count * sizeof *outputs);
    pk_graph *graph = NULL;
    OrtStatus *status =
        pk_ort_recipe_build(&programs->recipe, inputs, &graph, outputs, programs->output_count);
    status = status ? status : compile_graph(programs, graph, outputs, made);
    free(outputs);
    pk_graph_destroy(graph);
    return status;
}

static void destroy_program(void *program) {
    pk_program_destroy(program);
}

/* The dims and the strides of one more layout hold a list. A longer one fails to compile. */
static void add_contents(const pk_ort_form *list, pk_layout *key) {
    int64_t items[2 * PK_MAX_RANK] = {0};
    static_assert(PK_ORT_LONGEST_LIST <= sizeof items / sizeof *items, "a key holds any list");
    int64_t count = list->rank == 0 ? 1 : list->rank == 1 ? list->dims[0] : 0;
    if (count > 0 && count <= PK_ORT_LONGEST_LIST)
        memcpy(items, list->contents, (size_t)count * pk_type_size(list->type));
    key->shape.rank = PK_MAX_RANK;
    memcpy(key->shape.dims, items, sizeof key->shape.dims);
    memcpy(key->shape.strides, items + PK_MAX_RANK, sizeof key->shape.strides);
}

OrtStatus *pk_ort_programs_get(pk_ort_programs *programs, const pk_ort_form *inputs,
                               pk_cached **program) {
    int count = programs->input_count;
    pk_layout *key = calloc((size_t)count * (1 + programs->recipe.has_lists) + 1, sizeof *key);
    if (!key)
        return pk_ort_no_memory();
    for (int i = 0; i < programs->input_count; i++) {
        key[i].shape.rank = inputs[i].rank;
        memcpy(key[i].shape.dims, inputs[i].dims, sizeof inputs[i].dims);
        if (programs->are_keys[i])
            add_contents(&inputs[i], &key[count++]);
    }
    *program = pk_cache_find(&programs->cache, count, key);
    pk_program *made = NULL;
    OrtStatus *status = *program ? NULL : compile(programs, inputs, &made);
    if (made)
        *program =
            pk_cache_add(&programs->cache, PK_MOST_CACHED, count, key, made, destroy_program);
    free(key);
    return status || *program ? status : pk_ort_no_memory();
}
