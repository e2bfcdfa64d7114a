/* A graph of shape operations and layers, as a runtime hands a subgraph over. Compiling binds it to
 * its inputs' layouts and gives a program, which runs it with as few trips to memory as it can. */
#ifndef PATCHKERN_GRAPH_H
#define PATCHKERN_GRAPH_H

#include "conv.h"
#include "cpu.h"
#include "fill.h"
#include "pool.h"
#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_graph pk_graph;
typedef struct pk_program pk_program;

/* Nodes count from 0 in the order of their making. Each gives one tensor. */
typedef int32_t pk_node;

/* Each operation, with the fields of pk_node_desc that it reads. Axes may be negative. Shape
 * operations take any element type; arithmetic and activations take float32. A quantized conv
 * and a pool are the ordinary nodes on 8-bit tensors. */
typedef enum pk_op {
    PK_OP_INPUT = 0,     /* dims, type, fill. A dim of -1 is unknown until compiling */
    PK_OP_CONSTANT = 1,  /* tensor */
    PK_OP_RESHAPE = 2,   /* dims. One may be -1, to be inferred; any may be PK_SAME_DIM */
    PK_OP_FLATTEN = 3,   /* axis to last_axis, both included, become one */
    PK_OP_SQUEEZE = 4,   /* axes; with none, every axis of size 1 */
    PK_OP_UNSQUEEZE = 5, /* axes, counted in the result */
    PK_OP_TRANSPOSE = 6, /* axes: axis i of the result is axes[i]; with none, they are reversed */
    PK_OP_PERMUTE = 7,   /* the same */
    PK_OP_BROADCAST = 8, /* dims, which the result has */
    PK_OP_EXPAND = 9,    /* dims, where 1 or -1 keeps the input's, as in ONNX and PyTorch */
    PK_OP_SLICE = 10,    /* axes, slices */
    PK_OP_CONCATENATE = 11,   /* axis; one input or more */
    PK_OP_STACK = 12,         /* axis, counted in the result; one input or more */
    PK_OP_CONV = 13,          /* conv, transposed or not */
    PK_OP_POOL = 14,          /* pool, with no indices; its cpu is ignored */
    PK_OP_ADD = 15,           /* two inputs, which broadcast */
    PK_OP_MULTIPLY = 16,      /* two inputs, which broadcast */
    PK_OP_ACTIVATION = 17,    /* activation */
    PK_OP_QUANTIZE = 18,      /* to, activation: saturate(rint(x / scale) + zero_point); NaN is 0 */
    PK_OP_DEQUANTIZE = 19,    /* from[0] */
    PK_OP_QUANTIZED_ADD = 20, /* from, to, activation: the real sum, rounded as in ONNX Runtime */
    PK_OP_INTERPOLATE = 21,   /* resize: a float32 image of rank 4, bilinearly */
    PK_OP_DIVIDE = 22,        /* two inputs, which broadcast */
    PK_OP_SUBTRACT = 23,      /* two inputs, which broadcast */
    PK_OP_SIN = 24,
    PK_OP_POWER = 25,   /* exponent */
    PK_OP_LINEAR = 26,  /* conv, with one tap and one spatial axis: a product on the last axis */
    PK_OP_SOFTMAX = 27, /* axis */
    /* The norms give (x - mean) / sqrt(variance + epsilon) * scale + shift. The scale and the shift
     * are the second and the third input, if there are so many. */
    PK_OP_LAYER_NORM = 28, /* epsilon, axis to last_axis; the scale and the shift broadcast */
    /* epsilon, groups, where 0 is one for each channel. The scale and the shift are vectors, with a
     * value for each channel or for each group. */
    PK_OP_GROUP_NORM = 29,
    PK_OP_PAD = 30,            /* axes, pad */
    PK_OP_DEPTH_TO_SPACE = 31, /* shuffle, of an image of rank 4 */
    PK_OP_SPACE_TO_DEPTH = 32, /* the same */
    PK_OP_UPSAMPLE = 33,       /* dims: how often each of 1 to 3 spatial axes repeats its cells */
    /* Two floats: the scale and the zero point that ONNX's DynamicQuantizeLinear finds for uint8. A
     * PK_OP_QUANTIZE takes one element of each, as float32 and as its own type, for a second and a
     * third input, and then reads only to.type. */
    PK_OP_FIND_ENCODING = 34
} pk_op;

