/* The functions behind patchkern.Shape. */
#include "shape.h"

#include <string.h>

bool pk_py_shape(PyObject *object, pk_shape *shape) {
    PyObject *dims = NULL;
    PyObject *strides = NULL;
    PyObject *offset = NULL;
    pk_shape read = {0};
    int count = -1;
    if (!PyArg_Parse(object, "(OOO)", &dims, &strides, &offset) ||
        !pk_py_int_list(dims, "dims", PK_MAX_RANK, &read.rank, read.dims) ||
        !pk_py_int_list(strides, "strides", PK_MAX_RANK, &count, read.strides))
        return false;
    if (count >= 0 && count != read.rank)
        return pk_py_fail(PyExc_ValueError, "there are %d dims but %d strides", read.rank, count);
    const int64_t *given = count >= 0 ? read.strides : NULL;
    if (offset == Py_None)
        return pk_py_check(pk_shape_strided(read.rank, read.dims, given, shape));
    return pk_py_int(offset, "offset", INT64_MIN, &read.offset) &&
           pk_py_check(pk_shape_offset(read.rank, read.dims, given, read.offset, shape));
}

PyObject *pk_py_from_shape(const pk_shape *shape) {
    return Py_BuildValue("NNL", pk_py_tuple(shape->rank, shape->dims),
                         pk_py_tuple(shape->rank, shape->strides), (long long)shape->offset);
}

static int convert_shape(PyObject *object, void *shape) {
    return pk_py_shape(object, shape);
}

/* The operations, with their arguments as one list of ints. */

static pk_status range(const pk_shape *shape, int count, const int64_t *ends, pk_shape *result) {
    pk_range ranges[PK_MAX_RANK];
    memcpy(ranges, ends, sizeof ranges);
    return pk_shape_range(shape, count / 2, ranges, result);
}

static pk_status transpose(const pk_shape *shape, int Py_UNUSED(count), const int64_t *axes,
                           pk_shape *result) {
    return pk_shape_transpose(shape, axes[0], axes[1], result);
}

static const struct {
    const char *name;
    pk_status (*of_list)(const pk_shape *, int, const int64_t *, pk_shape *);
    pk_status (*of_one)(const pk_shape *, int64_t, pk_shape *);
} operations[] = {
    {"view", pk_shape_view},
    {"range", range},
    {"step", pk_shape_step},
    {"squeeze", pk_shape_squeeze},
    {"transpose", transpose},
    {"permute", pk_shape_permute},
    {"squeeze_first", NULL, pk_shape_squeeze_first},
    {"unsqueeze", NULL, pk_shape_unsqueeze},
    {"extend_front", NULL, pk_shape_extend_front},
};

static PyObject *derive(PyObject *Py_UNUSED(module), PyObject *arguments) {
    pk_shape shape;
    const char *name = NULL;
    PyObject *list = NULL;
    int count = 0;
    int64_t values[2 * PK_MAX_RANK] = {0};
    if (!PyArg_ParseTuple(arguments, "O&sO", convert_shape, &shape, &name, &list) ||
        !pk_py_int_list(list, name, 2 * PK_MAX_RANK, &count, values))
        return NULL;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(name, operations[i].name) != 0)
            continue;
        pk_status status = operations[i].of_list
                               ? operations[i].of_list(&shape, count, values, &shape)
                               : operations[i].of_one(&shape, values[0], &shape);
        return pk_py_check(status) ? pk_py_from_shape(&shape) : NULL;
    }
    return PyErr_Format(PyExc_ValueError, "%s is no shape operation", name);
}

static PyObject *broadcast(PyObject *Py_UNUSED(module), PyObject *arguments) {
    pk_shape shape;
    pk_shape other;
    PyObject *from = NULL;
    int64_t ignore_from = PK_MAX_RANK;
    bool ok =
        PyArg_ParseTuple(arguments, "O&O&O", convert_shape, &shape, convert_shape, &other, &from) &&
        pk_py_int(from, "ignore_from", INT64_MIN, &ignore_from) &&
        pk_py_check(pk_shape_broadcast(&shape, &other, ignore_from, &shape));
    return ok ? pk_py_from_shape(&shape) : NULL;
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *object) {
    pk_shape shape;
    if (!pk_py_shape(object, &shape))
        return NULL;
    return Py_BuildValue("NLN", pk_py_from_shape(&shape), (long long)pk_shape_size(&shape),
                         PyBool_FromLong(pk_shape_contiguous(&shape)));
}

static PyObject *format(PyObject *Py_UNUSED(module), PyObject *object) {
    pk_shape shape;
    char text[PK_SHAPE_TEXT_BYTES];
    if (!pk_py_shape(object, &shape))
        return NULL;
    pk_shape_format(&shape, text, sizeof text);
    return PyUnicode_FromString(text);
}

static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *object) {
    const char *text = NULL;
    pk_shape shape;
    bool ok = PyArg_Parse(object, "s", &text) && pk_py_check(pk_shape_parse(text, &shape));
    return ok ? pk_py_from_shape(&shape) : NULL;
}

typedef struct {
    PyObject ob_base;
    pk_shape_iterator walk;
} offsets;

static int offsets_init(PyObject *self, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    pk_shape shape;
    if (!PyArg_ParseTuple(arguments, "O&", convert_shape, &shape))
        return -1;
    ((offsets *)self)->walk = pk_shape_iter(&shape);
    return 0;
}

static PyObject *offsets_next(PyObject *self) {
    int64_t offset = 0;
    return pk_shape_next(&((offsets *)self)->walk, &offset) ? PyLong_FromLongLong(offset) : NULL;
}

bool pk_py_add_shape(PyObject *module) {
    static PyMethodDef functions[] = {
        {"shape_derive", derive, METH_VARARGS}, {"shape_broadcast", broadcast, METH_VARARGS},
        {"shape_describe", describe, METH_O},   {"shape_format", format, METH_O},
        {"shape_parse", parse, METH_O},         {NULL},
    };
    static PyType_Slot slots[] = {{Py_tp_init, offsets_init},
                                  {Py_tp_iter, PyObject_SelfIter},
                                  {Py_tp_iternext, offsets_next},
                                  {0}};
    static PyType_Spec spec = {"patchkern._core.Offsets", sizeof(offsets), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return PyModule_AddFunctions(module, functions) == 0 && pk_py_add_type(module, &spec);
}
