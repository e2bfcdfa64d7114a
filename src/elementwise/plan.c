#include "src/elementwise/plan.h"

#include <string.h>

#include "src/base/activation.h"
#include "src/base/memory.h"

static pk_layout boxed(pk_layout layout) {
    layout.shape.rank = (int)pk_min(layout.shape.rank, PK_BOX_RANK);
    return layout;
}

static void count_term(pk_work *work, const pk_term *term, double lines) {
    bool is_smooth = pk_has_second_pass(term) && term->activation.kind != PK_ACT_LEAKY_RELU;
    pk_count(work, PK_TERM_LINE, lines);
    pk_count(work, PK_SMOOTH_LINE, 2 * lines * (is_smooth + (term->op == PK_COMBINE_SINE)));
    if (term->op == PK_COMBINE_POWER) /* about four activations' work */
        pk_count(work, PK_SMOOTH_LINE, 8 * lines);
}

/* The traffic is counted as if it came from L2. A graph adds the cost of tensors that do not fit.
 * A cut across an axis starts a new row in each run of memory that the axis spans. */
static void count_work(pk_elementwise *plan, const pk_plan_desc *desc) {
    pk_plan *base = &plan->base;
    const pk_layout *output = &plan->operands[PK_OUTPUT];
    double size = (double)pk_shape_size(&output->shape);
    double elements = size;
    for (int i = 0; i < desc->input_count; i++)
        elements += (double)pk_shape_size(&desc->inputs[i].shape);
    if (plan->recodes)
        pk_count(&base->work, PK_RECODED_VECTOR,
                 size / base->machine.lanes / (plan->recoding.table ? 2 : 1));
    else
        pk_count_traffic(&base->work, PK_FETCH, elements * (double)pk_type_size(output->type), 0);
    for (int t = 0; t < plan->formula.count; t++)
        count_term(&base->work, &plan->formula.terms[t], size / PK_LINE_FLOATS);
    for (int a = 0; a < base->info.output.shape.rank; a++) {
        int64_t span = pk_max(pk_abs(output->shape.strides[a]), 1) * output->shape.dims[a];
        base->cuts[a].cycles = pk_price(&base->machine, PK_ELEMENTWISE_ROW, size / (double)span);
    }
}

static bool is_read_after(const pk_formula *formula, int term, int last) {
    for (int t = last + 1; t < formula->count; t++)
        if (formula->terms[t].operands[0] == PK_RESULT + term ||
            formula->terms[t].operands[1] == PK_RESULT + term)
            return true;
    return false;
}

/* Gives each term's result the lowest slot that no later term reads. Returns the count of slots,
 * with the operands'. */
static int assign_slots(pk_elementwise *plan) {
    int first = PK_FIRST + plan->base.input_count;
    int count = first;
    for (int t = 0; t + 1 < plan->formula.count; t++) {
        unsigned taken = 0;
        for (int earlier = 0; earlier < t; earlier++)
            taken |= (unsigned)is_read_after(&plan->formula, earlier, t) << plan->slots[earlier];
        plan->slots[t] = first + __builtin_ctz(~(taken >> first));
        count = (int)pk_max(count, plan->slots[t] + 1);
    }
    return count;
}

/* Makes a plan from a draft that has only the operation filled in. */
static pk_status bind(pk_elementwise *draft, const pk_plan_ops *ops, const char *name,
                      const pk_plan_desc *desc, pk_plan **result) {
    pk_layout *inputs = &draft->operands[PK_FIRST];
    pk_shape *output = &draft->operands[PK_OUTPUT].shape;
    draft->operands[PK_OUTPUT] = desc->output;
    PK_TRY(pk_shape_extend_front(output, pk_max(output->rank, 1), output));
    for (int i = 0; i < desc->input_count; i++) {
        inputs[i] = desc->inputs[i];
        PK_TRY(pk_shape_broadcast(&inputs[i].shape, output, PK_MAX_RANK, &inputs[i].shape));
    }
    pk_elementwise *plan = pk_plan_start(sizeof *plan, ops, desc->kernels, desc->cpu);
    PK_TRY(pk_check_memory(plan));
    pk_plan *base = &plan->base;
    draft->base = *base;
    *plan = *draft;
    if (plan->recoding.table)
        plan->recoding.table = memcpy(plan->table, plan->recoding.table, sizeof plan->table);
    base->info.algorithm = name;
    base->info.output = boxed(plan->operands[PK_OUTPUT]);
    base->info.input = boxed(inputs[0]);
    base->may_overwrite[0] = ops == &pk_arithmetic_ops;
    for (int i = 1; i < desc->input_count; i++)
        pk_plan_add_input(base, (pk_layout[]){boxed(inputs[i])}, true);
    if (ops == &pk_arithmetic_ops)
        base->scratch_bytes = sizeof(float) * PK_SLOT_FLOATS * (size_t)assign_slots(plan);
    count_work(plan, desc);
    return pk_plan_publish(base, PK_OK, result);
}

pk_status pk_plan_copy(const pk_plan_desc *desc, pk_plan **result) {
    return bind(&(pk_elementwise){0}, &pk_copy_ops, "copy", desc, result);
}

pk_status pk_plan_recode(const pk_recoding *how, const pk_plan_desc *desc, pk_plan **result) {
    static const char *const names[] = {"quantize", "dequantize", "add", "table"};
    pk_elementwise draft = {.recodes = true, .recoding = *how};
    return bind(&draft, &pk_arithmetic_ops, names[how->op], desc, result);
}

pk_status pk_plan_formula(const pk_formula *formula, const pk_plan_desc *desc, pk_plan **result) {
    static const char *const names[] = {"activate", "sine",   "add",  "subtract",
                                        "multiply", "divide", "power"};
    pk_elementwise draft = {.formula = *formula};
    for (int t = 0; t < formula->count; t++)
        PK_TRY(pk_activation_resolve(&formula->terms[t].activation,
                                     &draft.formula.terms[t].activation));
    const char *name = formula->count > 1 ? "chain" : names[formula->terms->op];
    return bind(&draft, &pk_arithmetic_ops, name, desc, result);
}
