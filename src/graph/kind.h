/* A kind of node is one record, in the table at the end of the file that defines it. */
#ifndef PK_GRAPH_KIND_H
#define PK_GRAPH_KIND_H

#include "patchkern/graph.h"
#include "src/elementwise/elementwise.h"

/* How the compiler treats a kind. */
typedef enum pk_role {
    PK_ROLE_SOURCE,   /* its data is given */
    PK_ROLE_VIEW,     /* its strides are derived from the input's */
    PK_ROLE_PERMUTE,  /* a view whose input can be written in its place */
    PK_ROLE_RESHAPE,  /* the same elements in the same order: a view where strides allow */
    PK_ROLE_JOIN,     /* its inputs are its parts along `axis` */
    PK_ROLE_COMPUTE,  /* a plan */
    PK_ROLE_TERM,     /* element-wise arithmetic, which is a term of some plan's formula */
    PK_ROLE_COMPOSITE /* lowering always replaces it with other nodes */
} pk_role;

/* What a compute node can do to its results before it stores them. */
enum { PK_TAKES_RESIDUAL = 1, PK_TAKES_ACTIVATION = 2, PK_TAKES_TABLE = 4 };

/* A compute node with its operands, and all that was fused into it. */
typedef struct pk_layer_desc {
    const pk_node_desc *node;
    pk_plan_desc plan;        /* a fused residual follows the node's own inputs */
    pk_activation activation; /* as the caller gave it */
    const pk_tensor *table;   /* in place of an activation; or NULL */
    bool cold_weights;        /* the graph's weights do not all stay in the caches */
    bool is_rectified;        /* its first input comes from a ReLU, and so has many zeros */
    const char *algorithm;    /* if not NULL, a conv tries it before its own */
} pk_layer_desc;

typedef struct pk_lowering pk_lowering;

/* `layouts` is indexed by node. Each kind has either `infer` or `derive`; the rest are optional. */
typedef struct pk_kind {
    const char *name;
    pk_role role;
    int inputs; /* a join takes any number */
    /* Checks the fields that the kind reads, in the graph's copy, and retains what they name. */
    pk_status (*hold)(pk_node_desc *node);
    void (*release)(const pk_node_desc *node);
    /* Gives the dims and the type, with the strides that would suit the node best. */
    pk_status (*infer)(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result);
    /* For a view or a reshape: gives its shape in `result`, which starts as a copy of `input`. */
    pk_status (*derive)(const pk_node_desc *node, const pk_shape *input, pk_shape *result);
    /* Prints the fields that the kind reads, such as "[2, 12]". */
    void (*print)(const pk_node_desc *node, pk_text *text);
    unsigned epilogue; /* the PK_TAKES_ flags */
    pk_status (*plan)(const pk_layer_desc *layer, pk_plan **plan);
    /* Adds the nodes that stand for this one in the lowered graph, and gives the one with its
     * result. A kind without this is copied. */
    pk_node (*lower)(pk_lowering *lowering, const pk_node_desc *node);
    int optional_inputs;   /* that may follow `inputs` */
    pk_combine_op combine; /* of a term */
} pk_kind;

/* Each table is indexed by operation, and has no name for those of the other tables. */
enum { PK_PUBLIC_OPS = PK_OP_FIND_ENCODING + 1, PK_OPS = PK_PUBLIC_OPS + 4 };
extern const pk_kind pk_shape_kinds[PK_OPS], pk_window_kinds[PK_OPS], pk_term_kinds[PK_OPS],
    pk_quantized_kinds[PK_OPS], pk_resize_kinds[PK_OPS], pk_norm_kinds[PK_OPS],
    pk_rearranging_kinds[PK_OPS];

/* Only lowering makes this node, which reads groups and epsilon: see pk_plan_moments. */
#define PK_OP_MOMENTS ((pk_op)PK_PUBLIC_OPS)
/* And this one, which looks up each byte in its tensor of 256. */
#define PK_OP_TABLE ((pk_op)(PK_PUBLIC_OPS + 1))

/* A stream makes and plans these two, in src/stream/. One pads, crops or thins out time, and the
 * other applies its conv's weights as causal FIR filters. */
#define PK_OP_RETIME ((pk_op)(PK_PUBLIC_OPS + 2))
#define PK_OP_FILTER ((pk_op)(PK_PUBLIC_OPS + 3))

/* NULL for an unknown operation. */
const pk_kind *pk_kind_of(pk_op op);

/* A dense layout with the type of `like`: channels-last when that is, or else row-major. */
pk_layout pk_dense_like(const pk_layout *like, int rank, const int64_t *dims);

/* The dims of an element-wise node, with the type and the order of one of its inputs. The inputs
 * must have the types of `encodings`, or be float32 if that is NULL. */
pk_status pk_infer_broadcast(const pk_node_desc *node, const pk_layout *layouts,
                             const pk_encoding *encodings, pk_layout *result);

pk_status pk_check_float(const pk_layout *input);

void pk_print_activation(const pk_activation *activation, pk_text *text);

/* The axes of a transposition's input, in the order of its result. */
void pk_permutation(const pk_node_desc *node, int rank, int64_t *axes);

#endif
