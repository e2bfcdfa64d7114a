/* Computing a box of a conv's output: stage a block, run each part on it, and unstage it. */
#include <string.h>

#include "src/base/encoding.h"
#include "src/conv/planning/plan.h"
#include "src/plan/tape.h"

static void run_part(const pk_part *part, const pk_operands *operands, const pk_box *box,
                     char *scratch) {
    pk_algorithm_run *run =
        part->problem.filter->words ? pk_run_on_words : part->choice.algorithm->run;
    run(&part->problem, &part->choice, operands, box, scratch);
}

/* Runs some positions of a part whose channels hold merged phases. */
static void run_phases(const pk_convolution *plan, const pk_part *part, const pk_operands *whole,
                       pk_box box, pk_range phases, char *scratch) {
    int last = PK_SPACE + part->problem.rank - 1;
    int64_t channels = plan->conv->out_channels;
    pk_range wanted = box.axes[PK_CHANNEL];
    /* The problem takes phase p for the channels from p * channels on. A gap is what must be
     * added for each phase, for those channels to land on the next output. */
    int64_t output_gap = whole->output.strides[last] - channels * whole->output.strides[PK_CHANNEL];
    int64_t residual_gap =
        whole->residual.strides[last] - channels * whole->residual.strides[PK_CHANNEL];
    bool joined = pk_range_size(wanted) == channels && !output_gap && !residual_gap;
    int64_t together = joined ? pk_range_size(phases) : 1;
    for (int64_t phase = phases.begin; phase < phases.end; phase += together) {
        pk_operands operands = pk_part_operands(part, whole);
        operands.output.offset += phase * output_gap;
        operands.residual.offset += phase * residual_gap;
        box.axes[PK_CHANNEL] = (pk_range){phase * channels + wanted.begin,
                                          (phase + together - 1) * channels + wanted.end};
        run_part(part, &operands, &box, scratch);
    }
}

/* Runs a part's share of a box, which may hold only some phases of its first and last
 * position. */
static void run_transposed_part(const pk_convolution *plan, const pk_part *part,
                                const pk_operands *operands, const pk_box *outputs, char *scratch) {
    int last = part->problem.rank - 1;
    pk_box box = *outputs;
    for (int a = 0; a <= last; a++)
        box.axes[PK_SPACE + a] = pk_part_positions(part, a, outputs->axes[PK_SPACE + a]);
    if (pk_ranges_size(last + 1, box.axes + PK_SPACE) == 0)
        return;
    pk_range positions = box.axes[PK_SPACE + last];
    for (int64_t at = positions.begin, end = 0; at < positions.end; at = end) {
        pk_range phases;
        end = at + pk_part_phases(part, at, outputs->axes[PK_SPACE + last], &phases);
        box.axes[PK_SPACE + last] = (pk_range){at, pk_min(positions.end, end)};
        run_phases(plan, part, operands, box, phases, scratch);
    }
}

