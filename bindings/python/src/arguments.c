/* Geometry, activations and other small arguments. */
#include "binding.h"

static bool is_absent(PyObject *object) {
    return !object || object == Py_None;
}

/* A NumPy array has __index__ whatever its rank, so the length decides. -1 for a scalar. */
static Py_ssize_t length_of(PyObject *object) {
    if (PyLong_Check(object) || PyUnicode_Check(object) || !PySequence_Check(object))
        return -1;
    Py_ssize_t length = PySequence_Size(object);
    if (length < 0)
        PyErr_Clear();
    return length;
}

static bool read_int(PyObject *object, const char *name, int64_t least, int64_t *value) {
    if (!PyIndex_Check(object))
        return pk_py_fail(PyExc_ValueError, "%s has %R where an int belongs", name, object);
    int overflow = 0;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (*value == -1 && PyErr_Occurred())
        return false;
    if (overflow)
        return pk_py_fail(PyExc_ValueError, "%s is %R, which passes 64 bits", name, object);
    if (*value < least)
        return pk_py_fail(PyExc_ValueError, "%s is %R; it must be at least %lld", name, object,
                          (long long)least);
    return true;
}

/* A reference to the entry for one axis, of a sequence or of a scalar that stands for all. */
static PyObject *entry(PyObject *object, const char *name, int count, int axis) {
    Py_ssize_t length = length_of(object);
    if (length < 0)
        return Py_NewRef(object);
    if (length != count)
        return PyErr_Format(PyExc_ValueError, "%s is %R; it must be one int or a sequence of %d",
                            name, object, count);
    return PySequence_GetItem(object, axis);
}

static bool read_ints(PyObject *object, const char *name, int count, int64_t least,
                      int64_t *values) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        PyObject *item = entry(object, name, count, i);
        ok = item && read_int(item, name, least, &values[i]);
        Py_XDECREF(item);
    }
    return ok;
}

bool pk_py_per_axis(PyObject *object, const char *name, int rank, int64_t least, int64_t *values) {
    return is_absent(object) || read_ints(object, name, rank, least, values);
}

bool pk_py_int(PyObject *object, const char *name, int64_t least, int64_t *value) {
    return is_absent(object) || read_int(object, name, least, value);
}

bool pk_py_int_list(PyObject *object, const char *name, int most, int *count, int64_t *values) {
    if (is_absent(object))
        return true;
    PyObject *items = PySequence_Tuple(object);
    if (!items)
        return false;
    Py_ssize_t size = PyTuple_Size(items);
    bool ok = size <= most ||
              pk_py_fail(PyExc_ValueError, "%s has %zd entries; the limit is %d", name, size, most);
    for (*count = 0; ok && *count < size; ++*count)
        ok = read_int(PyTuple_GetItem(items, *count), name, INT64_MIN, &values[*count]);
    Py_DECREF(items);
    return ok;
}

bool pk_py_choice(PyObject *object, const char *name, const char *const *names, int *index) {
    if (is_absent(object))
        return true;
    for (int i = 0; names[i] && PyUnicode_Check(object); i++) {
        if (PyUnicode_CompareWithASCIIString(object, names[i]) == 0) {
            *index = i;
            return true;
        }
    }
    PyObject *list = PyUnicode_FromString(names[0]);
    for (int i = 1; list && names[i]; i++) {
        PyObject *longer = PyUnicode_FromFormat("%U, %s", list, names[i]);
        Py_DECREF(list);
        list = longer;
    }
    if (list)
        PyErr_Format(PyExc_ValueError, "%s is %R; it must be one of %U", name, object, list);
    Py_XDECREF(list);
    return false;
}

static bool read_padding_name(PyObject *padding, pk_window *window) {
    static const char *const names[] = {"valid", "same", "same_upper", "same_lower", NULL};
    static const pk_padding modes[] = {PK_PAD_VALID, PK_PAD_SAME_UPPER, PK_PAD_SAME_UPPER,
                                       PK_PAD_SAME_LOWER};
    int index = 0;
    if (!pk_py_choice(padding, "padding", names, &index))
        return false;
    window->padding = modes[index];
    return true;
}

static bool read_padding(int rank, PyObject *padding, pk_window *window) {
    if (PyUnicode_Check(padding))
        return read_padding_name(padding, window);
    bool ok = true;
    for (int a = 0; ok && a < rank; a++) {
        int64_t pair[2] = {0};
        PyObject *item = entry(padding, "padding", rank, a);
        ok = item && read_ints(item, "padding", 2, 0, pair);
        Py_XDECREF(item);
        window->pad_before[a] = pair[0];
        window->pad_after[a] = pair[1];
    }
    return ok;
}

bool pk_py_window(int rank, PyObject *kernel, PyObject *stride, PyObject *dilation,
                  PyObject *padding, pk_window *window) {
    if (rank < 1 || rank > PK_MAX_SPATIAL)
        return pk_py_fail(PyExc_ValueError, "there are %d spatial axes; there must be 1 to %d",
                          rank < 0 ? 0 : rank, PK_MAX_SPATIAL);
    return pk_py_per_axis(kernel, "kernel", rank, 1, window->kernel) &&
           pk_py_per_axis(stride, "stride", rank, 1, window->stride) &&
           pk_py_per_axis(dilation, "dilation", rank, 1, window->dilation) &&
           (is_absent(padding) || read_padding(rank, padding, window));
}

static bool read_activation_parameters(PyObject *object, pk_activation *activation) {
    PyObject *name = NULL;
    bool bare = PyUnicode_Check(object) || PyTuple_Size(object) == 1;
    if (activation->kind == PK_ACT_CLAMP)
        return !bare && PyArg_ParseTuple(object, "Off", &name, &activation->min, &activation->max);
    if (activation->kind == PK_ACT_LEAKY_RELU) {
        activation->slope = 0.01F;
        return bare || PyArg_ParseTuple(object, "Of", &name, &activation->slope);
    }
    return bare;
}

bool pk_py_activation(PyObject *object, pk_activation *activation) {
    /* In the order of pk_activation_kind. */
    static const char *const names[] = {"none",       "relu",    "relu6", "clamp",
                                        "leaky_relu", "sigmoid", "tanh",  "silu",
                                        "hardswish",  "gelu",    NULL};
    if (is_absent(object))
        return true;
    bool is_tuple = PyTuple_Check(object) && PyTuple_Size(object) > 0;
    int kind = 0;
    if (!pk_py_choice(is_tuple ? PyTuple_GetItem(object, 0) : object, "activation", names, &kind))
        return false;
    *activation = (pk_activation){.kind = (pk_activation_kind)kind};
    if (read_activation_parameters(object, activation))
        return true;
    PyErr_Clear();
    return pk_py_fail(PyExc_ValueError,
                      "activation is %R; it must be ('clamp', min, max), ('leaky_relu', slope) or "
                      "the name of one with no parameters",
                      object);
}

bool pk_py_threads(PyObject *object, int *threads) {
    int64_t count = 0;
    if (is_absent(object))
        return true;
    if (!read_int(object, "threads", 1, &count))
        return false;
    *threads = count < PK_MAX_THREADS ? (int)count : PK_MAX_THREADS;
    return true;
}
