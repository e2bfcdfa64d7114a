/* _core.Tensor, the copy between layouts, and fills. */
#include "shape.h"

typedef struct {
    PyObject ob_base;
    pk_tensor *tensor;
} handle;

static PyObject *tensor_type;

PyObject *pk_py_from_tensor(pk_tensor *tensor) {
    handle *made = (handle *)PyType_GenericAlloc((PyTypeObject *)tensor_type, 0);
    if (made)
        made->tensor = tensor;
    else
        pk_tensor_release(tensor);
    return (PyObject *)made;
}

static void tensor_dealloc(PyObject *self) {
    pk_tensor_release(((handle *)self)->tensor);
    pk_py_free(self);
}

/* Only handles hold such a tensor, so this runs under the GIL. */
static void release_owner(void *owner) {
    Py_DECREF((PyObject *)owner);
}

static PyObject *wrap(PyObject *Py_UNUSED(module), PyObject *object) {
    pk_py_array array = {0};
    pk_tensor *tensor = NULL;
    pk_shape *shape = &array.layout.shape;
    if (pk_py_input(object, "data", PK_PY_ANY_TYPE, &array) &&
        pk_py_check(pk_shape_strided(shape->rank, shape->dims, shape->strides, shape)) &&
        pk_py_check(pk_tensor_wrap(
            &array.layout, (char *)array.data - shape->offset * pk_type_size(array.layout.type),
            release_owner, array.owner, &tensor)))
        return pk_py_from_tensor(tensor);
    pk_py_release(&array);
    return NULL;
}

static PyObject *tensor_describe(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_tensor *tensor = ((handle *)self)->tensor;
    return Py_BuildValue("NsN", pk_py_from_shape(pk_tensor_shape(tensor)),
                         pk_type_name(pk_tensor_layout(tensor)->type),
                         PyLong_FromVoidPtr(pk_tensor_data(tensor)));
}

static PyObject *tensor_view(PyObject *self, PyObject *object) {
    pk_shape shape;
    pk_tensor *view = NULL;
    bool ok = pk_py_shape(object, &shape) &&
              pk_py_check(pk_tensor_view(((handle *)self)->tensor, &shape, &view));
    return ok ? pk_py_from_tensor(view) : NULL;
}

static PyObject *tensor_slice(PyObject *self, PyObject *arguments) {
    int64_t values[3] = {0};
    int count = 0;
    pk_tensor *view = NULL;
    bool ok = pk_py_int_list(arguments, "slice", 3, &count, values) &&
              pk_py_check(pk_tensor_slice(((handle *)self)->tensor, values[0], values[1], values[2],
                                          &view));
    return ok ? pk_py_from_tensor(view) : NULL;
}

static PyObject *tensor_as_tensor(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    pk_tensor *tensor = NULL;
    bool ok = pk_py_check(pk_tensor_as_tensor(((handle *)self)->tensor, &tensor));
    return ok ? pk_py_from_tensor(tensor) : NULL;
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *target = NULL;
    PyObject *source = NULL;
    pk_py_array to = {0};
    pk_py_array from = {0};
    bool ok = PyArg_ParseTuple(arguments, "OO:copyto", &target, &source) &&
              pk_py_output(target, "dst", PK_PY_ANY_TYPE, &to) &&
              pk_py_input(source, "src", PK_PY_TYPE(to.layout.type), &from);
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        pk_status status = pk_copy(&to.layout, to.data, &from.layout, from.data);
        PyEval_RestoreThread(thread);
        ok = pk_py_check(status);
    }
    pk_py_release(&to);
    pk_py_release(&from);
    return ok ? Py_NewRef(Py_None) : NULL;
}

bool pk_py_fill(PyObject *object, pk_fill *fill, pk_py_array *list) {
    int kind = 0;
    PyObject *pattern = NULL;
    PyObject *values = NULL;
    unsigned long long seed = 0;
    int64_t integers[2] = {0};
    if (!PyArg_Parse(object, "(iOdOKdd)", &kind, &pattern, &fill->value, &values, &seed, &fill->low,
                     &fill->high) ||
        !pk_py_int_list(pattern, "pattern", 2, &(int){0}, integers))
        return false;
    fill->kind = (pk_fill_kind)kind;
    fill->modulus = integers[0];
    fill->shift = integers[1];
    fill->seed = seed;
    if (values == Py_None)
        return true;
    if (!pk_py_input(values, "values", PK_PY_TYPE(PK_INT64) | PK_PY_TYPE(PK_FLOAT64), list))
        return false;
    if (!pk_shape_contiguous(&list->layout.shape))
        return pk_py_fail(PyExc_ValueError, "values must be contiguous");
    fill->values = list->data;
    fill->float_values = list->data;
    fill->count = pk_shape_size(&list->layout.shape);
    return true;
}

static PyObject *fill_array(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *object = NULL;
    PyObject *target = NULL;
    pk_fill fill = {0};
    pk_py_array list = {0};
    pk_py_array out = {0};
    bool ok = PyArg_ParseTuple(arguments, "OO", &object, &target) &&
              pk_py_fill(object, &fill, &list) &&
              pk_py_output(target, "out", PK_PY_ANY_TYPE, &out) &&
              pk_py_check(pk_fill_buffer(&fill, &out.layout, out.data));
    pk_py_release(&list);
    pk_py_release(&out);
    return ok ? Py_NewRef(Py_None) : NULL;
}

bool pk_py_add_tensor(PyObject *module) {
    static PyMethodDef methods[] = {{"describe", tensor_describe, METH_NOARGS},
                                    {"view", tensor_view, METH_O},
                                    {"as_tensor", tensor_as_tensor, METH_NOARGS},
                                    {"slice", tensor_slice, METH_VARARGS},
                                    {NULL}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, tensor_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"patchkern._core.Tensor", sizeof(handle), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    static PyMethodDef functions[] = {
        {"tensor_wrap", wrap, METH_O},
        {"fill", fill_array, METH_VARARGS},
        {"copyto", copy, METH_VARARGS,
         "copyto(dst, src, /)\n--\n\nCopies between two layouts of one shape and dtype."},
        {NULL},
    };
    if (PyModule_AddFunctions(module, functions) == 0 && pk_py_add_type(module, &spec))
        tensor_type = PyObject_GetAttrString(module, "Tensor");
    return tensor_type != NULL;
}
