/* _core.unfold and _core.fold. In Python, as in PyTorch, patches have one axis for all outputs. */
#include "plans.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    pk_unfold_desc desc;
    pk_run_options options;
    PyObject *window[4], *rows, *order, *out, *threads;
    pk_py_array image, patches, pad;
    pk_layout spread; /* the patches, as the library takes them */
    pk_plan *plan;
} call;

static bool read_options(int rank, call *job) {
    static const char *const orders[] = {"channel_major", "tap_major", NULL};
    int order = 0;
    int64_t rows[2] = {0};
    if (!pk_py_window(rank, job->window[0], job->window[1], job->window[2], job->window[3],
                      &job->desc.window) ||
        !pk_py_choice(job->order, "order", orders, &order) ||
        !pk_py_per_axis(job->rows, "rows", 2, 0, rows) ||
        !pk_py_threads(job->threads, &job->options.threads))
        return false;
    job->desc.order = (pk_patch_order)order;
    job->desc.rows = (pk_range){rows[0], rows[1]};
    return job->rows == Py_None || rows[0] < rows[1] ||
           pk_py_fail(PyExc_ValueError, "rows is %R; it must be (begin, end), and hold a row",
                      job->rows);
}

/* Joins the spatial axes of dense patches. */
static pk_layout flatten(pk_layout dense) {
    pk_shape *shape = &dense.shape;
    for (; shape->rank > 3; shape->rank--) {
        shape->dims[shape->rank - 2] *= shape->dims[shape->rank - 1];
        shape->strides[shape->rank - 2] = shape->strides[shape->rank - 1];
    }
    return dense;
}

/* Gives `spread`, which is dense, the strides of the caller's patches. */
static bool adopt_strides(const char *name, const pk_shape *given, pk_layout *spread) {
    pk_shape flat = flatten(*spread).shape;
    if (given->rank != 3 || memcmp(given->dims, flat.dims, 3 * sizeof *flat.dims) != 0) {
        pk_py_refuse_shape(name, given, 3, flat.dims, "");
        return false;
    }
    pk_shape *shape = &spread->shape;
    int64_t stride = given->strides[2];
    shape->strides[0] = given->strides[0];
    shape->strides[1] = given->strides[1];
    for (int a = shape->rank - 1; a >= 2; stride *= shape->dims[a--])
        shape->strides[a] = stride;
    return true;
}

static PyObject *finish(call *job, bool ok, const pk_py_array *input, const pk_py_array *output) {
    ok = ok && pk_py_run(job->plan, &(pk_buffers){input->data, output->data}, &job->options);
    PyObject *result = ok ? Py_NewRef(job->out == Py_None ? output->owner : job->out) : NULL;
    pk_plan_destroy(job->plan);
    pk_py_release(&job->image);
    pk_py_release(&job->patches);
    pk_py_release(&job->pad);
    return result;
}

/* NumPy converts the value, as it does for any element. */
static bool read_pad(PyObject *value, call *job) {
    pk_layout one = {pk_shape_new(1, (int64_t[]){1}), job->image.layout.type};
    if (value == Py_None)
        return true;
    if (!pk_py_new_array(&one, &job->pad))
        return false;
    job->desc.pad_value = job->pad.data;
    if (PySequence_SetItem(job->pad.owner, 0, value) == 0)
        return true;
    PyErr_Clear();
    return pk_py_fail(PyExc_ValueError, "pad_value is %R, which is no %s", value,
                      pk_type_name(one.type));
}

static bool make_patches(call *job) {
    pk_layout flat = flatten(job->spread);
    if (job->out == Py_None)
        return pk_py_new_array(&flat, &job->patches);
    return pk_py_output(job->out, "out", PK_PY_TYPE(flat.type), &job->patches) &&
           adopt_strides("out", &job->patches.layout.shape, &job->spread);
}

