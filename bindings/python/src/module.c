/* The module patchkern._core, and the helpers for its types and errors. */
#include "binding.h"

bool pk_py_check(pk_status status) {
    if (status != PK_OK)
        PyErr_Format(status == PK_NO_MEMORY ? PyExc_MemoryError : PyExc_ValueError, "%s",
                     pk_last_error());
    return status == PK_OK;
}

bool pk_py_add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added;
}

void pk_py_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static bool (*const topics[])(PyObject *module) = {
#define PK_TOPIC(name) pk_py_add_##name,
#include "topics.h"
#undef PK_TOPIC
};

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "patchkern._core", NULL, -1};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof topics / sizeof *topics; i++)
        if (!topics[i](module))
            Py_CLEAR(module);
    return module;
}
