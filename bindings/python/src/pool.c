/* _core.pool. Planning takes a microsecond or two, so only the latest small plan is kept. */
#include "pool.h"

#include <string.h>

#include "plans.h"

static const unsigned TYPES = PK_PY_TYPE(PK_FLOAT32) | PK_PY_TYPE(PK_INT8) | PK_PY_TYPE(PK_UINT8);

/* In a descriptor, 0 would ask for the default. */
static bool read_positive(PyObject *object, const char *name, float *value) {
    if (object == Py_None)
        return true;
    *value = (float)PyFloat_AsDouble(object);
    if (PyErr_Occurred())
        return false;
    return *value > 0 ||
           pk_py_fail(PyExc_ValueError, "%s is %R; it must be positive and finite", name, object);
}

static bool read_zero_point(PyObject *object, const char *name, int32_t *value) {
    int64_t wide = *value;
    if (!pk_py_int(object, name, INT8_MIN, &wide))
        return false;
    *value = (int32_t)wide;
    return wide <= UINT8_MAX ||
           pk_py_fail(PyExc_ValueError, "%s is %R; it must fit 8 bits", name, object);
}

bool pk_py_pool_scales(PyObject *const *given, pk_pool_desc *desc) {
    if (!read_positive(given[0], "input_scale", &desc->input_scale) ||
        !read_zero_point(given[1], "input_zero_point", &desc->input_zero_point) ||
        !read_positive(given[2], "output_scale", &desc->output_scale) ||
        !read_zero_point(given[3], "output_zero_point", &desc->output_zero_point))
        return false;
    return given[3] == Py_None || given[2] != Py_None ||
           pk_py_fail(PyExc_ValueError, "output_zero_point is given, so output_scale must be too");
}

bool pk_py_pool_window(int rank, PyObject *const *given, bool ceil_mode, pk_pool_desc *desc) {
    PyObject *stride = given[1] == Py_None ? given[0] : given[1];
    pk_window *window = &desc->window;
    if (!pk_py_window(rank, given[0], stride, given[2], given[3], window))
        return false;
    if (ceil_mode && window->padding == PK_PAD_EXPLICIT)
        window->padding = PK_PAD_POOL_CEIL;
    desc->global = given[0] == Py_None;
    for (int a = 0; desc->global && a < rank; a++)
        if (window->pad_before[a] || window->pad_after[a] || window->dilation[a] > 1)
            return pk_py_fail(
                PyExc_ValueError,
                "kernel is None, for global pooling, which takes no padding or dilation");
    return true;
}

static bool read_indices(PyObject *object, pk_pool_desc *desc) {
    static const char *const names[] = {"plane", "tensor", "column_major", NULL};
    int index = -1;
    if (!pk_py_choice(object, "index_order", names, &index))
        return false;
    desc->indices = (pk_pool_indices)(PK_INDICES_PLANE + index);
    return true;
}

typedef struct {
    pk_py_array input, output;
} arrays;

static PyObject *run(const pk_plan *plan, const pk_pool_desc *desc, arrays *operands, PyObject *out,
                     const pk_run_options *options) {
    pk_layout layout = pk_plan_get_info(plan)->output;
    pk_py_array *output = &operands->output;
    pk_py_array indices = {0};
    if (out == Py_None && !pk_py_new_array(&layout, output))
        return NULL;
    layout.type = PK_INT64;
    if (desc->indices && !pk_py_new_array(&layout, &indices))
        return NULL;
    pk_buffers buffers = {operands->input.data, output->data, .indices = indices.data};
    PyObject *result = out == Py_None ? output->owner : out;
    if (!pk_py_run(plan, &buffers, options))
        result = NULL;
    else
        result = desc->indices ? PyTuple_Pack(2, result, indices.owner) : Py_NewRef(result);
    pk_py_release(&indices);
    return result;
}

static bool borrow_output(PyObject *out, const pk_pool_desc *desc, arrays *operands) {
    if (out == Py_None)
        return true;
    if (desc->indices)
        return pk_py_fail(PyExc_ValueError, "out cannot be given with return_indices");
    return pk_py_output(out, "out", PK_PY_TYPE(operands->input.layout.type), &operands->output) &&
           pk_py_has_axes("out", &operands->output);
}

/* Its padding bytes may differ where nothing else does, which only costs a plan. */
typedef struct {
    pk_pool_desc desc;
    pk_layout input, output;
} request;

/* The GIL guards it, and a call takes the plan out while it runs. */
static struct {
    request key;
    pk_plan *plan;
} kept;

static bool take_plan(request *key, pk_plan **plan) {
    if (!pk_py_check(pk_isa_resolve(key->desc.isa, &key->desc.isa)))
        return false;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
    if (!kept.plan || memcmp(key, &kept.key, sizeof *key) != 0)
        return pk_py_check(pk_pool_plan(&key->desc, &key->input, &key->output, plan));
    *plan = kept.plan;
    kept.plan = NULL;
    return true;
}

static void return_plan(const request *key, pk_plan *plan) {
    enum { MOST_CYCLES = 100000, MOST_SCRATCH = 1 << 16 };
    if (plan && pk_plan_get_info(plan)->cycles < MOST_CYCLES &&
        pk_plan_scratch_bytes(plan, 1) < MOST_SCRATCH) {
        pk_plan *old = kept.plan;
        memcpy(&kept.key, key, sizeof *key);
        kept.plan = plan;
        plan = old;
    }
    pk_plan_destroy(plan);
}

static PyObject *pool(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *x, *window[4], *p, *indices, *scales[4], *out, *threads;
    int kind = 0;
    int ceil_mode = 0;
    int counts_pad = 0;
    pk_pool_desc desc = {0};
    if (!PyArg_ParseTuple(arguments, "Oi(OOOOp)pOO(OOOO)OOz", &x, &kind, &window[0], &window[1],
                          &window[2], &window[3], &ceil_mode, &counts_pad, &p, &indices, &scales[0],
                          &scales[1], &scales[2], &scales[3], &out, &threads, &desc.isa))
        return NULL;
    desc.kind = (pk_pool_kind)kind;
    desc.count_include_pad = counts_pad;
    arrays operands = {0};
    pk_run_options options = {0};
    pk_plan *plan = NULL;
    bool ok =
        pk_py_input(x, "x", kind == PK_POOL_LP ? PK_PY_TYPE(PK_FLOAT32) : TYPES, &operands.input) &&
        pk_py_pool_window(operands.input.layout.shape.rank - 2, window, ceil_mode, &desc) &&
        read_positive(p, "p", &desc.p) && read_indices(indices, &desc) &&
        pk_py_pool_scales(scales, &desc) && pk_py_threads(threads, &options.threads) &&
        borrow_output(out, &desc, &operands);
    request key = {desc, operands.input.layout, operands.output.layout};
    PyObject *result =
        ok && take_plan(&key, &plan) ? run(plan, &desc, &operands, out, &options) : NULL;
    return_plan(&key, plan);
    pk_py_release(&operands.input);
    pk_py_release(&operands.output);
    return result;
}

bool pk_py_add_pool(PyObject *module) {
    static PyMethodDef functions[] = {{"pool", pool, METH_VARARGS}, {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
