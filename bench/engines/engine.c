#include "engines/engines.h"

#include <string.h>

#include "patchkern/conv.h"

const char *const peer_names[PEER_COUNT] = {"onednn", "direct", "forced", "none"};

/* The tiles that the forced peer tries: on the first axis, and on the others. */
static const int64_t forced_tiles[][2] = {{2, 2}, {3, 3}, {4, 4}, {5, 5}, {6, 6}, {7, 7},
                                          {2, 4}, {4, 2}, {4, 6}, {6, 4}, {2, 6}, {6, 2},
                                          {1, 2}, {1, 4}, {1, 6}, {2, 1}, {4, 1}, {6, 1}};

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

runner *new_runner(problem *given, const variant *how) {
    for (int i = 0; i < COUNT_OF(baselines); i++)
        if (strcmp(how->algorithm, baselines[i].name) == 0)
            return new_baseline_runner(given, how, i);
    return given->layer->op == OP_FIR ? new_fir_runner(given, how) : new_library_runner(given, how);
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
        return library_algorithms() + COUNT_OF(forced_tiles);
    return peer == PEER_ONEDNN ? ONEDNN_WAYS : peer == PEER_DIRECT;
}

static runner *new_forced_runner(problem *given, variant forced, int way) {
    const layer *of = given->layer;
    forced.algorithm = way < library_algorithms() ? pk_algorithm_name(way) : "winograd";
    if (way >= library_algorithms()) {
        const int64_t *tiles = forced_tiles[way - library_algorithms()];
        if (of->rank == 1 && tiles[0] != tiles[1])
            return NULL;
        forced.tile_count = of->rank;
        for (int a = 0; a < of->rank; a++)
            forced.tile[a] = of->window.kernel[a] > 1 ? tiles[a > 0] : 1;
    }
    return new_library_runner(given, &forced);
}

runner *new_peer_runner(peer_kind peer, problem *given, const variant *how, int way) {
    if (peer == PEER_ONEDNN)
        return strcmp(how->isa, peer_isa) == 0 ? new_onednn_runner(given, how, way) : NULL;
    if (given->layer->op != OP_CONV)
        return NULL;
    variant forced = *how;
    forced.algorithm = "direct";
    forced.tile_count = 0;
    return peer == PEER_DIRECT ? new_library_runner(given, &forced)
                               : new_forced_runner(given, forced, way);
}

bool share_peer(peer_kind peer, const variant *a, const variant *b) {
    bool layouts = a->input == b->input && a->output == b->output;
    if (peer == PEER_ONEDNN)
        layouts =
            (a->input == NCHW) == (b->input == NCHW) && (a->output == NCHW) == (b->output == NCHW);
    return layouts && a->type == b->type && a->threads == b->threads && strcmp(a->isa, b->isa) == 0;
}
