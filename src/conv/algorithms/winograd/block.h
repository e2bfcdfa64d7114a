/* A block of Winograd tiles on its way through the three steps: the input transform, a GEMM for
 * each point, and the output transform. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_BLOCK_H
#define PK_CONV_ALGORITHMS_WINOGRAD_BLOCK_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/winograd/form.h"
#include "src/conv/algorithms/winograd/tiling.h"

enum { PK_MOST_WANTED = 256, PK_MOST_SPARSE = 32 };

/* The floats of each tap that unstored weights transform at a time, and the pitch of such rows. */
enum { PK_MIXED_FLOATS = 256, PK_MIXED_PITCH = PK_MIXED_FLOATS + PK_LINE_FLOATS };

/* A line of tiles: some that follow each other in one lattice of the last axis. */
typedef struct pk_tile_line {
    int64_t batch;
    int64_t output[PK_MAX_SPATIAL]; /* the first tile's first output */
    int64_t slot, tiles;            /* the first tile's index in the block, and the count */
} pk_tile_line;

typedef struct pk_block {
    const pk_problem *problem;
    const pk_winograd_setup *setup;
    const pk_operands *operands;
    pk_view input, output, residual; /* with four spatial axes, as the tilings have */
    pk_tiling tilings[PK_MAX_SPATIAL];
    pk_range box[PK_MAX_SPATIAL]; /* the outputs to store */
    pk_range groups, channels;    /* of the current bundle */
    pk_pass blank;                /* what every pass starts from */

    pk_tile_line *lines;
    int64_t line_count, tiles;

    /* Transformed inputs are [tile][point][segment][channel of the bundle]. */
    float *inputs;
    int64_t segment_pitch, input_point, input_tile;
    /* Products are [tile][point][channel], for a few panels. */
    float *products;
    int64_t product_point, product_tile;
    int64_t *input_at, *product_at; /* by tile */
    pk_run *runs;
    /* Unstored weights are [point][input of the portion][pitch], after their first pass in `mixed`.
     */
    float *portion, *mixed;
    int64_t portion_point;

    /* The buffers between the passes of the input transform, and the channels and tiles that
     * they hold. */
    float *halfway[2];
    int64_t pass_channels, pass_tiles;
    /* Rows of the tensors that are fetched during the products: this block's outputs, and the
     * inputs that the next one is likely to read. */
    pk_bytes *wanted, *wanted_end, *wanted_next;
    int64_t burst_bytes; /* per kernel call */

    /* The guard's: see guard.h. */
    float *energies; /* as one point of each tile's transformed inputs, and one more such row */
    float *peaks;    /* the largest of those, for each channel of the bundle */
    pk_channel_set *sets; /* of the panels in hand */
    float *least;         /* [set][output channel]: what a pixel must hold to pass the screen */
    int64_t *witnesses;   /* the offsets of such pixels along a line */
    uint64_t *doubts;     /* by tile */
    float *maxima;        /* [window of a tile's row][input channel] */

    pk_box *sparse; /* the outputs of sparse tiles, which wait to be computed together */
    int64_t sparse_count;
    pk_range units; /* the box's tiles to compute, counted from the next one in the walk */

    char *fallback; /* scratch for unsafe tiles */
} pk_block;

/* Lays out the scratch, for a block whose problem, setup and tilings are set; returns its size,
 * less the fallback's. */
size_t pk_block_carve(pk_block *block, char *scratch);

/* input.c: transforms a line, and takes its tiles' energies. */
void pk_transform_input(const pk_block *block, const pk_tile_line *line);

/* unstored.c: computes the block's products for some channels. The job has its rows and steps. */
void pk_multiply_unstored(pk_block *block, pk_range channels, pk_tile_job *job);

/* output.c: gives a screened line's outputs for those channels, from its products where the guard
 * allows it, and otherwise directly. */
void pk_finish_line(const pk_block *block, const pk_tile_line *line, pk_range channels);

/* output.c: gives a line's outputs without any transform. */
void pk_run_directly(const pk_block *block, const pk_tile_line *line, pk_range channels);

/* output.c: the same for all the bundle's channels, but perhaps not before pk_run_sparse. */
void pk_add_sparse(pk_block *block, const pk_tile_line *line);
void pk_run_sparse(pk_block *block);

/* prefetch.c: lists the rows to prefetch, which pk_next_burst then spreads over that many kernel
 * calls. */
void pk_list_wanted(pk_block *block, int64_t calls);
pk_bytes pk_next_burst(pk_block *block);

/* The input at an offset that includes the view's own. */
static inline const float *pk_input_at(const pk_block *block, int64_t offset) {
    return (const float *)block->input.data + offset;
}

/* The input's elements in a channel of the problem, which in an exact transform is a word of two.
 */
static inline int64_t pk_channel_elements(const pk_block *block) {
    return block->problem->filter->is_exact ? 2 : 1;
}

/* The offset of the bundle's first input channel, in the line's image. */
static inline int64_t pk_line_input(const pk_block *block, const pk_tile_line *line) {
    return block->input.offset + line->batch * block->input.strides[PK_BATCH] +
           block->groups.begin * block->problem->filter->inputs * pk_channel_elements(block);
}

/* How many outputs a line has on an axis, less those past the problem's end. */
static inline int64_t pk_line_outputs(const pk_block *block, const pk_tile_line *line, int a) {
    const pk_tiling *tiling = &block->tilings[a];
    return pk_min(tiling->tile * (a == PK_X ? line->tiles : 1),
                  pk_outputs_left(tiling, line->output[a]));
}

/* Some of a line's tiles, as a line. */
static inline pk_tile_line pk_line_part(const pk_block *block, const pk_tile_line *line,
                                        int64_t first, int64_t most) {
    pk_tile_line part = *line;
    part.output[PK_X] += first * block->tilings[PK_X].tile * block->tilings[PK_X].lattices;
    part.slot += first;
    part.tiles = pk_min(most, line->tiles - first);
    return part;
}

#endif
