/* What _core.Graph and _core.Program share. */
#ifndef PK_PYTHON_GRAPH_H
#define PK_PYTHON_GRAPH_H

#include "binding.h"

typedef struct pk_py_graph {
    PyObject ob_base;
    pk_graph *graph;
} pk_py_graph;

/* A sequence of nodes. The caller passes them to PyMem_Free, even after a failure. */
bool pk_py_nodes(PyObject *object, int *count, pk_node **nodes);

/* Copies a graph, with its inputs' dims left open. Destroy the copy even after a failure.
 * `samplers` is NULL, or maps each Interpolate node to a function from its input's rows and columns
 * to its sampling; the copy is then only for these `inputs`. */
bool pk_py_copy_graph(const pk_graph *graph, PyObject *samplers, const pk_layout *inputs,
                      pk_graph **copy);

/* No node may be added to the graph meanwhile.
 * Graph.compile(nodes, inputs, outs, samplers, threads, strip_rows, isa). */
PyObject *pk_py_compile(PyObject *graph, PyObject *arguments);

#endif
