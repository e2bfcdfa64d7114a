#include "graph/blocks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"
#include "timing/race.h"

/* The weights take several runs to settle in the L3 cache, so each turn is long. */
static const double TURN_SECONDS = 0.04;
enum { TURNS = 8 };
static const double TOLERANCE = 1e-4;

static void add_layer(network *net, block_layer layer) {
    const block_layer *before = net->count ? &net->layers[net->count - 1] : NULL;
    layer.in = before ? before->out : net->input_layout.shape.dims[1];
    layer.size = before ? output_size(before) : net->input_layout.shape.dims[2];
    int64_t terms = layer.depthwise ? 9 : layer.in;
    layer.weights = random_floats(layer.out * terms, 2 * net->count + 1, sqrt(4.0 / (double)terms));
    layer.bias = random_floats(layer.out, 2 * net->count + 2, 0.1);
    net->layers[net->count++] = layer;
    net->output_layout.shape = pk_nhwc(1, layer.out, output_size(&layer), output_size(&layer));
}

static void make_network(network *net, int64_t image_size) {
    static const struct {
        int64_t expansion, channels, repeats, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    int64_t channels = 32;
    int64_t size = (image_size + 1) / 2;
    net->input_layout.shape = pk_nhwc(1, channels, size, size);
    net->input = random_floats(channels * size * size, 0, 1);
    for (int s = 0; s < COUNT_OF(stages); s++)
        for (int r = 0; r < stages[s].repeats; r++) {
            int64_t wide = channels * stages[s].expansion;
            if (wide > channels)
                add_layer(net, (block_layer){.out = wide, .stride = 1, .relu6 = true});
            add_layer(net, (block_layer){.out = wide,
                                         .stride = r ? 1 : stages[s].stride,
                                         .depthwise = true,
                                         .relu6 = true});
            channels = stages[s].channels;
            add_layer(net, (block_layer){.out = channels, .stride = 1, .residual = r > 0});
        }
}

static pk_node add_network(pk_graph *graph, const network *net) {
    pk_node inputs[MOST_LAYERS];
    pk_node x = add_input(graph);
    for (int i = 0; i < net->count; i++) {
        inputs[i] = x;
        x = add_layer_nodes(graph, &net->layers[i], x, inputs[i < 2 ? 0 : i - 2]);
    }
    return x;
}

typedef struct {
    pk_program *program;
    const void *input;
    void *output;
    pk_run_options options;
} graph_run;

static void run_graph(void *context) {
    const graph_run *self = context;
    require(pk_program_run(self->program, &self->input, &self->output, &self->options));
}

static bool agrees(const char *name, const float *got, const float *want, int64_t count) {
    double error = 0;
    double norm = 0;
    for (int64_t i = 0; i < count; i++) {
        error += (double)(got[i] - want[i]) * (got[i] - want[i]);
        norm += (double)want[i] * want[i];
    }
    return error < TOLERANCE * TOLERANCE * norm ||
           refuse("%s differs from the graph by %g", name, sqrt(error / norm));
}

static const peer_way ways[] = {{"oneDNN, NHWC"},
                                {"oneDNN, blocked", .blocked = true},
                                {"oneDNN, NHWC, fused depthwise", .fuses_depthwise = true},
                                {"oneDNN, blocked, fused depthwise", true, true}};
enum { OURS = 2, MOST_LANES = OURS + COUNT_OF(ways) };

typedef struct {
    graph_run ours[OURS];
    int count;
    const char *names[MOST_LANES];
    job jobs[MOST_LANES];
    double best[MOST_LANES];
} field;

static void enter(field *all, const char *name, job work) {
    all->names[all->count] = name;
    all->jobs[all->count] = work;
    all->best[all->count++] = INFINITY;
}

static bool enter_all(field *all, const network *net, int threads, float *want, float *got) {
    int64_t count = pk_shape_size(&net->output_layout.shape);
    pk_graph *graph = NULL;
    require(pk_graph_create(&graph));
    pk_node output = add_network(graph, net);
    for (int i = 0; i < OURS; i++) {
        pk_compile_desc desc = {&output, 1, &net->input_layout, &net->output_layout, threads, -i};
        all->ours[i] = (graph_run){NULL, net->input, i ? got : want, {threads}};
        require(pk_graph_compile(graph, &desc, &all->ours[i].program));
        run_graph(&all->ours[i]);
        enter(all, i ? "graph, no strips" : "graph", (job){run_graph, &all->ours[i]});
    }
    pk_graph_destroy(graph);
    TRY(agrees(all->names[1], got, want, count));
    for (int i = 0; i < COUNT_OF(ways); i++) {
        job work;
        if (!prepare_onednn(net, ways[i], threads, &work, got))
            continue;
        TRY(agrees(ways[i].name, got, want, count));
        enter(all, ways[i].name, work);
    }
    return true;
}

static void take_turns(field *all) {
    for (int turn = 0; turn < TURNS; turn++)
        for (int i = 0; i < all->count; i++)
            all->best[i] =
                fmin(all->best[i], time_after((job){0}, all->jobs[i], TURN_SECONDS).best);
}

static double flops_of(const network *net) {
    int64_t products = 0;
    for (const block_layer *layer = net->layers; layer < net->layers + net->count; layer++)
        products += output_size(layer) * output_size(layer) * layer->out *
                    (layer->depthwise ? 9 : layer->in);
    return 2 * (double)products;
}

static void report(const field *all, double flops) {
    double peer = INFINITY;
    for (int i = 0; i < all->count; i++) {
        printf("%-34s %8.3f ms %6.0f GFLOP/s", all->names[i], all->best[i] * 1e3,
               flops / all->best[i] * 1e-9);
        if (i < OURS)
            printf("   arena %zu KiB",
                   pk_program_get_info(all->ours[i].program)->arena_bytes >> 10);
        else
            peer = fmin(peer, all->best[i]);
        printf("\n");
    }
    if (all->count > OURS)
        printf("graph over the fastest oneDNN: %.2fx\n", peer / all->best[0]);
    else
        printf("oneDNN is not in this build\n");
}

bool time_blocks(int64_t image_size, int threads) {
    static network net;
    static field all;
    make_network(&net, image_size);
    float *want = allocate_buffer(pk_layout_bytes(&net.output_layout));
    float *got = allocate_buffer(pk_layout_bytes(&net.output_layout));
    bool right = enter_all(&all, &net, threads, want, got);
    if (right) {
        take_turns(&all);
        printf("MobileNetV2's %d blocks, for a %" PRId64 "-pixel image, on %s, threads: %d\n",
               BLOCK_COUNT, image_size, pk_program_get_info(all.ours[0].program)->isa, threads);
        report(&all, flops_of(&net));
    }
    for (int i = 0; i < OURS; i++)
        pk_program_destroy(all.ours[i].program);
    free(want);
    free(got);
    return right;
}
