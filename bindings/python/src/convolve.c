/* _core.convolve, for both convolve and correlate. filters.py casts the taps. */
#include "samples.h"

static bool borrow(PyObject *object, const char *name, pk_py_array *array, pk_signal *signal) {
    if (!pk_py_input(object, name, pk_py_sample_type(false) | pk_py_sample_type(true), array))
        return false;
    *signal = (pk_signal){.data = array->data, .is_complex = array->is_complex};
    return pk_py_sample_shape(array, name, &signal->shape);
}

static PyObject *run(const pk_convolve_desc *desc, bool correlates) {
    pk_shape shape;
    pk_py_array output;
    if (!pk_py_check(pk_convolve_shape(desc, &shape)) ||
        !pk_py_new_samples(&shape, desc->input.is_complex || desc->taps.is_complex, &output))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = (correlates ? pk_correlate : pk_convolve)(desc, output.data);
    PyEval_RestoreThread(thread);
    if (!pk_py_check(status))
        pk_py_release(&output);
    return output.owner;
}

static PyObject *convolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static const char *const modes[] = {"full", "same", "valid", NULL}; /* as pk_convolve_mode */
    PyObject *objects[4];
    pk_convolve_desc desc = {0};
    int correlates = 0;
    int mode = 0;
    if (!PyArg_ParseTuple(arguments, "OOOszOp:convolve", &objects[0], &objects[1], &objects[2],
                          &desc.method, &desc.isa, &objects[3], &correlates) ||
        !pk_py_choice(objects[2], "mode", modes, &mode) ||
        !pk_py_threads(objects[3], &desc.threads))
        return NULL;
    desc.mode = (pk_convolve_mode)mode;
    pk_py_array input = {0};
    pk_py_array taps = {0};
    bool ok = borrow(objects[0], "x", &input, &desc.input) &&
              borrow(objects[1], "taps", &taps, &desc.taps);
    PyObject *result = ok ? run(&desc, correlates) : NULL;
    pk_py_release(&input);
    pk_py_release(&taps);
    return result;
}

bool pk_py_add_convolve(PyObject *module) {
    static PyMethodDef functions[] = {{"convolve", convolve, METH_VARARGS}, {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
