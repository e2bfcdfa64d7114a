/* The twiddle table, which fft_twiddles.c writes and fft.c reads.
 *
 * A leaf is four pairs, whose last levels lie inside the vectors. It transposes their quads and
 * splits them PK_QUADS ways, then transposes inside the quads and splits them four ways. The table
 * starts with each leaf's twiddles, as pairs: PK_QUADS - 1 powers for each group of PK_QUADS
 * vectors, and then three. Next come scalars for the nodes above: powers 1 to 3 of the fourth
 * root of the node's constant. */
#ifndef PK_KERNELS_SIGNAL_FFT_LAYOUT_INLINE_H
#define PK_KERNELS_SIGNAL_FFT_LAYOUT_INLINE_H

#include "kernels/signal/fft.h"
#include "kernels/vec/shuffle.h"

enum {
    PAIR = 2 * PK_LANES,
    LEAF = PK_FFT_MIN_PAIRS,
    QUAD_TWIDDLES = LEAF / PK_QUADS * (PK_QUADS - 1),
    LEAF_FLOATS = (QUAD_TWIDDLES + 3) * PAIR,
    NODE_FLOATS = 6
};

static inline int64_t node_twiddles_at(int64_t total, int64_t index) {
    return total / LEAF * LEAF_FLOATS + index * NODE_FLOATS;
}

int64_t PK_NAME(pk_fft_twiddle_floats)(int64_t total);
void PK_NAME(pk_fft_fill_twiddles)(int64_t total, float *twiddles);

#endif
