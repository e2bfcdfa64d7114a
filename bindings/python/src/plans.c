#include "plans.h"

bool pk_py_run(const pk_plan *plan, const pk_buffers *buffers, const pk_run_options *options) {
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_plan_run(plan, buffers, options);
    PyEval_RestoreThread(thread);
    return pk_py_check(status);
}

static size_t write_explanation(const void *plan, char *text, size_t size) {
    return pk_plan_explain(plan, text, size);
}

static PyObject *patches_of(const pk_plan *plan) {
    PyObject *patches = PyTuple_New(pk_plan_get_info(plan)->patch_count);
    for (Py_ssize_t i = 0; patches && i < PyTuple_Size(patches); i++) {
        PyObject *patch = pk_py_patch(pk_plan_patch(plan, i));
        if (!patch || PyTuple_SetItem(patches, i, patch) < 0)
            Py_CLEAR(patches);
    }
    return patches;
}

PyObject *pk_py_describe_plan(const pk_plan *plan) {
    const pk_plan_info *info = pk_plan_get_info(plan);
    const pk_shape *output = &info->output.shape;
    int64_t tile[PK_MAX_SPATIAL];
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        tile[a] = info->tile[a];
    return Py_BuildValue("{s:s, s:s, s:N, s:N, s:n, s:N, s:N}", "isa", info->isa, "algorithm",
                         info->algorithm, "tile", pk_py_tuple(output->rank - 2, tile),
                         "output_shape", pk_py_tuple(output->rank, output->dims), "scratch_bytes",
                         (Py_ssize_t)pk_plan_scratch_bytes(plan, 1), "explanation",
                         pk_py_text(write_explanation, plan), "patches", patches_of(plan));
}
