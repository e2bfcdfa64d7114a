/* _core.Graph. graph.py names each operation's arguments. The GIL guards a graph. */
#include "graph.h"

#include <string.h>

#include "conv.h"
#include "pool.h"
#include "shape.h"

/* A node's description, with what it borrows. */
typedef struct {
    pk_node_desc desc;
    pk_node *inputs;
    pk_py_array array;
} draft;

bool pk_py_nodes(PyObject *object, int *count, pk_node **nodes) {
    PyObject *items = PySequence_Tuple(object);
    if (!items)
        return false;
    *count = (int)PyTuple_Size(items);
    *nodes = PyMem_Calloc((size_t)*count, sizeof **nodes);
    bool ok = *nodes || PyErr_NoMemory();
    for (int i = 0; ok && i < *count; i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        if (!PyArg_Parse(item, "i", &(*nodes)[i])) {
            PyErr_Clear();
            ok = pk_py_fail(PyExc_ValueError, "node %R is unknown", item);
        }
    }
    Py_DECREF(items);
    return ok;
}

static bool read_lists(PyObject *fields, pk_node_desc *desc) {
    int64_t slices[3 * PK_MAX_RANK] = {0};
    int64_t axis[2] = {0};
    bool ok = pk_py_int_list(PyDict_GetItemString(fields, "dims"), "dims", PK_MAX_RANK,
                             &desc->count, desc->dims) &&
              pk_py_int_list(PyDict_GetItemString(fields, "axes"), "axes", PK_MAX_RANK,
                             &desc->count, desc->axes) &&
              pk_py_int_list(PyDict_GetItemString(fields, "slices"), "slices", 3 * PK_MAX_RANK,
                             &(int){0}, slices) &&
              pk_py_int_list(PyDict_GetItemString(fields, "axis"), "axis", 2, &(int){0}, axis);
    memcpy(desc->slices, slices, sizeof slices);
    desc->axis = axis[0];
    desc->last_axis = axis[1];
    return ok;
}

static bool read_type(PyObject *object, draft *node) {
    return pk_py_type_of(object, "the node", &node->desc.type);
}

static bool read_fill(PyObject *object, draft *node) {
    return pk_py_fill(object, &node->desc.fill, &node->array);
}

static bool read_constant(PyObject *object, draft *node) {
    if (!pk_py_input(object, "values", PK_PY_ANY_TYPE, &node->array))
        return false;
    const pk_layout *given = &node->array.layout;
    const pk_shape *shape = &given->shape;
    bool channels_last = shape->rank > 2 && shape->dims[1] > 1 && shape->strides[1] == 1;
    pk_layout dense = {
        (channels_last ? pk_shape_channels_last : pk_shape_new)(shape->rank, shape->dims),
        given->type, 0};
    return pk_py_check(pk_tensor_create(&dense, &node->desc.tensor)) &&
           pk_py_check(pk_copy(&dense, pk_tensor_data(node->desc.tensor), given, node->array.data));
}

static bool read_conv(PyObject *object, draft *node) {
    pk_py_conv *conv = pk_py_as_conv(object);
    node->desc.conv = conv ? conv->conv : NULL;
    return conv != NULL;
}

static bool read_pool(PyObject *object, draft *node) {
    pk_pool_desc *pool = &node->desc.pool;
    PyObject *window[4] = {0};
    int kind = 0;
    int rank = 0;
    int ceil_mode = 0;
    int counts_padding = 0;
    if (!PyArg_Parse(object, "(iiOOOOpp)", &kind, &rank, &window[0], &window[1], &window[2],
                     &window[3], &ceil_mode, &counts_padding))
        return false;
    *pool = (pk_pool_desc){.kind = kind, .count_include_pad = counts_padding};
    if (rank < 1 || rank > PK_MAX_SPATIAL)
        return pk_py_fail(PyExc_ValueError, "a pool's input has %d spatial axes; it needs 1 to %d",
                          rank, PK_MAX_SPATIAL);
    return pk_py_pool_window(rank, window, ceil_mode, pool);
}

static bool read_activation(PyObject *object, draft *node) {
    return pk_py_activation(object, &node->desc.activation);
}

static bool read_first(PyObject *object, draft *node) {
    return pk_py_encoding(object, &node->desc.from[0]);
}

static bool read_second(PyObject *object, draft *node) {
    return pk_py_encoding(object, &node->desc.from[1]);
}

static bool read_result(PyObject *object, draft *node) {
    return pk_py_encoding(object, &node->desc.to);
}

static bool read_pool_scales(PyObject *object, draft *node) {
    PyObject *given[4] = {0};
    return PyArg_Parse(object, "(OOOO)", &given[0], &given[1], &given[2], &given[3]) &&
           pk_py_pool_scales(given, &node->desc.pool);
}

