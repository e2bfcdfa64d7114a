#include "src/elementwise/plan.h"

#include <math.h>

#include "src/base/activation.h"
#include "src/base/memory.h"

static pk_layout boxed(pk_layout layout) {
    layout.shape.rank = (int)pk_min(layout.shape.rank, PK_BOX_RANK);
    return layout;
}

/* The traffic is counted as if it came from L2. A graph adds the cost of tensors that do not fit.
 * A cut across an axis starts a new row in each run of memory that the axis spans. */
static void count_work(pk_elementwise *plan) {
    pk_plan *base = &plan->base;
    const pk_layout *output = &plan->operands[PK_OUTPUT];
    double size = (double)pk_shape_size(&output->shape);
    double bytes = size * (double)pk_type_size(output->type) * (double)(base->input_count + 1);
    if (plan->recodes)
        pk_count(&base->work, PK_RECODED_VECTOR, size / base->machine.lanes);
    else
        pk_count_traffic(&base->work, PK_FETCH, bytes, 0);
    if (plan->activation.kind != PK_ACT_NONE && plan->activation.kind != PK_ACT_LEAKY_RELU)
        pk_count(&base->work, PK_SMOOTH_LINE, bytes / PK_CACHE_LINE);
    for (int a = 0; a < base->info.output.shape.rank; a++) {
        int64_t span = pk_max(pk_abs(output->shape.strides[a]), 1) * output->shape.dims[a];
        base->cuts[a].cycles = pk_price(&base->machine, PK_ELEMENTWISE_ROW, size / (double)span);
    }
}

/* Makes a plan from a draft that has only the operation filled in. */
static pk_status bind(pk_elementwise *draft, const pk_plan_ops *ops, const char *name,
                      const pk_plan_desc *desc, pk_plan **result) {
    pk_layout *operands = draft->operands;
    pk_shape *output = &operands[PK_OUTPUT].shape;
    operands[PK_OUTPUT] = desc->output;
    PK_TRY(pk_shape_extend_front(output, pk_max(output->rank, 1), output));
    for (int i = PK_FIRST; i < PK_OPERANDS; i++) {
        operands[i] = desc->inputs[pk_min(i, desc->input_count) - 1];
        PK_TRY(pk_shape_broadcast(&operands[i].shape, output, PK_MAX_RANK, &operands[i].shape));
    }
    pk_elementwise *plan = pk_plan_start(sizeof *plan, ops, desc->kernels, desc->cpu);
    PK_TRY(pk_check_memory(plan));
    pk_plan *base = &plan->base;
    draft->base = *base;
    *plan = *draft;
    base->info.algorithm = name;
    base->info.output = boxed(operands[PK_OUTPUT]);
    base->info.input = boxed(operands[PK_FIRST]);
    if (desc->input_count > 1)
        pk_plan_add_input(base, (pk_layout[]){boxed(operands[PK_SECOND])}, true);
    if (ops == &pk_arithmetic_ops)
        base->scratch_bytes = sizeof(float) * PK_OPERANDS * PK_STAGED_FLOATS;
    count_work(plan);
    return pk_plan_publish(base, PK_OK, result);
}

pk_status pk_plan_copy(const pk_plan_desc *desc, pk_plan **result) {
    return bind(&(pk_elementwise){0}, &pk_copy_ops, "copy", desc, result);
}

pk_status pk_plan_recode(const pk_recoding *how, const pk_plan_desc *desc, pk_plan **result) {
    static const char *const names[] = {"quantize", "dequantize", "add"};
    pk_elementwise draft = {.recodes = true, .recoding = *how};
    return bind(&draft, &pk_arithmetic_ops, names[how->op], desc, result);
}

pk_status pk_plan_combine(pk_combine_op op, const pk_activation *activation,
                          const pk_plan_desc *desc, pk_plan **result) {
    static const char *const names[] = {"activate", "add", "multiply", "divide"};
    pk_elementwise draft = {.job = {op, -INFINITY, INFINITY}};
    PK_TRY(pk_activation_resolve(activation, &draft.activation));
    if (draft.activation.kind == PK_ACT_CLAMP) {
        draft.job = (pk_combine_job){op, draft.activation.min, draft.activation.max};
        draft.activation.kind = PK_ACT_NONE;
    }
    return bind(&draft, &pk_arithmetic_ops, names[op], desc, result);
}
