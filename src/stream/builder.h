/* Making a stream. The graph's compiler lowers, fuses and places the nodes, with every signal at
 * the nominal length. Its layers are kept as drafts, and planned once the histories have sizes. */
#ifndef PK_STREAM_BUILDER_H
#define PK_STREAM_BUILDER_H

#include "src/graph/lowering/lowering.h"
#include "src/stream/stream.h"

typedef struct pk_draft {
    pk_layer layer;
    pk_layer_desc desc;
    pk_formula formula; /* with no terms, if the layer has none */
    pk_timeline time;
    pk_axis axes[PK_MAX_SPATIAL]; /* of a conv or a pool */
} pk_draft;

/* A tensor has `frames` frames for each `inputs` of the stream's input. */
typedef struct pk_rate {
    int64_t frames, inputs;
} pk_rate;

/* How a history grows. After n > 0 frames of input, and with `even` for n times its rate: */
typedef struct pk_pace {
    pk_rate rate; /* 0 frames for a constant, and until it has a writer with a clock */
    int writers;
    double lag, lack; /* at least even - lag frames are due, and even - lack are sure */
    double ahead;     /* at most even + ahead are due from any writer */
    double back;      /* no reader needs a frame before even - back */
    int64_t reach;    /* the most frames that a plan spans */
} pk_pace;

typedef struct pk_builder {
    pk_compiler compiler; /* first, for the hooks */
    pk_stream *stream;
    const char *algorithm; /* resolved, or NULL for each conv's own */
    int64_t hint;          /* the usual frames in a call */
    double *rates;         /* by source node */
    pk_draft *drafts;
    int draft_count;
    pk_pads *pads; /* by buffer, for the first `pad_count` */
    int pad_count;
    pk_pace *paces; /* by buffer */
    int64_t period; /* the fewest inputs after which every tensor has whole frames; saturates */
} pk_builder;

static inline pk_builder *pk_builder_of(pk_compiler *compiler) {
    return (pk_builder *)compiler;
}

static inline double pk_rate_value(pk_rate rate) {
    return (double)rate.frames / (double)rate.inputs;
}

static inline pk_status pk_blame_draft(const pk_builder *self, int s, pk_status status) {
    pk_node node = self->drafts[s].layer.nodes[0];
    return pk_blame(self->compiler.source->nodes[node], node, status);
}

/* Blames the node that joins a draft's inputs, which may have been fused into another. */
static inline pk_status pk_blame_join(const pk_builder *self, int s, pk_status status) {
    const pk_layer *layer = &self->drafts[s].layer;
    pk_node_desc *const *nodes = self->compiler.source->nodes;
    for (int i = layer->node_count - 1; i > 0; i--)
        if (nodes[layer->nodes[i]]->input_count > 1)
            return pk_blame(nodes[layer->nodes[i]], layer->nodes[i], status);
    return pk_blame_draft(self, s, status);
}

/* nodes.c: which nodes can stream, and their lowering. */

/* Both keep a signal at the nominal length. The second also keeps it channels-first. */
pk_infer pk_infer_over_time, pk_infer_planes_over_time;

pk_node pk_lower_over_time(pk_lowering *lowering, const pk_node_desc *node);

/* Pads, crops and thins out a lowered signal. It adds no node where it would do none of those. */
pk_node pk_lower_retime(pk_lowering *lowering, pk_node input, pk_pads pads, int64_t step);

/* filters.c: a conv with a long kernel, as FIR filters. */

/* PK_NO_NODE where that would be slower, or would break a promise. */
pk_node pk_lower_to_filters(pk_lowering *lowering, const pk_node_desc *node, pk_timeline time);

pk_status pk_plan_filters(const pk_layer_desc *layer, pk_plan **result);

/* The passes, in their order. */

/* drafts.c: the compiler's add_layer. A layer on constants alone is run at once. */
pk_status pk_add_draft(pk_compiler *compiler, const pk_layer *layer, const pk_layer_desc *desc,
                       const pk_formula *formula);

/* Makes the stream's histories, layers and ports, with no sizes and no plans. */
pk_status pk_connect_drafts(pk_builder *self);

/* sizes.c: chooses the block, and sizes each history and each plan. */
pk_status pk_size_histories(pk_builder *self);

/* delay.c: finds the delay, and refuses branches whose lengths never agree. */
pk_status pk_find_delay(pk_builder *self);

/* plans.c: plans the layers, and gives the histories their memory. */
pk_status pk_plan_drafts(pk_builder *self);

#endif