static bool read_resize(PyObject *object, draft *node) {
    long long size[2] = {0};
    double scale[2] = {0};
    int aligns = 0;
    if (!PyArg_Parse(object, "((LL)(dd)p)", &size[0], &size[1], &scale[0], &scale[1], &aligns))
        return false;
    node->desc.resize =
        (pk_resize_desc){{size[0], size[1]},
                         {scale[0], scale[1]},
                         aligns ? PK_COORDINATES_ALIGN_CORNERS : PK_COORDINATES_HALF_PIXEL};
    return true;
}

static bool read_ends(PyObject *object, draft *node) {
    pk_pad_desc *pad = &node->desc.pad;
    PyObject *given[3] = {0};
    int border = 0;
    bool ok = PyArg_Parse(object, "(OOOf)", &given[0], &given[1], &given[2], &pad->value) &&
              pk_py_int_list(given[0], "pads", PK_MAX_RANK, &(int){0}, pad->before) &&
              pk_py_int_list(given[1], "pads", PK_MAX_RANK, &(int){0}, pad->after) &&
              pk_py_choice(given[2], "mode", pk_py_borders, &border);
    pad->border = (pk_border)border;
    return ok;
}

static bool read_shuffle(PyObject *object, draft *node) {
    long long block = 0;
    int channels_outermost = 0;
    bool ok = PyArg_Parse(object, "(Lp)", &block, &channels_outermost);
    node->desc.shuffle = (pk_shuffle_desc){block, channels_outermost};
    return ok;
}

static bool read_norm(PyObject *object, draft *node) {
    long long groups = 0;
    bool ok = PyArg_Parse(object, "(Lf)", &groups, &node->desc.epsilon);
    node->desc.groups = groups;
    return ok;
}

static bool read_exponent(PyObject *object, draft *node) {
    return PyArg_Parse(object, "f", &node->desc.exponent);
}

static const struct {
    const char *name;
    bool (*read)(PyObject *object, draft *node);
} readers[] = {
    {"type", read_type},         {"fill", read_fill},
    {"constant", read_constant}, {"conv", read_conv},
    {"pool", read_pool},         {"activation", read_activation},
    {"first", read_first},       {"second", read_second},
    {"result", read_result},     {"pool_scales", read_pool_scales},
    {"resize", read_resize},     {"pad", read_ends},
    {"shuffle", read_shuffle},   {"norm", read_norm},
    {"exponent", read_exponent},
};

static bool read_node(PyObject *arguments, draft *node) {
    const char *op = NULL;
    PyObject *inputs = NULL;
    PyObject *fields = NULL;
    pk_node_desc *desc = &node->desc;
    if (!PyArg_ParseTuple(arguments, "sOzO!", &op, &inputs, &desc->name, &PyDict_Type, &fields) ||
        !pk_py_nodes(inputs, &desc->input_count, &node->inputs) || !read_lists(fields, desc))
        return false;
    desc->inputs = desc->input_count ? node->inputs : NULL;
    while (pk_op_name(desc->op) && strcmp(pk_op_name(desc->op), op) != 0)
        desc->op++;
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++) {
        PyObject *field = PyDict_GetItemString(fields, readers[i].name);
        if (field && !readers[i].read(field, node))
            return false;
    }
    return true;
}

/* Leaves the inputs' dims open. Destroy the copy even after a failure. */
static bool copy_graph(const pk_graph *graph, pk_graph **copy) {
    bool ok = pk_py_check(pk_graph_create(copy));
    for (pk_node n = 0; ok && n < pk_graph_node_count(graph); n++) {
        const pk_node_desc *given = NULL;
        if (!pk_py_check(pk_graph_node(graph, n, &given)))
            return false;
        pk_node_desc node = *given;
        node.fill = (pk_fill){0};
        for (int a = 0; node.op == PK_OP_INPUT && a < node.count; a++)
            node.dims[a] = -1;
        ok = pk_py_check(pk_graph_add(*copy, &node, &(pk_node){0}));
    }
    return ok;
}

static pk_graph *graph_of(PyObject *self) {
    return ((pk_py_graph *)self)->graph;
}

static PyObject *graph_add(PyObject *self, PyObject *arguments) {
    draft node = {0};
    pk_node added = 0;
    bool ok = read_node(arguments, &node) &&
              pk_py_check(pk_graph_add(graph_of(self), &node.desc, &added));
    pk_tensor_release(node.desc.tensor);
    pk_py_release(&node.array);
    PyMem_Free(node.inputs);
    return ok ? PyLong_FromLong(added) : NULL;
}

