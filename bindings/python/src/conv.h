/* The type _core.Conv, for the topics that build on it. */
#ifndef PK_PYTHON_CONV_H
#define PK_PYTHON_CONV_H

#include "bindings/cache.h"
#include "plans.h"

typedef struct pk_py_conv {
    PyObject ob_base;
    pk_conv *conv;
    unsigned input_types, output_types;
    int tile[PK_MAX_SPATIAL];
    bool measure, cold_weights;
    pk_run_options options;
    pk_cache plans;
} pk_py_conv;

/* The conv of an object, which must be an initialised Conv. */
pk_py_conv *pk_py_as_conv(PyObject *object);

/* From (an empty array of the type, scale, zero point). */
bool pk_py_encoding(PyObject *object, pk_encoding *encoding);

#endif
