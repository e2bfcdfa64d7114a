/* Making a conv's plan. */
#include "src/conv/planning/plan.h"

#include <string.h>

#include "src/base/activation.h"
#include "src/base/memory.h"

static void release(pk_plan *base) {
    pk_convolution *plan = (pk_convolution *)base;
    pk_plan_destroy(plan->twin);
    pk_plan_destroy(plan->last);
    pk_forms_free(plan->own_forms);
    pk_conv_destroy(plan->conv);
}

static const pk_plan_ops ops = {
    pk_conv_run_box, {pk_conv_input_box}, pk_conv_explain, release, pk_conv_run_units};

/* It is spread over the output, since a box of the output stands for the same box of it. */
static pk_status add_zero_point(const pk_layout *given, pk_convolution *plan) {
    if (given->shape.rank == 0)
        return pk_fail(PK_INVALID, "residual is not given; it must be the input's zero point");
    PK_TRY(pk_layout_check("residual", given));
    PK_TRY(pk_check_scalar("zero point", given, plan->conv->quantized->input.type));
    pk_layout spread = {plan->base.info.output.shape, given->type, 0};
    spread.shape.offset = given->shape.offset;
    memset(spread.shape.strides, 0, sizeof spread.shape.strides);
    pk_plan_add_input(&plan->base, &spread, false);
    return PK_OK;
}

static pk_status read_desc(const pk_conv_plan_desc *desc, const pk_wishes *wishes,
                           pk_convolution *plan) {
    pk_plan *base = &plan->base;
    pk_layout natural = desc->output;
    base->info.input = desc->input;
    if (!wishes->axes)
        PK_TRY(pk_conv_output_layout(plan->conv, &desc->input, &natural));
    PK_TRY(pk_choose_output(&desc->output, &natural, &base->info.output));
    if (plan->conv->quantized && plan->conv->quantized->has_open_zero) {
        PK_TRY(add_zero_point(&desc->residual, plan));
    } else if (desc->residual.shape.rank != 0) {
        PK_TRY(pk_check_operand("residual", &desc->residual, &natural));
        pk_plan_add_input(base, &desc->residual, true);
    }
    PK_TRY(pk_activation_resolve(desc->activation ? desc->activation : &plan->conv->activation,
                                 &plan->activation));
    if (!plan->conv->quantized)
        return PK_OK;
    return pk_quantized_epilogue(plan->conv->quantized, &plan->activation, pk_has_residual(plan),
                                 &plan->narrowing);
}

static bool outranks(const pk_choice *choice, const pk_choice *other) {
    bool fallback = choice->algorithm == &pk_broadcast;
    return fallback == (other->algorithm == &pk_broadcast) ? choice->cycles > other->cycles
                                                           : !fallback;
}

/* The plan is named after its costliest part's algorithm. Broadcast, which any part may fall back
 * on, gives the name only if every part runs it. */
static void describe(pk_convolution *plan) {
    pk_plan_info *info = &plan->base.info;
    const pk_choice *main = &(pk_choice){.algorithm = &pk_broadcast};
    for (int64_t i = 0; i < plan->part_count; i++)
        if (outranks(&plan->parts[i].choice, main))
            main = &plan->parts[i].choice;
    info->algorithm = main->algorithm->name;
    memcpy(info->tile, main->tile, sizeof info->tile);
    info->skips_zeros = main->most_density > 0;
    info->stages_input = plan->staging.input.order != PK_AS_GIVEN;
    info->stages_output = plan->staging.output.order != PK_AS_GIVEN;
}

static pk_status fill(const pk_conv_plan_desc *desc, const pk_wishes *wishes,
                      pk_convolution *plan) {
    pk_axis axes[PK_MAX_SPATIAL];
    PK_TRY(read_desc(desc, wishes, plan));
    if (wishes->axes)
        memcpy(axes, wishes->axes, sizeof axes);
    else
        PK_TRY(pk_conv_axes(plan->conv, &desc->input, axes));
    if (pk_shape_size(&plan->base.info.output.shape) > 0) {
        pk_lower(plan, axes);
        /* After a fork nothing needs mending, since a form is listed only when it is complete. */
        (void)pk_lock_acquire(&plan->conv->owner->planning);
        pk_status status = pk_choose(plan, wishes);
        pk_lock_release(&plan->conv->owner->planning);
        if (status != PK_OK || wishes->estimates)
            return status;
        pk_set_units(plan);
        PK_TRY(pk_add_twin(plan, desc, *wishes));
    }
    describe(plan);
    if (!wishes->trial && !wishes->is_twin)
        pk_conv_trace(plan, axes);
    return PK_OK;
}

pk_status pk_conv_plan_with(pk_conv *conv, const pk_conv_plan_desc *desc, const pk_wishes *wishes,
                            pk_plan **result) {
    size_t bytes = sizeof(pk_convolution) + (size_t)pk_most_parts(conv) * sizeof(pk_part);
    pk_convolution *plan = pk_plan_start(bytes, &ops, conv->kernels, desc->cpu);
    PK_TRY(pk_check_memory(plan));
    plan->conv = conv;
    plan->has_slack = wishes->axes != NULL;
    pk_conv_retain(conv);
    return pk_plan_publish(&plan->base, fill(desc, wishes, plan), result);
}

static pk_status read_wishes(const pk_conv *conv, const pk_conv_plan_desc *desc,
                             pk_wishes *wishes) {
    *wishes = (pk_wishes){.algorithm = conv->algorithm,
                          .cold_weights = desc->cold_weights,
                          .zeros = desc->input_zeros};
    if (!(desc->input_zeros >= 0 && desc->input_zeros <= 1))
        return pk_fail(PK_INVALID, "input_zeros is %g; it must be from 0 to 1", desc->input_zeros);
    if (desc->algorithm)
        PK_TRY(pk_algorithm_resolve(desc->algorithm, &wishes->algorithm));
    for (int a = 0; a < conv->rank; a++) {
        int tile = wishes->tile[a] = desc->tile[a];
        PK_TRY(pk_check_element("tile", a, tile, 0));
        if (tile && !pk_algorithm_allowed(wishes->algorithm, &pk_winograd))
            return pk_fail(PK_INVALID, "tile[%d] is %d, but algorithm \"%s\" has no tiles", a, tile,
                           wishes->algorithm);
        if (tile)
            wishes->algorithm = pk_winograd.name;
    }
    return PK_OK;
}

pk_status pk_conv_plan(pk_conv *conv, const pk_conv_plan_desc *desc, pk_plan **plan) {
    PK_REQUIRE(conv, desc, plan);
    pk_wishes wishes;
    PK_TRY(read_wishes(conv, desc, &wishes));
    if (desc->measure)
        PK_TRY(pk_measure(conv, desc, &wishes));
    return pk_conv_plan_with(conv, desc, &wishes, plan);
}

void pk_conv_plan_end_with(pk_plan *base, pk_plan *last) {
    ((pk_convolution *)base)->last = last;
    base->units = 0;
    base->info.cycles += last->info.cycles;
    if (base->scratch_bytes < last->scratch_bytes)
        base->scratch_bytes = last->scratch_bytes;
}

pk_status pk_conv_estimate(pk_conv *conv, const pk_conv_plan_desc *desc, double *cycles) {
    pk_wishes wishes;
    pk_plan *plan = NULL;
    PK_TRY(read_wishes(conv, desc, &wishes));
    wishes.estimates = true;
    PK_TRY(pk_conv_plan_with(conv, desc, &wishes, &plan));
    *cycles = plan->info.cycles;
    pk_plan_destroy(plan);
    return PK_OK;
}
