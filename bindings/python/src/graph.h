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

/* No node may be added to the graph meanwhile.
 * Graph.compile(nodes, threads, strip_rows, isa). */
PyObject *pk_py_compile(PyObject *graph, PyObject *arguments);

/* The graph of a _core.Program; NULL, with no exception, for any other object. */
const pk_graph *pk_py_program_graph(PyObject *object, int *output_count);

/* Streams a _core.Program, which supplies the descriptor's outputs and its ISA. */
bool pk_py_stream_program(PyObject *program, pk_graph_stream_desc desc, pk_stream **stream);

#endif