/* In a reshape: the input's dim on the same axis, which is what 0 means in ONNX. */
#define PK_SAME_DIM INT64_MIN

/* NumPy's start:stop:step, so ends past the axis are clamped. A step of 0 means 1. */
typedef struct pk_slice {
    int64_t start, stop, step;
} pk_slice;

/* Where output i of a resized axis lies in the input. Past an end, it takes that end's value. */
typedef enum pk_coordinates {
    PK_COORDINATES_HALF_PIXEL = 0,    /* (i + 0.5) / scale - 0.5: ONNX's and PyTorch's default */
    PK_COORDINATES_ALIGN_CORNERS = 1, /* evenly from the first input to the last */
    PK_COORDINATES_ASYMMETRIC = 2,    /* i / scale */
    PK_COORDINATES_HALF_PIXEL_OR_FIRST = 3 /* a lone output lies at 0: ONNX's pytorch_half_pixel */
} pk_coordinates;

/* Rows, then columns. Each takes a size, or a scale, or neither to keep its length. An axis whose
 * length stays is copied, whatever its scale. */
typedef struct pk_resize_desc {
    int64_t size[2]; /* the scale is then size / length */
    double scale[2]; /* the size is then floor(length * scale) */
    pk_coordinates coordinates;
    bool float32_product; /* length * scale is a float, as in ONNX Runtime; PyTorch's is a double */
} pk_resize_desc;

/* The cells to add at the ends of each of the node's axes. A negative count removes cells. A border
 * that mirrors or wraps may go over the axis only once. */
typedef struct pk_pad_desc {
    int64_t before[PK_MAX_RANK], after[PK_MAX_RANK];
    pk_border border;
    float value; /* in place of the zeros of PK_BORDER_ZEROS; only float32 takes one */
} pk_pad_desc;

/* Each square of block x block pixels corresponds to one pixel with that many times the channels.
 */
typedef struct pk_shuffle_desc {
    int64_t block;
    /* Those channels are in the order (channel, row, column), as in PyTorch and in ONNX's CRD mode.
     * Otherwise it is (row, column, channel), which is ONNX's default. */
    bool channels_outermost;
} pk_shuffle_desc;

/* The graph copies what this points to, and keeps its own reference to the conv or the tensor. */
typedef struct pk_node_desc {
    pk_op op;
    const char *name; /* optional; for messages and printing */
    const pk_node *inputs;
    int input_count; /* 0 means what the operation takes: two where it joins or combines */

    int count; /* of dims, or of axes and slices */
    int64_t dims[PK_MAX_RANK];
    int64_t axes[PK_MAX_RANK];
    pk_slice slices[PK_MAX_RANK];
    int64_t axis, last_axis;

    pk_type type;
    pk_fill fill;
    pk_tensor *tensor;
    pk_conv *conv;
    pk_pool_desc pool;
    pk_activation activation;
    pk_encoding from[2], to; /* of 8-bit inputs, and of an 8-bit result */
    pk_resize_desc resize;
    pk_pad_desc pad;
    pk_shuffle_desc shuffle;
    int64_t groups;
    float epsilon, exponent;
} pk_node_desc;

/* "Reshape" and so on; NULL past the last. */
PK_API const char *pk_op_name(pk_op op);

PK_API pk_status pk_graph_create(pk_graph **graph);

/* Accepts NULL. The graph's programs stay valid. */
PK_API void pk_graph_destroy(pk_graph *graph);

/* Appends a node, and infers its shape unless an unknown dim leads to it. A failure names the node,
 * and leaves the graph as it was. Only this call changes a graph: threads may share the others. */
PK_API pk_status pk_graph_add(pk_graph *graph, const pk_node_desc *desc, pk_node *node);

PK_API int pk_graph_node_count(const pk_graph *graph);

/* The graph's inputs are its PK_OP_INPUT nodes, in the order of their making. */
PK_API int pk_graph_input_count(const pk_graph *graph);

