/* _core.convolve, for both convolve and correlate. filters.py casts the operands that need it. */
#include "samples.h"

#include <stdio.h>

static bool borrow(PyObject *object, const char *name, pk_py_array *array, pk_signal *signal) {
    static const int types[] = {PK_FLOAT32, PK_UINT8, PK_INT8, PK_PY_UINT16,
                                PK_PY_INT16}; /* as pk_sample_type */
    unsigned allowed = pk_py_sample_type(true);
    for (int i = 0; i <= PK_SAMPLE_INT16; i++)
        allowed |= PK_PY_TYPE(types[i]);
    if (!pk_py_input(object, name, allowed, array))
        return false;
    *signal = (pk_signal){.data = array->data, .is_complex = array->is_complex};
    for (int i = 0; i <= PK_SAMPLE_INT16; i++)
        signal->type = types[i] == array->type ? (pk_sample_type)i : signal->type;
    return pk_py_sample_shape(array, name, &signal->shape);
}

/* Turns None or a tuple of numbers into the descriptor's bits. */
static bool read_axes(PyObject *axes, pk_convolve_desc *desc) {
    int rank = desc->input.shape.rank;
    for (Py_ssize_t i = 0; axes != Py_None && i < PyTuple_Size(axes); i++) {
        Py_ssize_t axis = PyNumber_AsSsize_t(PyTuple_GetItem(axes, i), NULL);
        if (PyErr_Occurred())
            return false;
        if (axis < -rank || axis >= rank)
            return pk_py_fail(PyExc_ValueError, "axes holds %zd, but x has %d axes", axis, rank);
        unsigned bit = 1U << (axis + rank) % rank;
        if (desc->axes & bit)
            return pk_py_fail(PyExc_ValueError, "axes holds axis %zd twice", (axis + rank) % rank);
        desc->axes |= bit;
    }
    return axes == Py_None || desc->axes || pk_py_fail(PyExc_ValueError, "axes is empty");
}

static bool borrow_output(PyObject *out, const pk_shape *wanted, bool is_complex,
                          pk_py_array *output, bool *is_dense) {
    pk_shape shape;
    if (!pk_py_output(out, "out", pk_py_sample_type(is_complex), output) ||
        !pk_py_sample_shape(output, "out", &shape))
        return false;
    bool fits = shape.rank == wanted->rank;
    *is_dense = true;
    for (int a = 0; fits && a < shape.rank; a++) {
        fits = shape.dims[a] == wanted->dims[a];
        *is_dense &= shape.dims[a] == 1 || shape.strides[a] == wanted->strides[a];
    }
    char dims[160];
    for (int a = 0, length = 0; !fits && a < wanted->rank; a++)
        length += snprintf(dims + length, sizeof dims - (size_t)length, "%s%lld", a ? ", " : "",
                           (long long)wanted->dims[a]);
    return fits || pk_py_fail(PyExc_ValueError, "out must have the shape (%s)", dims);
}

/* An `out` that is not dense gets a copy of the result. */
static PyObject *run(const pk_convolve_desc *desc, bool correlates, PyObject *out) {
    bool is_complex = desc->input.is_complex || desc->taps.is_complex;
    bool is_dense = false;
    pk_shape shape;
    pk_py_array given = {0};
    pk_py_array made = {0};
    bool ok = pk_py_check(pk_convolve_shape(desc, &shape)) &&
              (out == Py_None || borrow_output(out, &shape, is_complex, &given, &is_dense)) &&
              (is_dense || pk_py_new_samples(&shape, is_complex, &made));
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        pk_status status =
            (correlates ? pk_correlate : pk_convolve)(desc, is_dense ? given.data : made.data);
        if (status == PK_OK && given.owner && !is_dense)
            status = pk_copy(&given.layout, given.data, &made.layout, made.data);
        PyEval_RestoreThread(thread);
        ok = pk_py_check(status);
    }
    PyObject *result = ok ? Py_XNewRef(out == Py_None ? made.owner : out) : NULL;
    pk_py_release(&given);
    pk_py_release(&made);
    return result;
}

static PyObject *convolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static const char *const modes[] = {"full", "same", "valid", NULL}; /* as pk_convolve_mode */
    enum { X, TAPS, MODE, AXES, BOUNDARY, OUT, THREADS, OBJECTS };
    PyObject *objects[OBJECTS];
    pk_convolve_desc desc = {0};
    int correlates = 0;
    int mode = 0;
    int boundary = 0;
    if (!PyArg_ParseTuple(arguments, "OOOsOOOOzp:convolve", &objects[X], &objects[TAPS],
                          &objects[MODE], &desc.method, &objects[AXES], &objects[BOUNDARY],
                          &objects[OUT], &objects[THREADS], &desc.isa, &correlates) ||
        !pk_py_choice(objects[MODE], "mode", modes, &mode) ||
        !pk_py_choice(objects[BOUNDARY], "boundary", pk_py_borders, &boundary) ||
        !pk_py_threads(objects[THREADS], &desc.threads))
        return NULL;
    desc.mode = (pk_convolve_mode)mode;
    desc.boundary = (pk_border)boundary;
    pk_py_array input = {0};
    pk_py_array taps = {0};
    bool ok = borrow(objects[X], "x", &input, &desc.input) &&
              borrow(objects[TAPS], "taps", &taps, &desc.taps) && read_axes(objects[AXES], &desc);
    PyObject *result = ok ? run(&desc, correlates, objects[OUT]) : NULL;
    pk_py_release(&input);
    pk_py_release(&taps);
    return result;
}

bool pk_py_add_convolve(PyObject *module) {
    static PyMethodDef functions[] = {{"convolve", convolve, METH_VARARGS}, {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
