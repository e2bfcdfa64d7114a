/* _core.Program: some outputs of a graph, compiled for each set of layouts that it is given. */
#include "bindings/cache.h"
#include "graph.h"

enum { CACHED_PROGRAMS = 16 };

typedef struct {
    PyObject ob_base;
    PyObject *graph;
    PyObject *request; /* the arguments of Graph.compile */
    int output_count, threads;
    pk_cache compiled;
} program;

static PyObject *program_type;

/* The arrays of a call: the inputs, then the outputs. */
typedef struct {
    int count, given; /* the outputs are not given unless the caller has arrays for them */
    pk_py_array *arrays;
    pk_layout *layouts;
    void **pointers;
    pk_cached *compiled;
} operands;

static void release(operands *all) {
    for (int i = 0; all->arrays && i < all->count; i++)
        pk_py_release(&all->arrays[i]);
    PyMem_Free(all->arrays);
    pk_cached_release(all->compiled);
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
    all->given = input_count + out_count;
    all->arrays =
        PyMem_Calloc((size_t)all->count, sizeof(pk_py_array) + sizeof(pk_layout) + sizeof(void *));
    if (!all->arrays)
        return pk_py_fail(PyExc_MemoryError, "no memory for %d operands", all->count);
    all->layouts = (pk_layout *)(all->arrays + all->count);
    all->pointers = (void **)(all->layouts + all->count);
    for (int i = 0; i < all->given; i++) {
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

static void destroy_program(void *compiled) {
    pk_program_destroy(compiled);
}

static bool compile(program *self, const pk_graph *graph, operands *all) {
    PyObject *nodes = NULL;
    PyObject *threads = NULL;
    pk_node *outputs = NULL;
    pk_program *made = NULL;
    pk_compile_desc desc = {.input_layouts = all->layouts,
                            .output_layouts = all->layouts + pk_graph_input_count(graph)};
    bool ok =
        PyArg_ParseTuple(self->request, "OOiz", &nodes, &threads, &desc.strip_rows, &desc.isa) &&
        pk_py_threads(threads, &desc.threads) && check_types(graph, all->layouts) &&
        pk_py_nodes(nodes, &desc.output_count, &outputs);
    if (ok) {
        desc.outputs = outputs;
        self->threads = desc.threads;
        PyThreadState *thread = PyEval_SaveThread();
        pk_status status = pk_graph_compile(graph, &desc, &made);
        PyEval_RestoreThread(thread);
        ok = pk_py_check(status);
    }
    PyMem_Free(outputs);
    if (!ok)
        return false;
    all->compiled = pk_cache_add(&self->compiled, CACHED_PROGRAMS, all->given, all->layouts, made,
                                 destroy_program);
    return all->compiled || pk_py_fail(PyExc_MemoryError, "no memory to keep a program");
}

/* Borrows the operands and takes their program. Whether or not it fails, release() must follow. */
static bool begin(program *self, PyObject *arguments, operands *all) {
    const pk_graph *graph = ((pk_py_graph *)self->graph)->graph;
    int input_count = pk_graph_input_count(graph);
    PyObject *inputs = NULL;
    PyObject *outs = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &inputs, &PyTuple_Type, &outs) ||
        !borrow(inputs, input_count, outs, self->output_count, all))
        return false;
    all->compiled = pk_cache_find(&self->compiled, all->given, all->layouts);
    if (!all->compiled && !compile(self, graph, all))
        return false;
    /* The library takes a layout of rank 0 as not given, and so has not checked it. */
    const pk_layout *planned = pk_program_get_info(all->compiled->value)->outputs;
    for (int i = input_count; i < all->given; i++, planned++)
        if (all->layouts[i].type != planned->type ||
            all->layouts[i].shape.rank != planned->shape.rank)
            return pk_py_fail(PyExc_ValueError, "out must have the output's shape and dtype");
    return true;
}

/* `seconds` is NULL, or takes the time of each step. */
static PyObject *run_on(const program *self, operands *all, double *seconds) {
    const pk_program *compiled = all->compiled->value;
    const pk_program_info *info = pk_program_get_info(compiled);
    pk_run_options options = {.threads = self->threads};
    pk_py_array *outputs = all->arrays + info->input_count;
    for (int i = 0; all->given < all->count && i < info->output_count; i++)
        if (!pk_py_new_array(&info->outputs[i], &outputs[i]))
            return NULL;
    for (int i = 0; i < all->count; i++)
        all->pointers[i] = all->arrays[i].data;
    PyThreadState *thread = PyEval_SaveThread();
    const void *const *from = (const void *const *)all->pointers;
    void *const *to = all->pointers + info->input_count;
    pk_status status = seconds ? pk_program_profile(compiled, from, to, &options, seconds)
                               : pk_program_run(compiled, from, to, &options);
    PyEval_RestoreThread(thread);
    PyObject *results = pk_py_check(status) ? PyTuple_New(info->output_count) : NULL;
    for (int i = 0; results && i < info->output_count; i++)
        PyTuple_SetItem(results, i, Py_NewRef(outputs[i].owner));
    return results;
}

