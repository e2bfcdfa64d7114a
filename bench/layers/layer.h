/* A layer: the geometry of one operator, without data or layout. */
#ifndef BENCH_LAYER_H
#define BENCH_LAYER_H

#include "patchkern/window.h"
#include "support.h"

typedef enum { OP_CONV, OP_MAX_POOL, OP_AVG_POOL, OP_FIR, OP_COUNT } operator_kind;
extern const char *const operator_names[OP_COUNT];

typedef struct {
    /* The layer does not own these. complete_layer leaves none of them NULL. */
    const char *name, *network, *class_name;
    int row;       /* in its table, from 1 */
    int64_t count; /* how often it occurs in its network */
    operator_kind op;
    bool transposed;
    int rank; /* spatial axes */
    int64_t batch, in_channels, out_channels, groups;
    int64_t input[PK_MAX_SPATIAL], output[PK_MAX_SPATIAL], output_padding[PK_MAX_SPATIAL];
    pk_window window; /* explicit, with no field left to its default */
} layer;

enum { MOST_LAYERS = 100000 }; /* from any one source */

typedef struct {
    layer *items;
    int count;
} layer_list;

/* Appends a copy, and numbers its row. */
void add_layer(layer_list *list, const layer *added);

/* Checks the geometry, and works out the output and, if it is NULL, the class. */
bool complete_layer(layer *self);

double volume(int rank, const int64_t *sizes);
double input_elements(const layer *self);
double output_elements(const layer *self);
double weight_elements(const layer *self);
double terms_per_output(const layer *self); /* dead taps included */

/* Of the direct algorithm, padding included: two per multiply, or one per pooled tap. */
double layer_flops(const layer *self);

/* Such as "64>128 56x56 k3 s2". */
text layer_summary(const layer *self);

/* The flags that give this layer. */
text layer_flags(const layer *self);

#endif
