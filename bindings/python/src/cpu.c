/* The library's version, and what this CPU runs. */
#include "binding.h"

static PyObject *isas(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return pk_py_names(pk_isa_name);
}

bool pk_py_add_cpu(PyObject *module) {
    static PyMethodDef functions[] = {
        {"isas", isas, METH_NOARGS, "isas()\n--\n\nThe ISAs that this CPU runs, fastest first."},
        {NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddStringConstant(module, "__version__", pk_version()) == 0;
}
