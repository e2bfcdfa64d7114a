/* What pooling shares with the graph. */
#ifndef PK_PYTHON_POOL_H
#define PK_PYTHON_POOL_H

#include "binding.h"

/* `given` is the kernel, which is None for global pooling, the stride, dilation and padding. */
bool pk_py_pool_window(int rank, PyObject *const *given, bool ceil_mode, pk_pool_desc *desc);

/* `given` is the input's scale and zero point, then the output's. Any may be None; an output that
 * has only a scale of its own has a zero point of 0. */
bool pk_py_pool_scales(PyObject *const *given, pk_pool_desc *desc);

#endif
