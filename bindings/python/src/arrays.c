/* Arrays in and out. The only file that uses NumPy's C API. */
#include "binding.h"

#include <stdio.h>
#include <string.h>

/* The oldest NumPy that pyproject.toml allows is 1.24, which has the API of 1.23. */
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

enum { ALIGNMENT = 64 };

static const struct {
    int type, number;
    const char *name;
} element_types[] = {
    {PK_FLOAT32, NPY_FLOAT32, "float32"}, {PK_PY_COMPLEX64, NPY_COMPLEX64, "complex64"},
    {PK_UINT8, NPY_UINT8, "uint8"},       {PK_INT8, NPY_INT8, "int8"},
    {PK_INT32, NPY_INT32, "int32"},       {PK_INT64, NPY_INT64, "int64"},
    {PK_FLOAT16, NPY_FLOAT16, "float16"}, {PK_FLOAT64, NPY_FLOAT64, "float64"},
    {PK_PY_UINT16, NPY_UINT16, "uint16"}, {PK_PY_INT16, NPY_INT16, "int16"},
};
enum { ELEMENT_TYPES = sizeof element_types / sizeof *element_types };

static PyObject *from_dlpack;

static bool refuse_type(PyObject *dtype, const char *name, unsigned types) {
    char wanted[128] = "";
    size_t length = 0;
    for (int i = 0; i < ELEMENT_TYPES; i++)
        if (types & PK_PY_TYPE(element_types[i].type))
            length += (size_t)snprintf(wanted + length, sizeof wanted - length, "%s%s",
                                       length ? " or " : "", element_types[i].name);
    return pk_py_fail(PyExc_TypeError, "%s has dtype %S; cast it to %s", name, dtype, wanted);
}

/* NumPy refuses the dtypes that it lacks, such as bfloat16, and an exporter refuses tensors that it
 * cannot share. Either error is raised again as one of ours. */
static void explain_dlpack_failure(PyObject *object, const char *name, unsigned types) {
    if (!PyErr_ExceptionMatches(PyExc_BufferError) && !PyErr_ExceptionMatches(PyExc_RuntimeError))
        return;
    PyObject *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    PyObject *reason = PyObject_Str(error[1]);
    const char *text = reason ? PyUnicode_AsUTF8AndSize(reason, NULL) : NULL;
    if (text && strstr(text, "dtype") && PyObject_HasAttrString(object, "dtype")) {
        PyObject *dtype = PyObject_GetAttrString(object, "dtype");
        if (dtype)
            refuse_type(dtype, name, types);
        Py_XDECREF(dtype);
    } else if (text) {
        PyErr_Format(PyExc_ValueError, "%s cannot be borrowed: %s", name, text);
    }
    Py_XDECREF(reason);
    for (int i = 0; i < 3; i++)
        Py_XDECREF(error[i]);
}

static PyObject *as_ndarray(PyObject *object, const char *name, unsigned types, bool writes) {
    if (PyArray_Check(object))
        return Py_NewRef(object);
    if (PyObject_CheckBuffer(object)) {
        PyObject *view = PyMemoryView_FromObject(object);
        PyObject *array = view ? PyArray_FROM_O(view) : NULL;
        Py_XDECREF(view);
        return array;
    }
    if (!PyObject_HasAttrString(object, "__dlpack__"))
        return PyErr_Format(PyExc_TypeError,
                            "%s is a %R; it must be a NumPy array, a buffer or a DLPack tensor",
                            name, (PyObject *)Py_TYPE(object));
    PyObject *tensor = pk_py_resolve(object, name, writes);
    PyObject *array = tensor ? PyObject_CallFunctionObjArgs(from_dlpack, tensor, NULL) : NULL;
    if (!array)
        explain_dlpack_failure(object, name, types);
    Py_XDECREF(tensor);
    return array;
}

static bool find_type(PyArrayObject *source, const char *name, unsigned types, int *type) {
    int number = PyArray_TYPE(source) == NPY_LONGLONG ? NPY_INT64 : PyArray_TYPE(source);
    for (int i = 0; i < ELEMENT_TYPES && PyArray_ISNOTSWAPPED(source); i++) {
        *type = element_types[i].type;
        if (element_types[i].number == number && (types & PK_PY_TYPE(*type)))
            return true;
    }
    return refuse_type((PyObject *)PyArray_DESCR(source), name, types);
}

static void describe(int type, pk_py_array *array) {
    PyArrayObject *source = (PyArrayObject *)array->owner;
    array->data = PyArray_DATA(source);
    array->is_complex = type == PK_PY_COMPLEX64;
    array->type = type;
    array->layout = (pk_layout){.type = array->is_complex        ? PK_FLOAT32
                                        : type > PK_PY_COMPLEX64 ? PK_FLOAT16
                                                                 : (pk_type)type};
    pk_shape *shape = &array->layout.shape;
    int size_bits = __builtin_ctzl(pk_type_size(array->layout.type));
    shape->rank = PyArray_NDIM(source);
    shape->has_strides = true;
    for (int a = 0; a < shape->rank; a++) {
        shape->dims[a] = PyArray_DIM(source, a);
        shape->strides[a] = PyArray_STRIDE(source, a) >> size_bits;
    }
    if (array->is_complex) {
        shape->dims[shape->rank] = 2;
        shape->strides[shape->rank++] = 1;
    }
}

