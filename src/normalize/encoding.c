/* The encoding that ONNX's DynamicQuantizeLinear gives a tensor. */
#include <math.h>

#include "kernels/elementwise/recode.h"
#include "src/base/memory.h"
#include "src/normalize/normalize.h"
#include "src/shape/loops.h"

typedef struct {
    pk_plan base;
    pk_loop loops[PK_MAX_RANK + 1]; /* over the input; the last is dense, and may have one turn */
    int count;
} encoding_plan;

static pk_box input_box(const pk_plan *base, const pk_box *output) {
    (void)output;
    return pk_whole_box(&base->info.input.shape);
}

static void run(const pk_plan *base, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    (void)scratch;
    const encoding_plan *plan = (const encoding_plan *)base;
    pk_view input = pk_view_of(&base->info.input, buffers->inputs[0], buffers->input_shifts[0]);
    pk_view output = pk_view_of(&base->info.output, buffers->output, buffers->output_shift);
    float range[2] = {0, 0};
    int64_t turns[PK_MAX_RANK] = {0};
    int64_t offsets[PK_LOOP_OPERANDS] = {0};
    int outer = plan->count - 1;
    do
        base->kernels->recode->find_range(pk_view_at(&input, offsets[0]), plan->loops[outer].count,
                                          range);
    while (pk_next_turn(outer, plan->loops, turns, offsets));
    float scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / UINT8_MAX;
    float encoding[] = {scale, rintf(fminf(fmaxf(0 - range[0] / scale, 0), UINT8_MAX))};
    for (int64_t i = box->axes[0].begin; i < box->axes[0].end; i++)
        *(float *)pk_view_at(&output, i * output.strides[0]) = encoding[i];
}

pk_status pk_plan_encoding(const pk_plan_desc *desc, pk_plan **result) {
    static const pk_plan_ops ops = {run, {input_box}};
    encoding_plan *plan = pk_plan_start(sizeof *plan, &ops, desc->kernels, desc->cpu);
    PK_TRY(pk_check_memory(plan));
    pk_plan *base = &plan->base;
    const pk_shape *input = &desc->inputs[0].shape;
    for (int a = 0; a < input->rank; a++)
        plan->loops[a] = (pk_loop){input->strides[a] ? input->dims[a] : 1, {input->strides[a]}};
    pk_sort_loops(input->rank, plan->loops);
    plan->count = pk_merge_loops(input->rank, plan->loops);
    if (plan->count == 0 || plan->loops[plan->count - 1].steps[0] != 1)
        plan->loops[plan->count++] = (pk_loop){1};
    base->info.algorithm = "range";
    base->info.input = desc->inputs[0];
    base->info.output = desc->output;
    double bytes = sizeof(float) * (double)pk_shape_size(input);
    pk_count_traffic(&base->work, PK_WAIT, bytes, bytes);
    base->cuts[0].grain = 2;
    return pk_plan_publish(base, PK_OK, result);
}
