#include "src/base/error.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void add_list(pk_text *text, const char *name, int count, const int64_t *values) {
    pk_text_add(text, " %s ", name);
    for (int i = 0; i < count; i++)
        pk_text_add(text, "%s%" PRId64, i ? "," : "", values[i]);
}

static void add_problem(pk_text *text, const pk_test_problem *problem) {
    const pk_conv_desc *desc = &problem->desc;
    int rank = problem->rank;
    pk_text_add(text, "%s:", desc->transposed ? "transposed" : "forward");
    add_list(text, "batch", 1, problem->empty_batch ? &(int64_t){0} : &problem->batch);
    add_list(text, "channels", 2, (int64_t[]){problem->inputs, problem->outputs});
    add_list(text, "input", rank, problem->size);
    add_list(text, "output", rank, problem->output_shape.dims + 2);
    add_list(text, "groups", 1, &desc->groups);
    add_list(text, "kernel", rank, desc->window.kernel);
    add_list(text, "stride", rank, desc->window.stride);
    add_list(text, "dilation", rank, desc->window.dilation);
    pk_text_add(text, "\n  padding %d", (int)desc->window.padding);
    add_list(text, "before", rank, desc->window.pad_before);
    add_list(text, "after", rank, desc->window.pad_after);
    add_list(text, "resolved before", rank, problem->pad_before);
    if (desc->transposed) {
        add_list(text, "output_padding", rank, desc->output_padding);
        add_list(text, "output_size", rank, desc->output_size);
    }
    pk_text_add(text, " border %d\n  %s weights, bias %d, activation %d, data %d",
                (int)desc->border, pk_type_name(desc->weight_type), problem->has_bias,
                (int)desc->activation.kind, (int)problem->data);
    if (problem->input && problem->outlier >= 0)
        pk_text_add(text, ", input[%" PRId64 "] = %g", problem->outlier,
                    problem->input[problem->outlier]);
}

static void add_layout(pk_text *text, const char *name, const pk_layout *layout) {
    if (layout->shape.rank == 0)
        return;
    pk_text_add(text, "\n  %s:", name);
    add_list(text, "strides", layout->shape.rank, layout->shape.strides);
    pk_text_add(text, " offset %" PRId64 " block %d", layout->shape.offset, layout->channel_block);
}

void pk_test_trial_note(const pk_test_trial *trial) {
    char problem[1536];
    char plan[2048] = "";
    pk_text text = {problem, sizeof problem, 0};
    const pk_conv_plan_desc *desc = &trial->desc;
    add_problem(&text, trial->problem);
    add_layout(&text, "input", &desc->input);
    add_layout(&text, "output", &desc->output);
    add_layout(&text, trial->in_place ? "residual in place" : "residual", &desc->residual);
    if (trial->plan)
        pk_plan_explain(trial->plan, plan, sizeof plan);
    pk_test_note("%s\n  asked for %s, %s, tile %d,%d,%d,%d\n%s", problem,
                 trial->isa ? trial->isa : "any ISA", desc->algorithm ? desc->algorithm : "auto",
                 desc->tile[0], desc->tile[1], desc->tile[2], desc->tile[3], plan);
}
