/* Winograd's guard keeps damage local. A transform spreads each input's rounding error, or its NaN,
 * over the whole tile. Where that could spoil an output, the tile is computed directly.
 *
 * The test, for a tile and an output channel k. Let w[k][c]^2 be the sum of the squares of the
 * weights from input channel c.
 *
 *   - Every rounding in the products and in the output transform is relative to a sum of products.
 *     So no output's error passes a known multiple of the root of
 *         loud[k] = the sum over c of w[k][c]^2 * energy[c],
 *     where energy[c] adds the squares of the channel's transformed inputs, each times the largest
 *     gain from its point to an output. The input transform's own errors are smaller.
 *   - A window whose largest magnitude in channel c is x[c] gives outputs of about the root of
 *         held[k] = the sum over c of w[k][c]^2 * x[c]^2.
 *     If the window holds no outlier, that is the channel's ordinary size.
 *
 * The tile is safe if in every window the first stays below 1e-3 of the second. That is enough:
 * each k is judged by its own weights, so neither a loud input channel nor a zero weight hides
 * anything from it. `loud` is taken before any sum can cancel, and every window is judged alone,
 * however few of them lie outside an outlier's reach. A window of zeros is exempt, and its output
 * is set to the bias.
 *
 * A quick screen spares clean data that work. For the energies it takes the largest over the
 * block's tiles, and for x a "witness": one pixel that several windows share. A tile that fails is
 * "doubted", and gets the whole test. Both shortcuts only make the test stricter, so a verdict
 * depends on the tile alone, and not on the block or the box. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_GUARD_H
#define PK_CONV_ALGORITHMS_WINOGRAD_GUARD_H

#include "src/conv/algorithms/winograd/block.h"

typedef struct pk_tile_verdict {
    bool unsafe;                               /* to be computed directly */
    uint8_t silent[PK_MAX_TILE * PK_MAX_TILE]; /* a bit per output whose window is all zeros */
} pk_tile_verdict;

/* Where most inputs are zeros, most tiles fail the screen, and on a narrow layer the whole test
 * then costs more than the transform saves. Such tiles are better computed directly from the start.
 * So are those in which skipping the zeros saves more. This samples the inputs of each of a line's
 * tiles, at most 32, and sets the tile's bit if they are sparse. */
uint32_t pk_sparse_tiles(const pk_block *block, const pk_tile_line *line);

/* Takes the largest energy of each input channel, over the block's transformed tiles. */
void pk_find_peaks(const pk_block *block);

/* Sets each tile's doubts for those output channels: the bit of every set that fails the screen. */
void pk_screen(const pk_block *block, pk_range channels);

static inline uint64_t pk_doubt_bit(int64_t set) {
    return (uint64_t)1 << set % 64;
}

/* The whole test, for a line of one tile. */
pk_tile_verdict pk_judge(const pk_block *block, const pk_tile_line *tile,
                         const pk_channel_set *set);

#endif