/* The graph's copy of a node, valid as long as the graph. */
PK_API pk_status pk_graph_node(const pk_graph *graph, pk_node node, const pk_node_desc **desc);

/* A node's dims and type, as a row-major layout. `inputs` holds a layout for each input, or is NULL
 * for the dims that they were made with. */
PK_API pk_status pk_graph_infer_shape(const pk_graph *graph, const pk_layout *inputs, pk_node node,
                                      pk_layout *layout);

/* Lists the nodes that `node` depends on, each after its own inputs, and itself last. `order` has
 * room for node + 1 of them. */
PK_API pk_status pk_graph_topological_sort(const pk_graph *graph, pk_node node, pk_node *order,
                                           int *count);

/* Write a line per node, or Graphviz's DOT. They return as snprintf does. */
PK_API size_t pk_graph_format(const pk_graph *graph, char *text, size_t size);
PK_API size_t pk_graph_dot(const pk_graph *graph, char *text, size_t size);

/* Makes a row-major tensor for each input from its fill, for the caller to release. An external
 * input fails the whole call. */
PK_API pk_status pk_graph_from_fills(const pk_graph *graph, pk_tensor **inputs);

/* Zero gives each field's default. */
typedef struct pk_compile_desc {
    const pk_node *outputs;
    int output_count;
    /* One per input, with any dims of its rank and any strides, but no channel block. By default,
     * and for one of rank 0, the dims that the input was made with, in row-major order. */
    const pk_layout *input_layouts;
    /* One per output. By default, and for one of rank 0, dense: channels-last when the first input
     * is and has the same rank, or else row-major. */
    const pk_layout *output_layouts;
    int threads;     /* the number to tune for and to reserve scratch for; runs may use any */
    int strip_rows;  /* forces strips of this height wherever they can be used; -1 forbids them */
    const char *isa; /* see pk_isa_resolve; each conv keeps its own */
    /* As in pk_conv_desc, for every conv that it can run. The others keep their own. */
    const char *algorithm;
    const pk_cpu_info *cpu; /* the caches to plan for; NULL, or a size of 0, is this CPU's */
} pk_compile_desc;

typedef struct pk_program_info {
    const char *isa;
    int input_count, output_count;
    const pk_layout *inputs, *outputs;
    int plans;           /* passes over a tensor, after fusing */
    int steps;           /* runs of plans that go strip by strip count once */
    size_t copied_bytes; /* by plans that only move data */
    size_t arena_bytes;  /* that hold the tensors between steps */
} pk_program_info;

/* For other input sizes, compile again: no weights are packed again. */
PK_API pk_status pk_graph_compile(const pk_graph *graph, const pk_compile_desc *desc,
                                  pk_program **program);

/* Accepts NULL. */
PK_API void pk_program_destroy(pk_program *program);

PK_API const pk_program_info *pk_program_get_info(const pk_program *program);

/* The plan that computes a node, alone or fused with others; NULL where none has to. */
PK_API const pk_plan_info *pk_program_plan_info(const pk_program *program, pk_node node);

/* Writes a line per plan: its nodes, its algorithm and its strips. Returns as snprintf does. */
PK_API size_t pk_program_explain(const pk_program *program, char *text, size_t size);

/* The scratch for a run on that many threads, with the arena; 0 counts as 1. */
PK_API size_t pk_program_scratch_bytes(const pk_program *program, int threads);

/* Takes a pointer per input and per output; an output shares no element with any other of them.
 * Any number of threads may run one program at once. The bits do not depend on the threads. */
PK_API pk_status pk_program_run(const pk_program *program, const void *const *inputs,
                                void *const *outputs, const pk_run_options *options);

/* Runs the program once, and stores each step's time in `seconds`, which has room for info.steps.
 */
PK_API pk_status pk_program_profile(const pk_program *program, const void *const *inputs,
                                    void *const *outputs, const pk_run_options *options,
                                    double *seconds);

/* One step's part of pk_program_explain, with the name of each plan's first node if it has one.
 * The text is empty for a step that does not exist. */
PK_API size_t pk_program_explain_step(const pk_program *program, int step, char *text, size_t size);

#ifdef __cplusplus
}
#endif
#endif
