/* Shapes, tensors and fills, for the topics that build on them. */
#ifndef PK_PYTHON_SHAPE_H
#define PK_PYTHON_SHAPE_H

#include "binding.h"

/* A shape crosses as the tuple (dims, strides, offset). The last two may be None when it comes. */
bool pk_py_shape(PyObject *object, pk_shape *shape);
PyObject *pk_py_from_shape(const pk_shape *shape);

/* A _core.Tensor, which takes the reference over, even when it fails. */
PyObject *pk_py_from_tensor(pk_tensor *tensor);

/* A patchkern.Fill. Its list stays in `list`, which the caller releases. */
bool pk_py_fill(PyObject *object, pk_fill *fill, pk_py_array *list);

#endif
