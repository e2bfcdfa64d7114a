/* The three ways to run a plan: whole, by parts and by boxes. */
#include "src/plan/plan.h"
#include "src/threads/team.h"

typedef struct {
    const pk_plan *plan;
    const pk_pointers *buffers;
    const pk_task *only; /* the one task to compute, or NULL for each of the grid's */
    const pk_grid *grid;
} call;

static bool is_the_output(const pk_plan *plan, const pk_buffers *buffers) {
    const pk_layout *output = &plan->info.output;
    const pk_layout *residual = &plan->inputs[PK_RESIDUAL];
    for (int a = 0; a < output->shape.rank; a++)
        if (output->shape.dims[a] > 1 && output->shape.strides[a] != residual->shape.strides[a])
            return false;
    int64_t apart = output->shape.offset - buffers->output_shift - residual->shape.offset;
    return output->channel_block == residual->channel_block &&
           (uintptr_t)buffers->output + (uintptr_t)apart * pk_type_size(output->type) ==
               (uintptr_t)buffers->residual;
}

static pk_layout indices_like(const pk_layout *output) {
    return (pk_layout){output->shape, PK_INT64, output->channel_block};
}

static pk_status check_buffers(const pk_plan *plan, const pk_buffers *buffers) {
    PK_TRY(pk_check_data("input", &plan->info.input, buffers->input));
    PK_TRY(pk_check_data("output", &plan->info.output, buffers->output));
    if (plan->input_count > 1)
        PK_TRY(pk_check_data("residual", &plan->inputs[PK_RESIDUAL], buffers->residual));
    else if (buffers->residual)
        return pk_fail(PK_INVALID, "residual is given, but the plan has none");
    if (!plan->has_indices)
        return buffers->indices ? pk_fail(PK_INVALID, "indices is given, but the plan has none")
                                : PK_OK;
    pk_layout indices = indices_like(&plan->info.output);
    return pk_check_data("indices", &indices, buffers->indices);
}

/* Checks that what a run writes lies apart from the rest. The layouts are those of the elements
 * that it touches. With `may_meet` false, the input is known to lie apart from the output. */
static pk_status check_apart(const pk_plan *plan, const pk_layout *input, const pk_layout *residual,
                             const pk_layout *output, bool may_meet, const pk_buffers *buffers) {
    if (may_meet && pk_operands_overlap(input, buffers->input, output, buffers->output))
        return pk_fail(PK_INVALID, "output shares elements with input");
    if (buffers->residual && !(plan->may_overwrite[PK_RESIDUAL] && is_the_output(plan, buffers)) &&
        pk_operands_overlap(residual, buffers->residual, output, buffers->output))
        return pk_fail(PK_INVALID, "output shares elements with residual, but is not the same");
    if (!buffers->indices)
        return PK_OK;
    pk_layout indices = indices_like(output);
    if (pk_operands_overlap(&indices, buffers->indices, input, buffers->input))
        return pk_fail(PK_INVALID, "indices shares elements with input");
    if (pk_operands_overlap(&indices, buffers->indices, output, buffers->output))
        return pk_fail(PK_INVALID, "indices shares elements with output");
    return PK_OK;
}

static pk_status check_whole(const pk_plan *plan, const pk_buffers *buffers) {
    PK_TRY(check_buffers(plan, buffers));
    if (buffers->input_shift || buffers->output_shift)
        return pk_fail(PK_INVALID, "input_shift and output_shift are only for pk_plan_run_box");
    bool meet =
        pk_extents_meet(plan->input_bytes, buffers->input, plan->output_bytes, buffers->output);
    return check_apart(plan, &plan->info.input, &plan->inputs[PK_RESIDUAL], &plan->info.output,
                       meet, buffers);
}

static pk_status check_box(const pk_plan *plan, const pk_box *box) {
    const pk_shape *shape = &plan->info.output.shape;
    for (int a = 0; a < shape->rank; a++) {
        pk_range range = box->axes[a];
        if (range.begin < 0 || range.end < range.begin || range.end > shape->dims[a])
            return pk_fail(PK_INVALID,
                           "box.axes[%d] is %" PRId64 "..%" PRId64 "; it must lie in 0..%" PRId64,
                           a, range.begin, range.end, shape->dims[a]);
    }
    return PK_OK;
}

