/* _core.Program: a graph compiled for one set of layouts. */
#include "graph.h"

typedef struct {
    PyObject ob_base;
    pk_program *program;
    pk_run_options options;
    bool takes_outs;
} program;

static PyObject *program_type;

/* The arrays of a call: the inputs, then the outputs. */
typedef struct {
    int count;
    pk_py_array *arrays;
    pk_layout *layouts;
    void **pointers;
} operands;

static void release(operands *all) {
    for (int i = 0; all->arrays && i < all->count; i++)
        pk_py_release(&all->arrays[i]);
    PyMem_Free(all->arrays);
}

/* Both are tuples; `outs` may be empty. */
static bool borrow(PyObject *inputs, int input_count, PyObject *outs, int output_count,
                   operands *all) {
    int out_count = (int)PyTuple_Size(outs);
    if (PyTuple_Size(inputs) != input_count)
        return pk_py_fail(PyExc_ValueError, "%zd inputs are given; the graph has %d",
                          PyTuple_Size(inputs), input_count);
    if (out_count > 0 && out_count != output_count)
        return pk_py_fail(PyExc_ValueError, "out has %d arrays for %d outputs", out_count,
                          output_count);
    all->count = input_count + output_count;
    all->arrays =
        PyMem_Calloc((size_t)all->count, sizeof(pk_py_array) + sizeof(pk_layout) + sizeof(void *));
    if (!all->arrays)
        return pk_py_fail(PyExc_MemoryError, "no memory for %d operands", all->count);
    all->layouts = (pk_layout *)(all->arrays + all->count);
    all->pointers = (void **)(all->layouts + all->count);
    for (int i = 0; i < input_count + out_count; i++) {
        pk_py_array *array = &all->arrays[i];
        if (i < input_count
                ? !pk_py_input(PyTuple_GetItem(inputs, i), "an input", PK_PY_ANY_TYPE, array)
                : !pk_py_output(PyTuple_GetItem(outs, i - input_count), "out", PK_PY_ANY_TYPE,
                                array))
            return false;
        all->layouts[i] = array->layout;
    }
    return true;
}

static bool check_types(const pk_graph *graph, const pk_layout *inputs) {
    const pk_node_desc *node = NULL;
    for (pk_node n = 0; n < pk_graph_node_count(graph); n++) {
        if (!pk_py_check(pk_graph_node(graph, n, &node)))
            return false;
        if (node->op != PK_OP_INPUT)
            continue;
        if (inputs->type != node->type)
            return pk_py_fail(PyExc_TypeError, "the input of node %d has dtype %s; cast it to %s",
                              n, pk_type_name(inputs->type), pk_type_name(node->type));
        if (inputs->shape.rank == 0 && node->count > 0) /* to the library, it is not given */
            return pk_py_fail(PyExc_ValueError, "the input of node %d has no axes; it needs %d", n,
                              node->count);
        inputs++;
    }
    return true;
}

static bool compile(const pk_graph *graph, const pk_compile_desc *desc, pk_program **compiled) {
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_graph_compile(graph, desc, compiled);
    PyEval_RestoreThread(thread);
    return pk_py_check(status);
}

PyObject *pk_py_compile(PyObject *graph_object, PyObject *arguments) {
    const pk_graph *graph = ((pk_py_graph *)graph_object)->graph;
    PyObject *nodes = NULL;
    PyObject *inputs = NULL;
    PyObject *outs = NULL;
    PyObject *threads = NULL;
    pk_compile_desc desc = {0};
    if (!PyArg_ParseTuple(arguments, "OO!O!Oiz", &nodes, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &outs, &threads, &desc.strip_rows, &desc.isa) ||
        !pk_py_threads(threads, &desc.threads))
        return NULL;
    program *made = (program *)PyType_GenericAlloc((PyTypeObject *)program_type, 0);
    if (!made)
        return NULL;
    pk_node *outputs = NULL;
    operands all = {0};
    int input_count = pk_graph_input_count(graph);
    bool ok = pk_py_nodes(nodes, &desc.output_count, &outputs) &&
              borrow(inputs, input_count, outs, desc.output_count, &all) &&
              check_types(graph, all.layouts);
    if (ok) {
        desc.outputs = outputs;
        desc.input_layouts = all.layouts;
        desc.output_layouts = all.layouts + input_count;
        made->options.threads = desc.threads;
        made->takes_outs = PyTuple_Size(outs) > 0;
        ok = compile(graph, &desc, &made->program);
    }
    release(&all);
    PyMem_Free(outputs);
    if (ok)
        return (PyObject *)made;
    Py_DECREF((PyObject *)made);
    return NULL;
}

static bool same_layouts(const pk_layout *a, const pk_layout *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i].type != b[i].type || !pk_shape_equal(&a[i].shape, &b[i].shape))
            return false;
    return true;
}

static PyObject *run_on(const program *self, operands *all) {
    const pk_program_info *info = pk_program_get_info(self->program);
    pk_py_array *outputs = all->arrays + info->input_count;
    for (int i = 0; !self->takes_outs && i < info->output_count; i++)
        if (!pk_py_new_array(&info->outputs[i], &outputs[i]))
            return NULL;
    for (int i = 0; i < all->count; i++)
        all->pointers[i] = all->arrays[i].data;
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_program_run(self->program, (const void *const *)all->pointers,
                                      all->pointers + info->input_count, &self->options);
    PyEval_RestoreThread(thread);
    PyObject *results = pk_py_check(status) ? PyTuple_New(info->output_count) : NULL;
    for (int i = 0; results && i < info->output_count; i++)
        PyTuple_SetItem(results, i, Py_NewRef(outputs[i].owner));
    return results;
}

/* Gives None for operands of other layouts. */
static PyObject *program_run(PyObject *object, PyObject *arguments) {
    const program *self = (program *)object;
    const pk_program_info *info = pk_program_get_info(self->program);
    PyObject *inputs = NULL;
    PyObject *outs = NULL;
    PyObject *results = NULL;
    operands all = {0};
    if (PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &inputs, &PyTuple_Type, &outs) &&
        borrow(inputs, info->input_count, outs, info->output_count, &all)) {
        int out_count = (int)PyTuple_Size(outs);
        bool fits = self->takes_outs == (out_count > 0) &&
                    same_layouts(all.layouts, info->inputs, info->input_count) &&
                    same_layouts(all.layouts + info->input_count, info->outputs, out_count);
        results = fits ? run_on(self, &all) : Py_NewRef(Py_None);
    }
    release(&all);
    return results;
}

static size_t write_explanation(const void *subject, char *text, size_t size) {
    return pk_program_explain(subject, text, size);
}

static PyObject *program_describe(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_program *compiled = ((program *)self)->program;
    const pk_program_info *info = pk_program_get_info(compiled);
    return Py_BuildValue("siinnN", info->isa, info->plans, info->steps,
                         (Py_ssize_t)info->copied_bytes, (Py_ssize_t)info->arena_bytes,
                         pk_py_text(write_explanation, compiled));
}

static void program_dealloc(PyObject *self) {
    pk_program_destroy(((program *)self)->program);
    pk_py_free(self);
}

bool pk_py_add_program(PyObject *module) {
    static PyMethodDef methods[] = {
        {"run", program_run, METH_VARARGS}, {"describe", program_describe, METH_NOARGS}, {NULL}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, program_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"patchkern._core.Program", sizeof(program), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (pk_py_add_type(module, &spec))
        program_type = PyObject_GetAttrString(module, "Program");
    return program_type != NULL;
}
