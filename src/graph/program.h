/* A compiled graph. A layer is a plan with the numbers of the buffers that it reads and writes. A
 * step is either one layer, or a run of layers that are computed together strip by strip. The steps
 * run one after another. */
#ifndef PK_GRAPH_PROGRAM_H
#define PK_GRAPH_PROGRAM_H

#include "src/graph/graph.h"

enum { PK_NO_BUFFER = -1, PK_MOST_STRIP_LAYERS = 32 };

typedef enum pk_home {
    PK_HOME_INPUT,
    PK_HOME_OUTPUT,
    PK_HOME_CONSTANT,
    PK_HOME_ARENA,
    PK_HOME_ROWS,   /* a row buffer: only the rows that a strip needs, in a worker's scratch */
    PK_HOME_HISTORY /* a stream's, which keeps frames from call to call */
} pk_home;

typedef struct pk_buffer {
    pk_home home;
    int index;         /* of the input, of the output, or of the layer that fills the row buffer */
    pk_tensor *tensor; /* a constant's */
    int64_t bytes, offset;
} pk_buffer;

typedef struct pk_layer {
    pk_plan *plan;
    int reads[PK_MOST_INPUTS], writes; /* the buffer of each of its inputs, and of its output */
    int node_count;
    /* The caller's nodes that it computes or copies. Each term may have an activation. */
    pk_node nodes[2 * PK_FORMULA_TERMS];
    pk_op ops[2 * PK_FORMULA_TERMS];
    char *name; /* of the first, or NULL */
} pk_layer;

typedef struct pk_step {
    int first, count;        /* layers */
    int64_t strip_rows;      /* of the last layer's output */
    double cycles;           /* on one thread */
    double task_cycles;      /* the work that each extra task duplicates */
    size_t row_buffer_bytes; /* per worker; the plans' scratch follows them */
    size_t scratch_bytes;    /* per worker, in all */
} pk_step;

struct pk_program {
    pk_program_info info;
    pk_layout *layouts; /* the inputs', then the outputs' */
    pk_range *extents;  /* of each of those, in bytes */
    pk_buffer *buffers;
    pk_layer *layers;
    pk_step *steps;
    int buffer_count;
    size_t scratch_bytes;  /* per worker, for the step that needs most */
    double longest_cycles; /* of any step */
    pk_machine machine;
    pk_scratch_user reserved; /* the library's scratch; runs write no other field */
};

/* One run's pointers. */
typedef struct pk_frame {
    const pk_program *program;
    const void *const *inputs;
    void *const *outputs;
    char *arena;
} pk_frame;

/* A layer's pointers, with NULL for those in row buffers. */
pk_pointers pk_layer_pointers(const pk_frame *frame, const pk_layer *layer);

/* For one strip, and each layer of its step: the rows that the layer's row buffer holds, and those
 * of them that are yet to be computed. */
typedef struct pk_strip {
    pk_range held[PK_MOST_STRIP_LAYERS], fresh[PK_MOST_STRIP_LAYERS];
} pk_strip;

/* Moves `strip` on to those rows of the step's output. It works back through the layers to find the
 * rows that each must give, and keeps those that a row buffer holds already. */
void pk_strip_advance(const pk_program *program, const pk_step *step, pk_range rows,
                      pk_strip *strip);

pk_status pk_run_strips(const pk_frame *frame, const pk_step *step, const pk_run_options *options);

static inline const pk_shape *pk_layer_shape(const pk_layer *layer) {
    return &layer->plan->info.output.shape;
}

static inline const pk_layer *pk_last_layer(const pk_program *program, const pk_step *step) {
    return &program->layers[step->first + step->count - 1];
}

/* A row buffer's rows are dense and channels-last. */
static inline int64_t pk_layer_row_bytes(const pk_layer *layer) {
    return pk_layer_shape(layer)->strides[PK_SPACE] *
           (int64_t)pk_type_size(layer->plan->info.output.type);
}

#endif