static void run_task(void *context, int64_t index, char *scratch) {
    const call *job = context;
    pk_task task = job->only ? *job->only : pk_grid_task(job->plan, job->grid, index);
    if (pk_ranges_size(job->plan->info.output.shape.rank, task.box.axes) == 0)
        return;
    if (pk_range_size(task.units) > 0)
        job->plan->ops->run_units(job->plan, job->buffers, &task, scratch);
    else
        job->plan->ops->run(job->plan, job->buffers, &task.box, scratch);
}

/* This is quicker than counting the output's elements. */
static bool is_empty(const pk_plan *plan) {
    return pk_range_size(plan->output_bytes) == 0;
}

static pk_status execute(const pk_plan *plan, const pk_pointers *buffers, const pk_task *only,
                         const pk_run_options *options) {
    int workers = 0;
    double cycles = only ? 0 : plan->info.cycles;
    PK_TRY(pk_team_size(&plan->machine, options, cycles, plan->scratch_bytes, &workers));
    if (is_empty(plan))
        return PK_OK;
    pk_grid grid =
        workers == 1 ? (pk_grid){{1, 1, 1, 1, 1, 1}, 1} : pk_plan_grid(plan, workers, true);
    pk_job job = {run_task, &(call){plan, buffers, only, &grid}, grid.tasks, plan->scratch_bytes,
                  &((pk_plan *)plan)->reserved};
    return pk_team_run(options, workers, &job);
}

pk_status pk_plan_execute(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box,
                          const pk_run_options *options) {
    return execute(plan, buffers, box ? &(pk_task){*box} : NULL, options);
}

static pk_status run_buffers(const pk_plan *plan, const pk_buffers *buffers, const pk_task *only,
                             const pk_run_options *options) {
    pk_pointers pointers = {{buffers->input, buffers->residual},
                            {buffers->input_shift},
                            buffers->output,
                            buffers->output_shift,
                            buffers->indices};
    return execute(plan, &pointers, only, options);
}

pk_status pk_plan_run(const pk_plan *plan, const pk_buffers *buffers,
                      const pk_run_options *options) {
    PK_REQUIRE(plan, buffers);
    if (!is_empty(plan))
        PK_TRY(check_whole(plan, buffers));
    return run_buffers(plan, buffers, NULL, options);
}

pk_status pk_plan_run_part(const pk_plan *plan, const pk_buffers *buffers, int part, int parts,
                           const pk_run_options *options) {
    PK_REQUIRE(plan, buffers);
    if (part < 0 || part >= parts)
        return pk_fail(PK_INVALID, "part is %d; it must be from 0 to below parts, which is %d",
                       part, parts);
    if (is_empty(plan))
        return PK_OK;
    PK_TRY(check_whole(plan, buffers));
    pk_grid grid = pk_plan_grid(plan, parts, false);
    pk_task task = part < grid.tasks ? pk_grid_task(plan, &grid, part) : (pk_task){0};
    return run_buffers(plan, buffers, &task, options);
}

pk_status pk_plan_input_box(const pk_plan *plan, const pk_box *output, pk_box *input) {
    PK_REQUIRE(plan, output, input);
    PK_TRY(check_box(plan, output));
    bool empty = pk_ranges_size(plan->info.output.shape.rank, output->axes) == 0;
    *input = empty ? (pk_box){0} : pk_input_box(plan, 0, output);
    return PK_OK;
}

pk_status pk_plan_run_box(const pk_plan *plan, const pk_buffers *buffers, const pk_box *box,
                          const pk_run_options *options) {
    pk_box needed;
    PK_REQUIRE(plan, buffers);
    PK_TRY(pk_plan_input_box(plan, box, &needed));
    if (pk_ranges_size(plan->info.output.shape.rank, box->axes) == 0)
        return PK_OK;
    PK_TRY(check_buffers(plan, buffers));
    pk_layout input = pk_layout_slice(&plan->info.input, &needed, buffers->input_shift);
    pk_layout output = pk_layout_slice(&plan->info.output, box, buffers->output_shift);
    pk_layout residual = pk_layout_slice(&plan->inputs[PK_RESIDUAL], box, 0);
    PK_TRY(check_apart(plan, &input, &residual, &output, true, buffers));
    return run_buffers(plan, buffers, &(pk_task){*box}, options);
}
