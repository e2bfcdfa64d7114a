/* The compiler's passes, in their order. */
#ifndef PK_GRAPH_COMPILER_H
#define PK_GRAPH_COMPILER_H

#include "src/graph/program.h"

/* Where a tensor's elements lie. */
typedef struct pk_placement {
    int buffer; /* PK_NO_BUFFER until it is chosen */
    pk_shape shape;
} pk_placement;

/* What the compiler knows of a node's result. */
typedef struct pk_value {
    pk_node head; /* the node whose plan computes it: itself, or the one it was fused into */
    pk_node sum, activation; /* the nodes fused into that plan so far, or PK_NO_NODE */
    pk_node residual;        /* the sum's other input */
    bool absorbed;           /* a later node was fused into its plan, so it is never stored */
    /* The terms of one formula are listed from `first_term` of its last one, through `next_term`.
     */
    pk_node first_term, next_term;
    pk_placement place;
} pk_value;

typedef struct pk_compiler pk_compiler;

/* What a stream does in place of the compiler. It also gives the graph its own `infer`. */
typedef struct pk_stream_hooks {
    /* Comes before a kind's `lower`, and gives PK_NO_NODE to leave the node to that. */
    pk_node (*lower)(pk_lowering *lowering, const pk_node_desc *node);
    /* Takes a layer that has no plan yet, with the arguments for pk_plan_layer. */
    pk_status (*add_layer)(pk_compiler *compiler, const pk_layer *layer, const pk_layer_desc *desc,
                           const pk_formula *formula);
} pk_stream_hooks;

struct pk_compiler {
    const pk_stream_hooks *stream; /* or NULL */
    const pk_graph *source;        /* the caller's graph */
    pk_graph *graph;               /* the lowered one, which the later passes work on */
    pk_node *outputs;              /* among its nodes */
    const pk_compile_desc *desc;
    const pk_kernels *kernels;
    int threads;
    bool cold_weights;
    pk_program *program;
    /* By node of the lowered graph: */
    pk_node *origins; /* the caller's node that it stands for, alone or with others */
    int *uses;        /* how often the outputs, and the nodes that they need, read it */
    /* The layouts that would suit each node best. pk_emit_layers replaces them with the real
     * ones. */
    pk_layout *layouts;
    pk_value *values;
};

/* Starts the program, and runs the passes up to pk_emit_layers. It takes a compiler that has only
 * its source, its descriptor and its hooks. */
pk_status pk_compile_layers(pk_compiler *compiler);

/* Frees all but the program. */
void pk_compiler_release(pk_compiler *compiler);

/* Makes the lowered graph, in which every shape is known and no node is composite. It takes the
 * layouts and the uses of the caller's nodes. */
pk_status pk_lower_graph(pk_compiler *compiler, const pk_layout *layouts, const int *uses);

/* Fuses residual sums and activations into the epilogues of the plans before them. */
void pk_fuse_epilogues(pk_compiler *compiler);

/* Joins the element-wise nodes that are left into formulas, each of which is one pass. */
void pk_fuse_terms(pk_compiler *compiler);

/* Chooses each tensor's buffer and strides. It works back from the outputs, so that a plan writes
 * its result where the reader wants it. */
pk_status pk_place_values(pk_compiler *compiler);

/* Plans each compute node, and a copy wherever a tensor is not where it must be. */
pk_status pk_emit_layers(pk_compiler *compiler);

/* Groups the layers into steps, and turns the buffers inside a step into row buffers. */
pk_status pk_choose_steps(pk_compiler *compiler);

/* Gives each buffer of the arena an offset, sharing space between those that are never both live.
 */
pk_status pk_pack_arena(pk_program *program);

/* Shared by the passes. */

/* Plans the descriptor's node, or else the formula, or else a copy. */
pk_status pk_plan_layer(const pk_layer_desc *desc, const pk_formula *formula, pk_plan **plan);

/* Appends a layer to the program, which owns its plan even if this fails. */
pk_status pk_list_layer(pk_compiler *compiler, pk_layer layer);

/* Writes the formula that gives node n. Lists the nodes that are its inputs, and returns how many
 * there are. */
int pk_write_formula(const pk_compiler *compiler, pk_node n, pk_formula *formula, pk_node *inputs);

/* A new buffer in the arena, for a dense layout. */
pk_status pk_new_place(pk_program *program, const pk_layout *layout, pk_placement *place);

/* The part of a concatenation or a stack that its next input fills. `filled` is the length on the
 * joined axis that earlier inputs have taken. */
pk_placement pk_next_part(const pk_node_desc *join, const pk_placement *whole,
                          const pk_shape *input, int64_t *filled);

#endif
