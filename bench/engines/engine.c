#include "engines/engines.h"

#include <string.h>

#include "patchkern/conv.h"

const char *const peer_names[PEER_COUNT] = {"onednn", "direct", "forced", "none"};

/* The forced peer tries each tile up to this on the first axis, with each on all the others. */
enum { LARGEST_TILE = 9 };

static const struct {
    const char *name;
    runner *(*make)(problem *given, const variant *how);
} baselines[] = {
    {"checked", new_checked_runner}, {"padded", new_padded_runner}, {"im2col", new_im2col_runner}};

static const char *peer_isa;

static int library_algorithms(void) {
    int count = 0;
    while (pk_algorithm_name(count))
        count++;
    return count;
}

const char *algorithm_name(operator_kind op, int index) {
    static const char *const filters[] = {"direct", "fft", "partitioned", NULL};
    if (index-- == 0)
        return "auto";
    if (op != OP_CONV)
        return op == OP_FIR ? filters[index] : NULL;
    if (index-- == 0)
        return "direct";
    if (index < library_algorithms())
        return pk_algorithm_name(index);
    index -= library_algorithms();
    return index < COUNT_OF(baselines) ? baselines[index].name : NULL;
}

static runner *new_baseline_runner(problem *given, const variant *how, int index) {
    const layer *of = given->layer;
    if (of->op == OP_CONV && !of->transposed && how->type == PK_FLOAT32 && how->input <= NHWC &&
        how->output <= NHWC)
        return baselines[index].make(given, how);
    refuse("a baseline takes a forward float32 convolution in nchw or nhwc");
    return NULL;
}

static runner *make_runner(problem *given, const variant *how) {
    for (int i = 0; i < COUNT_OF(baselines); i++)
        if (strcmp(how->algorithm, baselines[i].name) == 0)
            return new_baseline_runner(given, how, i);
    return given->layer->op == OP_FIR ? new_fir_runner(given, how) : new_library_runner(given, how);
}

static runner *with_activations(runner *made, problem *given, const variant *how) {
    if (made) {
        const tensor *output = made->output(made);
        const tensor *input = problem_input(given, how->input);
        add_activation(made, output->data, pk_layout_bytes(&output->layout));
        add_activation(made, input->data, pk_layout_bytes(&input->layout));
    }
    return made;
}

runner *new_runner(problem *given, const variant *how) {
    return with_activations(make_runner(given, how), given, how);
}

void add_activation(runner *self, const void *start, size_t bytes) {
    self->activations[self->activation_count].start = start;
    self->activations[self->activation_count++].bytes = bytes;
}

void warm_activations(void *self) {
    const runner *of = self;
    for (int i = 0; i < of->activation_count; i++)
        for (size_t at = 0; at < of->activations[i].bytes; at += 64)
            (void)((const volatile char *)of->activations[i].start)[at];
}

bool same_choice(const choice *a, const choice *b) {
    return strcmp(a->algorithm, b->algorithm) == 0 && memcmp(a->tile, b->tile, sizeof a->tile) == 0;
}

text choice_label(const choice *self, int rank) {
    if (self->tile[0] == 0)
        return text_of("%s", self->algorithm);
    return text_of("%s %s", self->algorithm, join_sizes(rank, self->tile).chars);
}

bool start_peer(peer_kind peer, const char *isa, text *title) {
    static const char *const titles[PEER_COUNT] = {"", "the direct algorithm",
                                                   "the best forced algorithm and tile", ""};
    peer_isa = isa;
    *title = text_of("%s", titles[peer]);
    return peer != PEER_ONEDNN || start_onednn(isa, title);
}

int peer_ways(peer_kind peer) {
    if (peer == PEER_FORCED)
        return library_algorithms() + LARGEST_TILE * LARGEST_TILE;
    return peer == PEER_ONEDNN ? ONEDNN_WAYS : peer == PEER_DIRECT;
}

/* A tile is of no use where a smaller one covers the axis in as few. */
static bool tile_is_useful(const layer *of, int axis, int64_t tile) {
    const pk_window *w = &of->window;
    int64_t lattices = of->transposed ? w->stride[axis] : w->dilation[axis];
    int64_t last = (of->output[axis] - 1) / lattices + of->transposed;
    return tile == 1 || (w->kernel[axis] > 1 && last / tile < last / (tile - 1));
}

static runner *new_forced_runner(problem *given, variant forced, int way) {
    const layer *of = given->layer;
    int pair = way - library_algorithms();
    forced.algorithm = pair < 0 ? pk_algorithm_name(way) : "winograd";
    if (pair >= 0) {
        const int64_t tiles[] = {pair % LARGEST_TILE + 1, pair / LARGEST_TILE + 1};
        if (pair == 0 || !tile_is_useful(of, 0, tiles[0]) ||
            (of->rank == 1 ? tiles[1] > 1 : !tile_is_useful(of, of->rank - 1, tiles[1])))
            return NULL;
        forced.tile_count = of->rank;
        for (int a = 0; a < of->rank; a++)
            forced.tile[a] = of->window.kernel[a] > 1 ? tiles[a > 0] : 1;
    }
    return new_runner(given, &forced);
}

runner *new_peer_runner(peer_kind peer, problem *given, const variant *how, int way) {
    if (peer == PEER_ONEDNN)
        return strcmp(how->isa, peer_isa) == 0 ? new_onednn_runner(given, how, way) : NULL;
    if (given->layer->op != OP_CONV)
        return NULL;
    variant forced = *how;
    forced.algorithm = "direct";
    forced.tile_count = 0;
    return peer == PEER_DIRECT ? new_runner(given, &forced) : new_forced_runner(given, forced, way);
}

bool share_peer(peer_kind peer, const variant *a, const variant *b) {
    bool layouts = a->input == b->input && a->output == b->output;
    if (peer == PEER_ONEDNN)
        layouts =
            (a->input == NCHW) == (b->input == NCHW) && (a->output == NCHW) == (b->output == NCHW);
    return layouts && a->type == b->type && a->threads == b->threads && strcmp(a->isa, b->isa) == 0;
}