static bool adopt(const char *name, unsigned types, bool writes, pk_py_array *array) {
    PyArrayObject *source = (PyArrayObject *)array->owner;
    int type = 0;
    if (!find_type(source, name, types, &type))
        return false;
    int most = PK_MAX_RANK - (type == PK_PY_COMPLEX64);
    if (PyArray_NDIM(source) > most)
        return pk_py_fail(PyExc_ValueError, "%s has %d axes; the limit is %d", name,
                          PyArray_NDIM(source), most);
    if (writes && !PyArray_ISWRITEABLE(source))
        return pk_py_fail(PyExc_ValueError, "%s is read-only", name);
    if (!PyArray_ISALIGNED(source)) {
        if (writes)
            return pk_py_fail(PyExc_ValueError, "%s is not aligned for its dtype", name);
        array->owner = PyArray_NewCopy(source, NPY_KEEPORDER);
        Py_DECREF((PyObject *)source);
    }
    if (array->owner)
        describe(type, array);
    return array->owner != NULL;
}

static bool borrow(PyObject *object, const char *name, unsigned types, bool writes,
                   pk_py_array *array) {
    array->owner = as_ndarray(object, name, types, writes);
    if (array->owner && !adopt(name, types, writes, array))
        pk_py_release(array);
    return array->owner != NULL;
}

bool pk_py_input(PyObject *object, const char *name, unsigned types, pk_py_array *array) {
    return borrow(object, name, types, false, array);
}

bool pk_py_output(PyObject *object, const char *name, unsigned types, pk_py_array *array) {
    return borrow(object, name, types, true, array);
}

bool pk_py_type_of(PyObject *object, const char *name, pk_type *type) {
    pk_py_array array = {0};
    bool ok = pk_py_input(object, name, PK_PY_ANY_TYPE, &array);
    *type = array.layout.type;
    pk_py_release(&array);
    return ok;
}

PyObject *pk_py_first_frames(const pk_py_array *array, int64_t frames) {
    PyObject *end = PyLong_FromLongLong(frames);
    PyObject *slice = end ? PySlice_New(NULL, end, NULL) : NULL;
    PyObject *index = slice ? PyTuple_Pack(2, Py_Ellipsis, slice) : NULL;
    PyObject *view = index ? PyObject_GetItem(array->owner, index) : NULL;
    Py_XDECREF(end);
    Py_XDECREF(slice);
    Py_XDECREF(index);
    return view;
}

/* NumPy aligns to only 16 bytes, so the array is a view into a slightly larger one. */
static PyObject *new_aligned(const pk_shape *shape, int number, npy_intp size) {
    npy_intp dims[PK_MAX_RANK];
    npy_intp strides[PK_MAX_RANK];
    for (int a = 0; a < shape->rank; a++) {
        dims[a] = shape->dims[a];
        strides[a] = shape->strides[a] * size;
    }
    npy_intp bytes = pk_shape_size(shape) * size + ALIGNMENT;
    PyObject *base = PyArray_SimpleNew(1, &bytes, NPY_UINT8);
    if (!base)
        return NULL;
    char *data = PyArray_DATA((PyArrayObject *)base);
    PyObject *view =
        PyArray_New(&PyArray_Type, shape->rank, dims, number, strides,
                    data + (-(uintptr_t)data & (ALIGNMENT - 1)), 0, NPY_ARRAY_WRITEABLE, NULL);
    if (!view)
        Py_DECREF(base);
    else if (PyArray_SetBaseObject((PyArrayObject *)view, base) < 0)
        Py_CLEAR(view);
    return view;
}

static bool new_array(const pk_shape *shape, int type, size_t size, pk_py_array *array) {
    array->owner = NULL;
    for (int i = 0; i < ELEMENT_TYPES; i++) {
        if (element_types[i].type != type)
            continue;
        array->owner = new_aligned(shape, element_types[i].number, (npy_intp)size);
        if (array->owner)
            describe(type, array);
        return array->owner != NULL;
    }
    return pk_py_fail(PyExc_TypeError, "NumPy has no %s", pk_type_name((pk_type)type));
}

bool pk_py_new_array(const pk_layout *layout, pk_py_array *array) {
    return new_array(&layout->shape, (int)layout->type, pk_type_size(layout->type), array);
}

bool pk_py_new_complex_array(const pk_shape *shape, pk_py_array *array) {
    return new_array(shape, PK_PY_COMPLEX64, 2 * sizeof(float), array);
}

bool pk_py_add_arrays(PyObject *module) {
    (void)module;
    PyObject *numpy = _import_array() == 0 ? PyImport_ImportModule("numpy") : NULL;
    from_dlpack = numpy ? PyObject_GetAttrString(numpy, "from_dlpack") : NULL;
    Py_XDECREF(numpy);
    return from_dlpack != NULL;
}
