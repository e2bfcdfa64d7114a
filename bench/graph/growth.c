/* How compiling grows with a graph: a chain of residual blocks, and one ten times as long. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "graph/blocks.h"
#include "support.h"
#include "timing/race.h"

enum { BLOCKS = 50, NARROW = 24, WIDE = 144, SIZE = 56 };
static const double SECONDS_PER_LANE = 0.5;

typedef struct {
    pk_graph *graph;
    pk_node output;
} chain;

static chain new_chain(int blocks) {
    block_layer layers[] = {{NARROW, WIDE, SIZE, 1, .relu6 = true},
                            {WIDE, WIDE, SIZE, 1, .depthwise = true, .relu6 = true},
                            {WIDE, NARROW, SIZE, 1, .residual = true}};
    float *values = random_floats((int64_t)WIDE * NARROW, 1, 0.1);
    chain made = {0};
    require(pk_graph_create(&made.graph));
    made.output = add_input(made.graph);
    for (int b = 0; b < blocks; b++) {
        pk_node start = made.output;
        for (int i = 0; i < COUNT_OF(layers); i++) {
            layers[i].weights = layers[i].bias = values;
            made.output = add_layer_nodes(made.graph, &layers[i], made.output, start);
        }
    }
    free(values);
    return made;
}

static pk_program *compile(const chain *self) {
    pk_layout input = {pk_nhwc(1, NARROW, SIZE, SIZE)};
    pk_compile_desc desc = {&self->output, 1, &input, .threads = 1};
    pk_program *program = NULL;
    require(pk_graph_compile(self->graph, &desc, &program));
    return program;
}

static void compile_job(void *self) {
    pk_program_destroy(compile(self));
}

typedef struct {
    size_t live, peak;
} heap;

static void *counted_allocate(void *user, size_t bytes) {
    heap *used = user;
    void *block = malloc(bytes);
    used->live += malloc_usable_size(block);
    used->peak = used->live > used->peak ? used->live : used->peak;
    return block;
}

static void counted_release(void *user, void *block) {
    ((heap *)user)->live -= malloc_usable_size(block);
    free(block);
}

static void print_row(const chain *self, double seconds) {
    heap used = {0};
    pk_set_allocator(&(pk_allocator){counted_allocate, counted_release, &used});
    pk_program *program = compile(self);
    int nodes = pk_graph_node_count(self->graph);
    printf("%5d %11.2f %9.2f %9zu %12zu\n", nodes, seconds * 1e3, seconds * 1e6 / nodes,
           used.peak >> 10, pk_program_scratch_bytes(program, 1) >> 10);
    pk_program_destroy(program);
    pk_set_allocator(NULL);
}

void time_growth(void) {
    chain chains[] = {new_chain(BLOCKS), new_chain(10 * BLOCKS)};
    timing times[2];
    lane lanes[] = {{{compile_job, &chains[0]}, &times[0]}, {{compile_job, &chains[1]}, &times[1]}};
    race(lanes, COUNT_OF(lanes), SECONDS_PER_LANE);
    puts("nodes compile, ms us a node peak, KiB scratch, KiB");
    for (int i = 0; i < COUNT_OF(chains); i++) {
        print_row(&chains[i], times[i].best);
        pk_graph_destroy(chains[i].graph);
    }
}
