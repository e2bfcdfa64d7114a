/* The streamed WaveNet beside its batch, and beside the same layers on Eigen. */
#include "stream/wavenet.h"

#include <stdio.h>
#include <stdlib.h>

#include "patchkern/patchkern.h"
#include "stream/compare.h"
#include "support.h"
#include "timing/race.h"

enum { FRAMES = 16384, WEIGHTS = 14000 };

typedef struct {
    pk_graph *graph;
    const float *next; /* weight */
    pk_program *program;
    pk_stream *stream;
    eigen_wavenet *eigen, *fixed;
    int64_t block;
    float *signal, *whole, *streamed, *theirs;
} contest;

static pk_node add(const contest *c, pk_node_desc desc) {
    pk_node node = 0;
    require(pk_graph_add(c->graph, &desc, &node));
    return node;
}

static pk_node sum(const contest *c, pk_node a, pk_node b) {
    return add(c, (pk_node_desc){PK_OP_ADD, .inputs = (pk_node[]){a, b}});
}

/* `dims` are the weights'. */
static pk_node conv(contest *c, pk_node x, const int64_t *dims, int64_t dilation, bool has_bias) {
    pk_conv_desc desc = {
        c->next, pk_shape_new(3, dims),
        .window = {.dilation = {dilation}, .pad_before = {(dims[2] - 1) * dilation}}};
    pk_node_desc node = {PK_OP_CONV, .inputs = &x};
    c->next += pk_shape_size(&desc.weight_shape);
    desc.bias = has_bias ? c->next : NULL;
    c->next += has_bias * dims[0];
    require(pk_conv_create(&desc, &node.conv));
    x = add(c, node);
    pk_conv_destroy(node.conv);
    return x;
}

static pk_node add_model(contest *c) {
    static const int64_t channels[] = {1, WAVENET_WIDE, WAVENET_NARROW, 1};
    pk_node input = add(c, (pk_node_desc){PK_OP_INPUT, .count = 3, .dims = {1, 1, FRAMES}});
    pk_node x = input;
    pk_node head = -1;
    for (int s = 1; s <= 2; s++) {
        int64_t n = channels[s];
        x = conv(c, x, (int64_t[]){n, channels[s - 1], 1}, 1, false);
        for (int layer = 0; layer < WAVENET_LAYERS; layer++) {
            pk_node z = conv(c, x, (int64_t[]){n, n, WAVENET_TAPS}, 1 << layer, true);
            z = sum(c, z, conv(c, input, (int64_t[]){n, 1, 1}, 1, false));
            z = add(c, (pk_node_desc){PK_OP_ACTIVATION, .inputs = &z, .activation = {PK_ACT_TANH}});
            head = head < 0 ? z : sum(c, head, z);
            x = sum(c, x, conv(c, z, (int64_t[]){n, n, 1}, 1, true));
        }
        head = conv(c, head, (int64_t[]){channels[s + 1], n, 1}, 1, true);
    }
    return head;
}

static void run_batch(void *context) {
    const contest *c = context;
    require(pk_program_run(c->program, (const void *[]){c->signal}, (void *[]){c->whole},
                           &(pk_run_options){.threads = 1}));
}

static void run_stream(void *context) {
    const contest *c = context;
    for (int64_t at = 0; at < FRAMES; at += c->block)
        require(pk_stream_process(
            c->stream,
            &(pk_stream_chunk){c->signal + at, c->block, NULL, c->streamed + at, c->block}, NULL));
}

static void run_blocks(const contest *c, eigen_wavenet *model) {
    for (int64_t at = 0; at < FRAMES; at += c->block)
        eigen_wavenet_run(model, c->signal + at, c->theirs + at);
}

static void run_eigen(void *context) {
    run_blocks(context, ((contest *)context)->eigen);
}

static void run_fixed(void *context) {
    run_blocks(context, ((contest *)context)->fixed);
}

static void compare(contest *c, pk_node output, const float *weights) {
    enum { BATCH, STREAM, EIGEN, FIXED, LANES };
    pk_shape chunk = pk_shape_new(3, (int64_t[]){1, 1, c->block});
    require(pk_graph_stream(c->graph, &(pk_graph_stream_desc){&output, 1, &chunk}, &c->stream));
    c->eigen = eigen_wavenet_new(weights, (int)c->block, false);
    c->fixed = eigen_wavenet_new(weights, (int)c->block, true);
    job jobs[] = {{run_batch, c}, {run_stream, c}, {run_eigen, c}, {run_fixed, c}};
    timing times[LANES] = {0};
    lane lanes[LANES];
    for (int i = 0; i < LANES; i++) {
        lanes[i] = (lane){jobs[i], &times[i]};
        jobs[i].run(c);
        if (i != BATCH)
            require_same(i == STREAM ? "the stream" : "Eigen",
                         i == STREAM ? c->streamed : c->theirs, c->whole, FRAMES);
    }
    race(lanes, LANES, 0.2);
    double own = times[STREAM].best;
    printf("%5d %6.0f %6.0f %4.0f%% %9.2fx %15.2fx\n", (int)c->block,
           times[BATCH].best * 1e9 / FRAMES, own * 1e9 / FRAMES, 100 * times[BATCH].best / own,
           times[EIGEN].best / own, times[FIXED].best / own);
    eigen_wavenet_free(c->eigen);
    eigen_wavenet_free(c->fixed);
    pk_stream_destroy(c->stream);
}

void time_wavenet(void) {
    float *weights = random_floats(WEIGHTS, 6, 0.15);
    float *signals = random_floats((int64_t)4 * FRAMES, 7, 1);
    contest c = {.next = weights, .signal = signals, .whole = signals + FRAMES};
    c.streamed = c.whole + FRAMES;
    c.theirs = c.streamed + FRAMES;
    require(pk_graph_create(&c.graph));
    pk_node output = add_model(&c);
    require(pk_graph_compile(c.graph, &(pk_compile_desc){&output, 1, .threads = 1}, &c.program));
    puts("A WaveNet of 20 layers, in ns a frame\nblock  batch stream share over Eigen over fixed "
         "Eigen");
    for (c.block = 16; c.block <= 256; c.block *= 2)
        compare(&c, output, weights);
    pk_program_destroy(c.program);
    pk_graph_destroy(c.graph);
    free(weights);
    free(signals);
}
