/* Detecting PyTorch tensors whose memory does not hold their values, which DLPack exports without
 * any error. This is in C because torch.compile would trace Python code with fake tensors. Nothing
 * here imports PyTorch: a caller who has one of its tensors has already done that. */
#include "binding.h"

/* The module, borrowed, if it has been imported as far as that attribute; or else NULL. */
static PyObject *imported(const char *name, const char *attribute) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
    return module && PyObject_HasAttrString(module, attribute) ? module : NULL;
}

/* Each of these tests returns 1 or 0, or -1 when it has raised. */

static int is_instance(PyObject *object, const char *module_name, const char *class_name) {
    PyObject *module = imported(module_name, class_name);
    if (!module)
        return 0;
    PyObject *type = PyObject_GetAttrString(module, class_name);
    int answer = type ? PyObject_IsInstance(object, type) : -1;
    Py_XDECREF(type);
    return answer;
}

static int ask(PyObject *object, const char *method) {
    PyObject *result = PyObject_CallMethod(object, method, NULL);
    int answer = result ? PyObject_IsTrue(result) : -1;
    Py_XDECREF(result);
    return answer;
}

static int ask_module(const char *name, const char *function) {
    PyObject *module = imported(name, function);
    return module ? ask(module, function) : 0;
}

/* Whether torch.jit.trace is recording, or make_fx, on which torch.export is built. */
static int is_tracing(void) {
    int answer = ask_module("torch._C", "_is_tracing");
    return answer ? answer : ask_module("torch.fx.experimental.proxy_tensor", "get_proxy_mode");
}

/* A tensor with no memory has no address, or gives its offset from a null pointer. */
static int lacks_memory(PyObject *tensor) {
    enum { ADDRESS, OFFSET, ELEMENT_SIZE, ELEMENTS, FACTS };
    static const char *const methods[] = {"data_ptr", "storage_offset", "element_size", "numel"};
    uint64_t facts[FACTS];
    for (int i = 0; i < FACTS; i++) {
        PyObject *fact = PyObject_CallMethod(tensor, methods[i], NULL);
        facts[i] = fact ? PyLong_AsUnsignedLongLong(fact) : 0;
        Py_XDECREF(fact);
        if (!PyErr_Occurred())
            continue;
        if (!PyErr_ExceptionMatches(PyExc_RuntimeError))
            return -1;
        PyErr_Clear();
        return 1;
    }
    return facts[ELEMENTS] > 0 && facts[ADDRESS] == facts[OFFSET] * facts[ELEMENT_SIZE];
}

static int is_lazy(PyObject *tensor) {
    int answer = ask(tensor, "is_neg");
    return answer ? answer : ask(tensor, "is_conj");
}

/* Returns true if a test gave 0. If it gave 1, this raises with the reason. */
static bool rule_out(int answer, const char *name, const char *reason) {
    return answer > 0 ? pk_py_fail(PyExc_ValueError, "%s %s", name, reason) : answer == 0;
}

static const char TRACED[] = "is being traced by PyTorch, which would keep this call's result as a "
                             "constant; wrap the call with torch.library.custom_op";
static const char NO_MEMORY[] = "is a PyTorch tensor with no strided memory of its own, such as a "
                                "fake, meta, sparse or vmapped one";
static const char LAZY[] = "is a negated or conjugated view, whose memory holds other values; use "
                           "its resolve_neg() or resolve_conj()";

PyObject *pk_py_resolve(PyObject *object, const char *name, bool in_place) {
    int is_tensor = is_instance(object, "torch", "Tensor");
    if (is_tensor == 0 && rule_out(is_instance(object, "torch.fx", "Proxy"), name, TRACED))
        return Py_NewRef(object);
    if (is_tensor <= 0 || !rule_out(is_tracing(), name, TRACED) ||
        !rule_out(lacks_memory(object), name, NO_MEMORY))
        return NULL;
    int lazy = is_lazy(object);
    if (lazy > 0 && !in_place)
        return PyObject_CallMethod(object, "clone", NULL);
    return rule_out(lazy, name, LAZY) ? Py_NewRef(object) : NULL;
}

static PyObject *resolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *object = NULL;
    const char *name = NULL;
    int in_place = 0;
    return PyArg_ParseTuple(arguments, "Os|p", &object, &name, &in_place)
               ? pk_py_resolve(object, name, in_place)
               : NULL;
}

bool pk_py_add_pytorch(PyObject *module) {
    static PyMethodDef functions[] = {{"resolve", resolve, METH_VARARGS}, {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
