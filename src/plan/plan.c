#include "src/plan/plan.h"

#include "src/base/memory.h"
#include "src/threads/team.h"

void *pk_plan_start(size_t bytes, const pk_plan_ops *ops, const pk_kernels *kernels,
                    const pk_cpu_info *cpu) {
    pk_plan *plan = pk_alloc_zeroed(1, bytes);
    if (plan) {
        plan->ops = ops;
        plan->kernels = kernels;
        plan->input_count = 1;
        plan->machine = pk_machine_of(cpu, kernels->lanes);
        plan->work.machine = &plan->machine;
    }
    return plan;
}

void pk_plan_add_input(pk_plan *plan, const pk_layout *layout, bool may_overwrite) {
    plan->inputs[plan->input_count] = *layout;
    plan->may_overwrite[plan->input_count++] = may_overwrite;
}

pk_status pk_plan_add_patch(pk_plan *plan, bool shown, int rank, const pk_axis *axes,
                            const pk_view *input, const pk_view *output, const pk_patch **patch) {
    int64_t held = plan->patches_held;
    PK_TRY(pk_grow(&plan->patches, sizeof(pk_patch *), held));
    PK_TRY(
        pk_patch_of_axes(rank, axes, input->strides + PK_SPACE, output->strides + PK_SPACE, patch));
    int64_t place = shown ? plan->info.patch_count++ : held;
    if (place < held)
        plan->patches[held] = plan->patches[place];
    plan->patches[place] = *patch;
    plan->patches_held++;
    return PK_OK;
}

const pk_patch *pk_plan_patch(const pk_plan *plan, int64_t index) {
    return plan && index >= 0 && index < plan->info.patch_count ? plan->patches[index] : NULL;
}

static void release(pk_plan *plan) {
    if (plan->ops->release)
        plan->ops->release(plan);
    for (int64_t i = 0; i < plan->patches_held; i++)
        pk_patch_destroy(plan->patches[i]);
    pk_free(plan->patches);
    pk_free(plan);
}

static pk_status complete(pk_plan *plan) {
    plan->info.isa = plan->kernels->isa;
    plan->info.cycles = pk_cycles(&plan->work);
    plan->info.counts = plan->work.counts;
    for (int a = 0; a < plan->info.output.shape.rank - PK_SPACE; a++)
        plan->info.tile[a] += plan->info.tile[a] == 0;
    for (int a = 0; a < PK_BOX_RANK; a++)
        plan->cuts[a].grain += plan->cuts[a].grain == 0;
    plan->inputs[0] = plan->info.input;
    plan->whole = pk_whole_box(&plan->info.output.shape);
    plan->input_bytes = pk_byte_extent(&plan->info.input);
    plan->output_bytes = pk_byte_extent(&plan->info.output);
    PK_TRY(pk_check_strides("input", &plan->info.input.shape));
    return pk_scratch_reserve(&plan->reserved, pk_plan_scratch_bytes(plan, 1));
}

pk_status pk_plan_publish(pk_plan *plan, pk_status status, pk_plan **result) {
    status = status == PK_OK ? complete(plan) : status;
    if (status == PK_OK)
        *result = plan;
    else
        release(plan);
    return status;
}

void pk_plan_destroy(pk_plan *plan) {
    if (!plan)
        return;
    pk_scratch_leave(&plan->reserved);
    release(plan);
}

const pk_plan_info *pk_plan_get_info(const pk_plan *plan) {
    return plan ? &plan->info : NULL;
}

size_t pk_plan_scratch_bytes(const pk_plan *plan, int threads) {
    int workers = (int)pk_clamp(threads, 1, PK_MAX_THREADS);
    return plan ? pk_team_scratch_bytes(plan->scratch_bytes, workers) : 0;
}

size_t pk_plan_explain(const pk_plan *plan, char *text, size_t size) {
    pk_text out = {text, text ? size : 0, 0};
    if (!plan) {
        pk_text_add(&out, "no plan\n");
        return out.length;
    }
    pk_text_add(&out, "%s on %s: about %.0f cycles, with %zu bytes of scratch per thread\n",
                plan->info.algorithm, plan->info.isa, plan->info.cycles,
                pk_plan_scratch_bytes(plan, 1));
    if (plan->ops->explain)
        plan->ops->explain(plan, &out);
    return out.length;
}

pk_layout pk_layout_slice(const pk_layout *layout, const pk_box *box, int64_t shift) {
    pk_layout part = *layout;
    part.shape.offset -= shift;
    for (int a = 0; a < part.shape.rank; a++) {
        int64_t block = a == PK_CHANNEL && part.channel_block ? part.channel_block : 1;
        int64_t first = pk_floor_div(box->axes[a].begin, block);
        part.shape.dims[a] = box->axes[a].end - first * block;
        part.shape.offset += first * part.shape.strides[a];
    }
    return part;
}

void pk_finish_blocks(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box) {
    const pk_layout *output = &plan->info.output;
    if (!output->channel_block || box->axes[PK_CHANNEL].end < output->shape.dims[PK_CHANNEL])
        return;
    pk_layout part = pk_layout_slice(output, box, buffers->output_shift);
    pk_zero_spare_lanes(&part, buffers->output);
}
