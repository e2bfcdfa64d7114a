#include "plans.h"

static bool is_same(const pk_layout *a, const pk_layout *b) {
    if (a->shape.rank != b->shape.rank || a->type != b->type)
        return false;
    for (int i = 0; i < a->shape.rank; i++)
        if (a->shape.dims[i] != b->shape.dims[i] || a->shape.strides[i] != b->shape.strides[i])
            return false;
    return true;
}

static bool fits(const pk_py_plan *plan, const pk_py_operands *operands) {
    return is_same(&plan->input, &operands->input.layout) &&
           is_same(&plan->output, &operands->output.layout) &&
           is_same(&plan->residual, &operands->residual.layout);
}

/* Puts a plan first, moving those before `place` up into it. */
static pk_py_plan *promote(pk_py_plans *plans, int place, pk_py_plan *plan) {
    for (; place > 0; place--)
        plans->entries[place] = plans->entries[place - 1];
    plans->entries[0] = plan;
    plan->users++;
    return plan;
}

static pk_py_plan *make(const pk_py_operands *operands, pk_py_planner *planner, void *context) {
    pk_plan *plan = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = planner(context, operands, &plan);
    PyEval_RestoreThread(thread);
    if (!pk_py_check(status))
        return NULL;
    pk_py_plan *entry = PyMem_Malloc(sizeof *entry);
    if (!entry) {
        pk_plan_destroy(plan);
        PyErr_NoMemory();
        return NULL;
    }
    *entry = (pk_py_plan){plan, 1, operands->input.layout, operands->output.layout,
                          operands->residual.layout};
    return entry;
}

static pk_py_plan *find(pk_py_plans *plans, const pk_py_operands *operands) {
    for (int i = 0; i < plans->count; i++)
        if (fits(plans->entries[i], operands))
            return promote(plans, i, plans->entries[i]);
    return NULL;
}

pk_py_plan *pk_py_plans_take(pk_py_plans *plans, const pk_py_operands *operands,
                             pk_py_planner *planner, void *context) {
    pk_py_plan *found = find(plans, operands);
    if (found)
        return found;
    pk_py_plan *made = make(operands, planner, context);
    if (!made)
        return NULL;
    /* Another thread may have planned meanwhile. Its plan stands, so that all give the same bits
     * even when plans are measured. */
    found = find(plans, operands);
    if (found) {
        pk_py_plan_put(made);
        return found;
    }
    if (plans->count == PK_PY_CACHED_PLANS)
        pk_py_plan_put(plans->entries[--plans->count]);
    return promote(plans, plans->count++, made);
}

void pk_py_plan_put(pk_py_plan *plan) {
    if (--plan->users > 0)
        return;
    pk_plan_destroy(plan->plan);
    PyMem_Free(plan);
}

void pk_py_plans_clear(pk_py_plans *plans) {
    while (plans->count > 0)
        pk_py_plan_put(plans->entries[--plans->count]);
}

bool pk_py_run(const pk_plan *plan, const pk_buffers *buffers, const pk_run_options *options) {
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_plan_run(plan, buffers, options);
    PyEval_RestoreThread(thread);
    return pk_py_check(status);
}

static size_t write_explanation(const void *plan, char *text, size_t size) {
    return pk_plan_explain(plan, text, size);
}

PyObject *pk_py_describe_plan(const pk_plan *plan) {
    const pk_plan_info *info = pk_plan_get_info(plan);
    const pk_shape *output = &info->output.shape;
    int64_t tile[PK_MAX_SPATIAL];
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        tile[a] = info->tile[a];
    return Py_BuildValue("{s:s, s:s, s:N, s:N, s:n, s:N}", "isa", info->isa, "algorithm",
                         info->algorithm, "tile", pk_py_tuple(output->rank - 2, tile),
                         "output_shape", pk_py_tuple(output->rank, output->dims), "scratch_bytes",
                         (Py_ssize_t)pk_plan_scratch_bytes(plan, 1), "explanation",
                         pk_py_text(write_explanation, plan));
}