static bool read_one_node(PyObject *self, PyObject *arguments, pk_node *node,
                          const pk_node_desc **desc) {
    pk_node *nodes = NULL;
    int count = 0;
    bool ok = pk_py_nodes(arguments, &count, &nodes);
    *node = ok && count == 1 ? nodes[0] : -1;
    PyMem_Free(nodes);
    return ok && pk_py_check(pk_graph_node(graph_of(self), *node, desc));
}

static PyObject *graph_node(PyObject *self, PyObject *arguments) {
    pk_node node = 0;
    const pk_node_desc *desc = NULL;
    PyObject *inputs =
        read_one_node(self, arguments, &node, &desc) ? PyTuple_New(desc->input_count) : NULL;
    for (int i = 0; inputs && i < desc->input_count; i++) {
        PyObject *input = PyLong_FromLong(desc->inputs[i]);
        if (!input || PyTuple_SetItem(inputs, i, input) < 0)
            Py_CLEAR(inputs);
    }
    return inputs ? Py_BuildValue("sNz", pk_op_name(desc->op), inputs, desc->name) : NULL;
}

static PyObject *graph_dims(PyObject *self, PyObject *arguments) {
    pk_node node = 0;
    const pk_node_desc *desc = NULL;
    pk_layout layout;
    bool ok = read_one_node(self, arguments, &node, &desc) &&
              pk_py_check(pk_graph_infer_shape(graph_of(self), NULL, node, &layout));
    return ok ? pk_py_tuple(layout.shape.rank, layout.shape.dims) : NULL;
}

static PyObject *graph_sort(PyObject *self, PyObject *arguments) {
    pk_node node = 0;
    const pk_node_desc *desc = NULL;
    if (!read_one_node(self, arguments, &node, &desc))
        return NULL;
    int count = 0;
    pk_node *order = PyMem_Calloc((size_t)node + 1, sizeof *order);
    if (!order)
        return PyErr_NoMemory();
    bool ok = pk_py_check(pk_graph_topological_sort(graph_of(self), node, order, &count));
    PyObject *bytes = ok ? PyBytes_FromStringAndSize((char *)order, count * sizeof *order) : NULL;
    PyMem_Free(order);
    return bytes;
}

static PyObject *graph_from_fills(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    int count = pk_graph_input_count(graph_of(self));
    pk_tensor **tensors = PyMem_Calloc((size_t)count, sizeof(pk_tensor *));
    if (!tensors)
        return PyErr_NoMemory();
    PyObject *list =
        pk_py_check(pk_graph_from_fills(graph_of(self), tensors)) ? PyList_New(count) : NULL;
    for (int i = 0; i < count; i++) {
        PyObject *item = list ? pk_py_from_tensor(pk_tensor_retain(tensors[i])) : NULL;
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
        pk_tensor_release(tensors[i]);
    }
    PyMem_Free(tensors);
    return list;
}

static size_t write_lines(const void *graph, char *text, size_t size) {
    return pk_graph_format(graph, text, size);
}

static size_t write_dot(const void *graph, char *text, size_t size) {
    return pk_graph_dot(graph, text, size);
}

static PyObject *graph_str(PyObject *self) {
    return pk_py_text(write_lines, graph_of(self));
}

static PyObject *graph_dot(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    return pk_py_text(write_dot, graph_of(self));
}

static Py_ssize_t graph_length(PyObject *self) {
    return pk_graph_node_count(graph_of(self));
}

static PyObject *graph_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                           PyObject *Py_UNUSED(keywords)) {
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !pk_py_check(pk_graph_create(&((pk_py_graph *)self)->graph)))
        Py_CLEAR(self);
    return self;
}

static PyObject *graph_copy(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    PyObject *copy = PyType_GenericAlloc(Py_TYPE(self), 0);
    if (copy && !copy_graph(graph_of(self), &((pk_py_graph *)copy)->graph))
        Py_CLEAR(copy);
    return copy;
}

static void graph_dealloc(PyObject *self) {
    pk_graph_destroy(graph_of(self));
    pk_py_free(self);
}

bool pk_py_add_graph(PyObject *module) {
    static PyMethodDef methods[] = {
        {"add", graph_add, METH_VARARGS},
        {"node", graph_node, METH_VARARGS},
        {"dims", graph_dims, METH_VARARGS},
        {"sort", graph_sort, METH_VARARGS},
        {"from_fills", graph_from_fills, METH_NOARGS},
        {"dot", graph_dot, METH_NOARGS},
        {"copy", graph_copy, METH_NOARGS},
        {"compile", pk_py_compile, METH_VARARGS},
        {NULL},
    };
    static PyType_Slot slots[] = {{Py_tp_new, graph_new},   {Py_tp_dealloc, graph_dealloc},
                                  {Py_tp_str, graph_str},   {Py_sq_length, graph_length},
                                  {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"patchkern._core.Graph", sizeof(pk_py_graph), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return pk_py_add_type(module, &spec);
}
