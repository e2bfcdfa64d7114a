/* A conv's plan in words, and the trace that PATCHKERN_TRACE asks for. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/conv/planning/plan.h"

static void explain_first_use(const pk_convolution *plan, const pk_algorithm *algorithm,
                              pk_text *text) {
    const pk_part *part = plan->parts;
    const pk_part *end = part + plan->part_count;
    while (part < end && part->choice.algorithm != algorithm)
        part++;
    if (part < end && algorithm->explain)
        algorithm->explain(&part->problem, &part->choice, text);
}

static void explain_staging(const pk_convolution *plan, const char *operand, pk_order order,
                            pk_text *text) {
    if (order == PK_AS_GIVEN)
        return;
    pk_text_add(text, "the %s is staged channels-%s, for output blocks of ", operand,
                order == PK_PIXELS ? "last" : "first");
    pk_text_add_dims(text, PK_SPACE + plan->conv->rank, plan->staging.block);
    pk_text_add(text, "\n");
}

static void explain_verdict(const pk_convolution *plan, int index, pk_text *text) {
    const char *name = pk_algorithms[index]->name;
    const pk_verdict *verdict = &plan->verdicts[index];
    if (name == plan->base.info.algorithm)
        pk_text_add(text, "%s: chosen\n", name);
    else if (verdict->cycles < INFINITY)
        pk_text_add(text, "%s: lost, at %.2fx the cycles\n", name,
                    verdict->cycles / plan->base.info.cycles);
    else if (verdict->declined)
        pk_text_add(text, "%s: declined: %s\n", name, verdict->declined);
    else
        pk_text_add(text, "%s: not asked for\n", name);
}

void pk_conv_explain(const pk_plan *base, pk_text *text) {
    const pk_convolution *plan = (const pk_convolution *)base;
    if (plan->part_count == 0)
        return;
    if (plan->conv->transposed)
        pk_text_add(text, "the output's phases run as %" PRId64 " ordinary convolutions\n",
                    plan->part_count);
    for (int i = 0; i < PK_ALGORITHMS; i++)
        explain_first_use(plan, pk_algorithms[i], text);
    if (base->info.skips_zeros)
        pk_text_add(text, "zeros are skipped where they are over %.0f%% of the input\n",
                    100 * fmax(0, 1 - plan->parts->choice.most_density));
    if (plan->combs.count > 1)
        pk_text_add(text, "the dilated axes are cut into %" PRId64 " combs\n", plan->combs.count);
    explain_staging(plan, "input", plan->staging.input.order, text);
    explain_staging(plan, "output", plan->staging.output.order, text);
    for (int i = 0; i < PK_ALGORITHMS; i++)
        explain_verdict(plan, i, text);
}

static void add_layout(pk_text *text, const char *before, const pk_layout *layout) {
    if (layout->channel_block)
        pk_text_add(text, "%snChw%dc", before, layout->channel_block);
    else
        pk_text_add(text, "%s%s", before, pk_is_channels_last(&layout->shape) ? "nhwc" : "nchw");
}

static void add_flag(pk_text *text, const char *name, int count, const int64_t *values) {
    pk_text_add(text, " --%s ", name);
    pk_text_add_dims(text, count, values);
}

static void add_geometry(pk_text *text, const pk_conv *conv, const pk_axis *axes) {
    int64_t before[PK_MAX_SPATIAL];
    int64_t after[PK_MAX_SPATIAL];
    int64_t extra[PK_MAX_SPATIAL];
    for (int a = 0; a < conv->rank; a++) {
        const pk_axis *axis = &axes[a];
        before[a] = axis->pad_before;
        after[a] = axis->pad_after;
        extra[a] = conv->transposed ? axis->output + before[a] + after[a] - pk_axis_span(axis) -
                                          (axis->input - 1) * axis->stride
                                    : 0;
    }
    add_flag(text, "kernel", conv->rank, conv->window.kernel);
    add_flag(text, "stride", conv->rank, conv->window.stride);
    add_flag(text, "dilation", conv->rank, conv->window.dilation);
    add_flag(text, "pad-before", conv->rank, before);
    add_flag(text, "pad-after", conv->rank, after);
    add_flag(text, "groups", 1, &conv->groups);
    if (conv->transposed)
        add_flag(text, "transposed --output-padding", conv->rank, extra);
}

void pk_conv_trace(const pk_convolution *plan, const pk_axis *axes) {
    const char *wanted = getenv("PATCHKERN_TRACE");
    if (!wanted || !*wanted || strcmp(wanted, "0") == 0)
        return;
    const pk_plan_info *info = &plan->base.info;
    char line[1024];
    pk_text text = {line, sizeof line, 0};
    pk_text_add(&text, "patchkern bench");
    add_flag(&text, "input", info->input.shape.rank, info->input.shape.dims);
    add_flag(&text, "out-channels", 1, &plan->conv->out_channels);
    add_geometry(&text, plan->conv, axes);
    add_layout(&text, " --layout ", &info->input);
    add_layout(&text, ":", &info->output);
    pk_text_add(&text, " --isa %s --algorithm %s", plan->base.kernels->isa, info->algorithm);
    for (int a = 0; info->algorithm == pk_winograd.name && a < plan->conv->rank; a++)
        pk_text_add(&text, "%s%d", a ? "x" : " --tile ", info->tile[a]);
    (void)fprintf(stderr, "%s\n", line);
}
