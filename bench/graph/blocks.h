/* MobileNetV2's inverted residual blocks, as a list of layers with seeded weights. */
#ifndef BENCH_GRAPH_BLOCKS_H
#define BENCH_GRAPH_BLOCKS_H

#include "patchkern/patchkern.h"
#include "timing/shim.h"

enum { BLOCK_COUNT = 17, MOST_LAYERS = 3 * BLOCK_COUNT };

typedef struct {
    int64_t in, out, size; /* channels, and the input's height and width */
    int64_t stride;
    bool depthwise; /* 3x3, padded by 1; otherwise pointwise */
    bool relu6;
    bool residual; /* adds the input of its block, three layers back */
    float *weights, *bias;
} block_layer;

/* The input and the output are channels-last. */
typedef struct {
    int count;
    block_layer layers[MOST_LAYERS];
    pk_layout input_layout, output_layout;
    float *input;
} network;

static inline int64_t output_size(const block_layer *layer) {
    return (layer->size - 1) / layer->stride + 1;
}

/* An image whose dims are given when compiling. */
pk_node add_input(pk_graph *graph);

/* The activation and the sum are nodes of their own, as a runtime would hand them over. */
pk_node add_layer_nodes(pk_graph *graph, const block_layer *layer, pk_node x, pk_node residual);

/* oneDNN on the same layers, with ReLU6 and the sums as post-ops. */
typedef struct {
    const char *name;
    bool blocked;         /* in nChw16c or nChw8c, whose conversion is not timed */
    bool fuses_depthwise; /* into the pointwise layer before it, where oneDNN can */
} peer_way;

/* Gives the job, and the output of one run of it. False where oneDNN cannot do it that way. */
bool prepare_onednn(const network *net, peer_way way, int threads, job *work, float *output);

/* Each prints a table, and fails if a result is wrong. */
bool time_blocks(int64_t image_size, int threads);
bool time_layouts(void);

/* Prints the time and the memory of compiling a usual graph, and one of ten times the nodes. */
void time_growth(void);

#endif
