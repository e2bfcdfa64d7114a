/* Small Python objects, for results and messages. */
#include "binding.h"

PyObject *pk_py_tuple(int count, const int64_t *values) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *pk_py_names(const char *(*name)(int index)) {
    PyObject *list = PyList_New(0);
    for (int i = 0; list && name(i); i++) {
        PyObject *item = PyUnicode_FromString(name(i));
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

PyObject *pk_py_text(size_t (*write)(const void *, char *, size_t), const void *subject) {
    size_t size = write(subject, NULL, 0) + 1;
    char *text = PyMem_Malloc(size);
    if (!text)
        return PyErr_NoMemory();
    write(subject, text, size);
    PyObject *result = PyUnicode_FromString(text);
    PyMem_Free(text);
    return result;
}

void pk_py_refuse_shape(const char *name, const pk_shape *given, int rank, const int64_t *dims,
                        const char *remark) {
    PyObject *has = pk_py_tuple(given->rank, given->dims);
    PyObject *needs = has ? pk_py_tuple(rank, dims) : NULL;
    if (needs)
        PyErr_Format(PyExc_ValueError, "%s has shape %R; it must be %R%s", name, has, needs,
                     remark);
    Py_XDECREF(has);
    Py_XDECREF(needs);
}