static PyObject *program_run(PyObject *self, PyObject *arguments) {
    operands all = {0};
    PyObject *results =
        begin((program *)self, arguments, &all) ? run_on((program *)self, &all, NULL) : NULL;
    release(&all);
    return results;
}

typedef struct {
    const pk_program *program;
    int index;
} step;

static size_t write_step(const void *subject, char *text, size_t size) {
    const step *which = subject;
    return pk_program_explain_step(which->program, which->index, text, size);
}

/* A list of each step's seconds and text. */
static PyObject *profile(const program *self, operands *all) {
    int count = pk_program_get_info(all->compiled->value)->steps;
    double *seconds = PyMem_Calloc((size_t)count + 1, sizeof *seconds);
    PyObject *results = seconds ? run_on(self, all, seconds) : PyErr_NoMemory();
    PyObject *steps = results && seconds ? PyList_New(count) : NULL;
    for (int i = 0; steps && i < count; i++) {
        PyObject *text = pk_py_text(write_step, &(step){all->compiled->value, i});
        PyObject *item = text ? Py_BuildValue("dN", seconds[i], text) : NULL;
        if (!item || PyList_SetItem(steps, i, item) < 0)
            Py_CLEAR(steps);
    }
    Py_XDECREF(results);
    PyMem_Free(seconds);
    return steps;
}

static PyObject *program_profile(PyObject *self, PyObject *arguments) {
    operands all = {0};
    PyObject *steps =
        begin((program *)self, arguments, &all) ? profile((program *)self, &all) : NULL;
    release(&all);
    return steps;
}

static size_t write_explanation(const void *subject, char *text, size_t size) {
    return pk_program_explain(subject, text, size);
}

static PyObject *describe(const pk_program *compiled) {
    const pk_program_info *info = pk_program_get_info(compiled);
    return Py_BuildValue("siinnN", info->isa, info->plans, info->steps,
                         (Py_ssize_t)info->copied_bytes, (Py_ssize_t)info->arena_bytes,
                         pk_py_text(write_explanation, compiled));
}

static PyObject *program_describe(PyObject *self, PyObject *arguments) {
    operands all = {0};
    PyObject *fields =
        begin((program *)self, arguments, &all) ? describe(all.compiled->value) : NULL;
    release(&all);
    return fields;
}

PyObject *pk_py_compile(PyObject *graph, PyObject *arguments) {
    PyObject *nodes = PyTuple_GetItem(arguments, 0);
    Py_ssize_t count = nodes ? PyTuple_Size(nodes) : -1;
    program *made =
        count < 0 ? NULL : (program *)PyType_GenericAlloc((PyTypeObject *)program_type, 0);
    if (made) {
        made->graph = Py_NewRef(graph);
        made->request = Py_NewRef(arguments);
        made->compiled.has_outer_lock = true;
        made->output_count = (int)count;
    }
    return (PyObject *)made;
}

const pk_graph *pk_py_program_graph(PyObject *object, int *output_count) {
    if (!PyObject_TypeCheck(object, (PyTypeObject *)program_type))
        return NULL;
    *output_count = ((program *)object)->output_count;
    return ((pk_py_graph *)((program *)object)->graph)->graph;
}

bool pk_py_stream_program(PyObject *object, pk_graph_stream_desc desc, pk_stream **stream) {
    const program *self = (program *)object;
    PyObject *nodes = NULL;
    PyObject *threads = NULL;
    pk_node *outputs = NULL;
    bool ok = PyArg_ParseTuple(self->request, "OOiz", &nodes, &threads, &(int){0}, &desc.isa) &&
              pk_py_nodes(nodes, &desc.output_count, &outputs);
    desc.outputs = outputs;
    ok = ok && pk_py_check(pk_graph_stream(((pk_py_graph *)self->graph)->graph, &desc, stream));
    PyMem_Free(outputs);
    return ok;
}

static void program_dealloc(PyObject *self) {
    pk_cache_clear(&((program *)self)->compiled);
    Py_DECREF(((program *)self)->graph);
    Py_DECREF(((program *)self)->request);
    pk_py_free(self);
}

bool pk_py_add_program(PyObject *module) {
    static PyMethodDef methods[] = {{"run", program_run, METH_VARARGS},
                                    {"describe", program_describe, METH_VARARGS},
                                    {"profile", program_profile, METH_VARARGS},
                                    {NULL}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, program_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"patchkern._core.Program", sizeof(program), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (pk_py_add_type(module, &spec))
        program_type = PyObject_GetAttrString(module, "Program");
    return program_type != NULL;
}