static PyObject *unfold(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *x, *pad_value;
    call job = {0};
    if (!PyArg_ParseTuple(arguments, "OO(OOOO)OOOOz", &x, &pad_value, &job.window[0],
                          &job.window[1], &job.window[2], &job.window[3], &job.rows, &job.order,
                          &job.out, &job.threads, &job.desc.isa))
        return NULL;
    const pk_layout *image = &job.image.layout;
    bool ok = pk_py_input(x, "x", PK_PY_ANY_TYPE, &job.image) &&
              read_options(image->shape.rank - 2, &job) && read_pad(pad_value, &job) &&
              pk_py_check(pk_unfold_output_layout(&job.desc, image, &job.spread)) &&
              make_patches(&job) &&
              pk_py_check(pk_unfold_plan(&job.desc, image, &job.spread, &job.plan));
    return finish(&job, ok, &job.image, &job.patches);
}

/* The dense image of that size, channels-last when the patches are. */
static bool lay_image(PyObject *size, int rank, const call *job, pk_layout *image) {
    const pk_shape *patches = &job->patches.layout.shape;
    if (patches->rank != 3)
        return pk_py_fail(PyExc_ValueError, "patches has %d axes; it must have 3", patches->rank);
    int64_t dims[2 + PK_MAX_SPATIAL] = {patches->dims[0], patches->dims[1]};
    for (int a = 0; a < rank; a++) {
        int64_t taps = job->desc.window.kernel[a] ? job->desc.window.kernel[a] : 1;
        if (dims[1] % taps)
            return pk_py_fail(PyExc_ValueError,
                              "patches has shape (%lld, %lld, %lld), whose axis 1 is no multiple "
                              "of the kernel's taps",
                              (long long)patches->dims[0], (long long)patches->dims[1],
                              (long long)patches->dims[2]);
        dims[1] /= taps;
    }
    if (!pk_py_per_axis(size, "output_size", rank, 0, dims + 2))
        return false;
    bool channels_last = llabs(patches->strides[1]) < llabs(patches->strides[2]);
    *image = (pk_layout){(channels_last ? pk_shape_channels_last : pk_shape_new)(rank + 2, dims)};
    return true;
}

static bool make_image(const pk_layout *dense, call *job) {
    if (job->out == Py_None)
        return pk_py_new_array(dense, &job->image);
    if (!pk_py_output(job->out, "out", PK_PY_TYPE(PK_FLOAT32), &job->image))
        return false;
    const pk_shape *given = &job->image.layout.shape;
    if (given->rank == dense->shape.rank &&
        memcmp(given->dims, dense->shape.dims, (size_t)given->rank * sizeof *given->dims) == 0)
        return true;
    pk_py_refuse_shape("out", given, dense->shape.rank, dense->shape.dims, "");
    return false;
}

static PyObject *fold(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *patches, *size;
    int accumulate = 0;
    call job = {0};
    if (!PyArg_ParseTuple(arguments, "OO!p(OOOO)OOOOz", &patches, &PyTuple_Type, &size, &accumulate,
                          &job.window[0], &job.window[1], &job.window[2], &job.window[3], &job.rows,
                          &job.order, &job.out, &job.threads, &job.desc.isa))
        return NULL;
    if (accumulate && job.out == Py_None)
        return PyErr_Format(PyExc_ValueError, "accumulate is true, so out must be given");
    job.desc.accumulate = accumulate;
    int rank = (int)PyTuple_Size(size);
    pk_layout dense;
    bool ok = pk_py_input(patches, "patches", PK_PY_TYPE(PK_FLOAT32), &job.patches) &&
              read_options(rank, &job) && lay_image(size, rank, &job, &dense) &&
              pk_py_check(pk_unfold_output_layout(&job.desc, &dense, &job.spread)) &&
              adopt_strides("patches", &job.patches.layout.shape, &job.spread) &&
              make_image(&dense, &job) &&
              pk_py_check(pk_fold_plan(&job.desc, &job.image.layout, &job.spread, &job.plan));
    return finish(&job, ok, &job.patches, &job.image);
}

bool pk_py_add_unfold(PyObject *module) {
    static PyMethodDef functions[] = {
        {"unfold", unfold, METH_VARARGS}, {"fold", fold, METH_VARARGS}, {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