static void run_parts(const pk_convolution *plan, const pk_operands *operands, const pk_box *box,
                      char *scratch) {
    for (const pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        if (plan->conv->transposed)
            run_transposed_part(plan, part, operands, box, scratch);
        else
            run_part(part, operands, box, scratch);
    if (plan->has_holes)
        pk_fill_holes(plan, operands, box);
}

static bool reaches_halo(const pk_convolution *plan, const pk_box *cells) {
    for (int a = 0; a < plan->conv->rank; a++) {
        const pk_source_axis *axis = &plan->source.axes[a];
        pk_range range = cells->axes[PK_SPACE + a];
        if (range.begin < axis->halo || range.end > axis->halo + axis->size)
            return true;
    }
    return false;
}

/* Points the operands at the input of a block, which is staged unless only_borders spares it. */
static void stage_input(const pk_convolution *plan, const pk_comb *comb, const pk_box *block,
                        char *scratch, pk_operands *operands) {
    int rank = PK_SPACE + plan->conv->rank;
    pk_view *input = &operands->input;
    pk_box cells = pk_lowered_input_box(plan, block);
    if (plan->staging.only_borders && !reaches_halo(plan, &cells)) {
        for (int a = PK_SPACE; a < rank; a++)
            input->offset -= plan->source.axes[a - PK_SPACE].halo * input->strides[a];
        operands->patch = plan->operands.patch;
        return;
    }
    pk_view given = pk_view_of(&plan->base.info.input, input->data, 0);
    given.offset = input->offset;
    *input = plan->staging.input.view;
    pk_place(input, rank, cells.axes, scratch);
    if (comb && comb->input.border == PK_BORDER_ZEROS)
        memset(scratch, 0, plan->staging.input.bytes);
    pk_stage_mapped(plan->base.kernels, rank, cells.axes, input, &given,
                    comb ? &comb->input : &plan->source);
}

/* `comb` is NULL in a plan without combs. */
static void run_block(const pk_convolution *plan, const pk_comb *comb, const pk_operands *given,
                      const pk_box *block, char *scratch) {
    const pk_staging *staging = &plan->staging;
    const pk_kernels *kernels = plan->base.kernels;
    int rank = PK_SPACE + plan->conv->rank;
    pk_operands operands = *given;
    if (staging->input.order != PK_AS_GIVEN)
        stage_input(plan, comb, block, scratch, &operands);
    scratch += staging->input.bytes;
    if (staging->output.order != PK_AS_GIVEN) {
        operands.output = operands.residual = staging->output.view;
        pk_place(&operands.output, rank, block->axes, scratch);
        if (given->residual.data)
            operands.residual = operands.output;
        if (given->residual.data && comb)
            pk_stage_mapped(kernels, rank, block->axes, &operands.residual, &given->residual,
                            &comb->output);
        else if (given->residual.data)
            pk_stage(kernels, rank, block->axes, &operands.residual, &given->residual);
    }
    run_parts(plan, &operands, block, scratch + staging->output.bytes);
    if (comb)
        pk_unstage_mapped(kernels, rank, block->axes, &operands.output, &given->output,
                          &comb->output);
    else if (staging->output.order != PK_AS_GIVEN)
        pk_stage(kernels, rank, block->axes, &given->output, &operands.output);
}

/* Cuts a box evenly, on the plan's grains, into blocks no larger than the plan's. */
static void run_blocks(const pk_convolution *plan, const pk_comb *comb, const pk_operands *operands,
                       const pk_box *box, char *scratch) {
    int rank = PK_SPACE + plan->conv->rank;
    int64_t size[PK_BOX_RANK];
    pk_box aligned = *box;
    for (int a = 0; a < rank; a++) {
        const pk_cut *cut = &plan->base.cuts[a];
        pk_range *range = &aligned.axes[a];
        int64_t most = plan->staging.block[a];
        if (pk_range_size(*range) > most || pk_aligns_blocks(plan))
            range->begin = pk_round_down(range->begin - cut->shift, cut->grain) + cut->shift;
        size[a] = pk_min(most, pk_round_up(pk_even_piece(pk_range_size(*range), most), cut->grain));
    }
    for (pk_blocks block = pk_blocks_of(rank, &aligned, size); pk_next_block(&block);) {
        pk_box inside = block.box;
        for (int a = 0; a < rank; a++)
            inside.axes[a] = pk_range_clip(block.box.axes[a], box->axes[a]);
        if (pk_ranges_size(rank, inside.axes) > 0)
            run_block(plan, comb, operands, &inside, scratch);
    }
}

/* The plan's units are its combs. */
static void run_combs(const pk_convolution *plan, pk_operands *operands, const pk_box *box,
                      char *scratch) {
    pk_range combs =
        pk_range_size(operands->units) ? operands->units : (pk_range){0, plan->combs.count};
    operands->units = (pk_range){0, 0};
    for (int64_t index = combs.begin; index < combs.end; index++) {
        pk_comb comb = pk_comb_of(plan, index, box);
        if (pk_ranges_size(plan->conv->rank, comb.box.axes + PK_SPACE) > 0)
            run_blocks(plan, &comb, operands, &comb.box, scratch);
    }
}

/* One that comes with the run has the residual's place. */
static void read_zero_point(const pk_convolution *plan, pk_operands *operands) {
    const pk_quantized *conv = plan->conv->quantized;
    operands->zero_point = conv->input.zero_point;
    if (!conv->has_open_zero)
        return;
    operands->zero_point = pk_byte_value(conv->input.type, (const char *)operands->residual.data +
                                                               operands->residual.offset);
    operands->residual.data = NULL;
}

/* A filter that can skip zeros looks at its data, and at the rounding mode. */
static bool can_be_taped(const pk_convolution *plan) {
    bool can = !plan->conv->quantized && !plan->twin && !plan->has_holes &&
               plan->combs.count <= 1 && plan->staging.block[PK_BATCH] == 0 &&
               !plan->base.info.output.channel_block;
    for (const pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        can &= part->choice.algorithm->is_taped && !part->problem.filter->skips;
    return can;
}

static void run_task(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                     pk_range units, char *scratch) {
    const pk_convolution *plan = (const pk_convolution *)base;
    if (plan->twin && pk_suits_twin(plan, buffers, box))
        plan = (const pk_convolution *)plan->twin;
    pk_operands operands = plan->operands;
    operands.input.data = (void *)buffers->inputs[0];
    operands.input.offset = base->info.input.shape.offset - buffers->input_shifts[0];
    operands.output.data = buffers->output;
    operands.output.offset = base->info.output.shape.offset - buffers->output_shift;
    operands.residual.data = (void *)buffers->inputs[PK_RESIDUAL];
    operands.residual.offset =
        base->inputs[PK_RESIDUAL].shape.offset - buffers->input_shifts[PK_RESIDUAL];
    if (plan->conv->quantized)
        read_zero_point(plan, &operands);
    operands.patch = plan->part_count ? plan->parts->patch : NULL;
    operands.units = units;
    if (buffers->tape && can_be_taped(plan))
        pk_tape_accept(operands.tape = buffers->tape);
    operands.source = pk_unfilled_halo(plan);
    pk_finish_blocks(base, buffers, box);
    if (plan->combs.count > 1)
        run_combs(plan, &operands, box, scratch);
    else if (plan->staging.block[PK_BATCH] == 0)
        run_parts(plan, &operands, box, scratch);
    else
        run_blocks(plan, NULL, &operands, box, scratch);
    if (plan->last)
        plan->last->ops->run(
            plan->last,
            &(pk_pointers){
                {buffers->output}, {buffers->output_shift}, buffers->output, buffers->output_shift},
            box, scratch);
}

void pk_conv_run_box(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                     char *scratch) {
    run_task(base, buffers, box, (pk_range){0, 0}, scratch);
}

void pk_conv_run_units(const pk_plan *base, const pk_pointers *buffers, const pk_task *task,
                       char *scratch) {
    run_task(base, buffers, &task->box, task->units, scratch);
}
