#include "translate.h"

#include <stdlib.h>

#include "reader.h"

/* A node may decline here because it belongs to a later node's unit. If it does not, its result is
 * reported as missing. */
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

static OrtStatus *read_recipe(pk_ort_reader *reader, pk_ort_programs *programs) {
    const pk_ort_model *model = reader->model;
    const char *declined = "a value is missing";
    PK_ORT_TRY(read_units(reader, &declined));
    pk_ort_recipe_finish(&reader->recipe);
    programs->input_count = reader->input_count;
    programs->output_count = model->result_count;
    programs->ports = calloc((size_t)reader->input_count + 1, sizeof *programs->ports);
    programs->outputs = calloc((size_t)model->result_count + 1, sizeof(pk_node));
    programs->are_half = calloc((size_t)model->result_count + 1, sizeof(bool));
    programs->are_keys = calloc((size_t)reader->input_count + 1, sizeof(bool));
    if (!programs->ports || !programs->outputs || !programs->are_half || !programs->are_keys)
        return pk_ort_no_memory();
    for (int i = 0; i < reader->input_count; i++) {
        if (reader->inputs[i]->port == PK_ORT_NO_PORT)
            return pk_ort_fail(ORT_FAIL, "'%s': %s", reader->inputs[i]->name, declined);
        programs->ports[i] = (size_t)reader->inputs[i]->port;
        programs->are_keys[i] =
            reader->recipe.steps[pk_ort_step_of(reader, reader->inputs[i])].is_needed;
    }
    for (int i = 0; i < model->result_count; i++) {
        programs->are_half[i] = model->results[i]->form.is_half;
        programs->outputs[i] = pk_ort_step_of(reader, model->results[i]);
        if (programs->outputs[i] == PK_ORT_NO_STEP)
            return pk_ort_fail(ORT_FAIL, "'%s': %s", model->results[i]->name, declined);
    }
    programs->recipe = reader->recipe;
    reader->recipe = (pk_ort_recipe){0};
    return NULL;
}

/* Compiles at load time if the model fixes every shape. A failure is left for the first run to
 * report, since a subgraph in a branch may never run. */
static void compile_ahead(const pk_ort_reader *reader, pk_ort_programs *programs) {
    pk_ort_form *forms = calloc((size_t)reader->input_count + 1, sizeof *forms);
    bool fixed = forms && programs->output_count > 0;
    for (int i = 0; fixed && i < reader->input_count; i++) {
        forms[i] = reader->inputs[i]->form;
        fixed = pk_ort_is_fixed(&forms[i]) && !programs->are_keys[i];
    }
    pk_cached *program = NULL;
    if (fixed && pk_ort_ok(pk_ort_programs_get(programs, forms, &program)))
        pk_cached_release(program);
    free(forms);
}

OrtStatus *pk_ort_translate(const pk_ort_constants *constants, const pk_ort_options *options,
                            pk_ort_programs **programs) {
    pk_ort_programs *made = calloc(1, sizeof *made);
    if (!made)
        return pk_ort_no_memory();
    made->options = options;
    pk_ort_reader reader;
    OrtStatus *status = pk_ort_reader_start(&reader, constants, options);
    status = status ? status : read_recipe(&reader, made);
    if (status) {
        pk_ort_programs_destroy(made);
    } else {
        compile_ahead(&reader, made);
        *programs = made;
    }
    pk_ort_reader_release(&reader);
    return status;
}
