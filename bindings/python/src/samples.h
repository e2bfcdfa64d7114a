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

#endif
