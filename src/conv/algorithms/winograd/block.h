/* A block of tiles on its way through the three stages: input transform, products, and output
 * transform. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_BLOCK_H
#define PK_CONV_ALGORITHMS_WINOGRAD_BLOCK_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/winograd/form.h"
#include "src/conv/algorithms/winograd/tiling.h"

enum { PK_MOST_WANTED = 256 };

/* Tiles that follow each other in one lattice of the last axis. */
typedef struct pk_strip {
    int64_t batch;
    int64_t output[PK_MAX_SPATIAL]; /* the first tile's first */
    int64_t slot, tiles;            /* in the block */
} pk_strip;

/* A view with four spatial axes. */
typedef struct pk_lifted {
    float *data;
    int64_t offset, batch, strides[PK_MAX_SPATIAL];
} pk_lifted;

typedef struct pk_block {
    const pk_problem *problem;
    const pk_winograd_setup *setup;
    const pk_operands *operands;
    pk_tiling tilings[PK_MAX_SPATIAL];
    pk_lifted input, output, residual;
    pk_range box[PK_MAX_SPATIAL]; /* the outputs to store */
    pk_range groups, channels;    /* of the bundle in hand */

    pk_strip *strips;
    int64_t strip_count, tiles;

    /* Transformed inputs are [tile][point][segment][channel of the bundle]. */
    float *inputs;
    int64_t segment_pitch, input_point, input_tile;
    /* Products are [tile][point][channel], for a few panels. */
    float *products;
    int64_t product_point, product_tile;
    int64_t *input_at, *product_at; /* by tile */
    pk_run *runs;

    /* Between the passes of the input transform. */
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
    int64_t *witnesses;   /* the offsets of such pixels along a strip */
    uint64_t *doubts;     /* by tile */
    float *maxima;        /* [window of a tile's row][input channel] */

    char *fallback; /* scratch for unsafe tiles */
} pk_block;

/* Lays out the scratch, for a block whose problem, setup and tilings are set; returns its size,
 * less the fallback's. */
size_t pk_block_carve(pk_block *block, char *scratch);

/* input.c: transforms a strip, and takes its tiles' energies. */
void pk_transform_input(const pk_block *block, const pk_strip *strip);

/* output.c: gives a screened strip's outputs for those channels, from its products where the guard
 * allows it, and otherwise directly. */
void pk_finish_strip(const pk_block *block, const pk_strip *strip, pk_range channels);

/* output.c: gives a strip's outputs without any transform. */
void pk_run_directly(const pk_block *block, const pk_strip *strip, pk_range channels);

/* prefetch.c: lists the block's wanted rows, to be dealt out over that many kernel calls. */
void pk_list_wanted(pk_block *block, int64_t calls);
pk_bytes pk_next_burst(pk_block *block);

/* run.c: the algorithm's run. */
void pk_winograd_run(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *box, char *scratch);

/* The offset of the bundle's first input channel, in the strip's image. */
static inline int64_t pk_strip_input(const pk_block *block, const pk_strip *strip) {
    return block->input.offset + strip->batch * block->input.batch +
           block->groups.begin * block->problem->filter->inputs;
}

/* The outputs that a strip has on an axis, inside the problem's. */
static inline int64_t pk_strip_outputs(const pk_block *block, const pk_strip *strip, int a) {
    const pk_tiling *tiling = &block->tilings[a];
    return pk_min(tiling->tile * (a == PK_X ? strip->tiles : 1),
                  pk_outputs_left(tiling, strip->output[a]));
}

/* Some of a strip's tiles, as a strip. */
static inline pk_strip pk_strip_part(const pk_block *block, const pk_strip *strip, int64_t first,
                                     int64_t most) {
    pk_strip part = *strip;
    part.output[PK_X] += first * block->tilings[PK_X].tile * block->tilings[PK_X].lattices;
    part.slot += first;
    part.tiles = pk_min(most, strip->tiles - first);
    return part;
}

#endif
