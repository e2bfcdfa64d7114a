/* Arrays of real or complex samples, for the signal topics. */
#ifndef PK_PYTHON_SAMPLES_H
#define PK_PYTHON_SAMPLES_H

#include "binding.h"

static inline unsigned pk_py_sample_type(bool is_complex) {
    return PK_PY_TYPE(is_complex ? PK_PY_COMPLEX64 : PK_FLOAT32);
}

/* The array's shape, counted in samples. */
static inline bool pk_py_sample_shape(const pk_py_array *array, const char *name, pk_shape *shape) {
    *shape = array->layout.shape;
    shape->rank -= array->is_complex;
    for (int a = 0; a < shape->rank && array->is_complex; a++) {
        if (shape->strides[a] % 2 && shape->dims[a] > 1)
            return pk_py_fail(PyExc_ValueError, "the strides of %s are not whole samples", name);
        shape->strides[a] /= 2;
    }
    return true;
}

static inline bool pk_py_new_samples(const pk_shape *shape, bool is_complex, pk_py_array *array) {
    return is_complex ? pk_py_new_complex_array(shape, array)
                      : pk_py_new_array(&(pk_layout){.shape = *shape}, array);
}

/* The shape of a signal: (channels, time), or (time,) where `channels` is 0. */
static inline bool pk_py_signal_shape(const pk_py_array *array, const char *name, int64_t channels,
                                      pk_shape *shape) {
    if (!pk_py_sample_shape(array, name, shape))
        return false;
    if (channels ? shape->rank == 2 && shape->dims[0] == channels : shape->rank == 1)
        return true;
    PyObject *dims = pk_py_tuple(shape->rank, shape->dims);
    if (dims && channels)
        PyErr_Format(PyExc_ValueError, "%s has shape %R; it must be (%lld, time), by channels",
                     name, dims, (long long)channels);
    else if (dims)
        PyErr_Format(PyExc_ValueError, "%s has shape %R; it must be (time,), for one channel", name,
                     dims);
    Py_XDECREF(dims);
    return false;
}

static inline pk_fir_strides pk_py_signal_strides(const pk_shape *shape) {
    return (pk_fir_strides){shape->strides[shape->rank - 1], shape->strides[0]};
}

#endif
