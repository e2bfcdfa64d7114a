/* The sliding kernel's inner loop: a few taps pass over a register tile of outputs. */
#ifndef PK_KERNELS_SLIDING_SWEEP_INLINE_H
#define PK_KERNELS_SLIDING_SWEEP_INLINE_H

#include "kernels/vec/vec.h"

#include "kernels/shared/element_inline.h"
#include "kernels/sliding/slide.h"
#include "kernels/vec/shuffle.h"

/* One entry's loads for one register tile. */
typedef struct {
    const float *input, *weights;
    int64_t input_step, weight_step;
    int64_t twin_input, twin_weight;
    uint32_t live; /* Bit p says that position p is live. A constant leaves no test in the loop. */
    pk_part low, high;
    pk_bits sources;
} sweep;

PK_INLINE pk_spread spread_of(pk_slide_mode mode) {
    return mode >= PK_SLIDE_ROW ? PK_BY_TILE : PK_BY_LANE;
}

PK_INLINE pk_vec load_factor(pk_slide_mode mode, const float *from) {
    return mode >= PK_SLIDE_ROW ? pk_splat(*from) : pk_load(from);
}

PK_INLINE pk_vec load_input(pk_slide_mode mode, bool partial, const sweep *loads,
                            const float *from) {
    pk_vec x = pk_load_if(partial, from, loads->low);
    if (mode == PK_SLIDE_GROUPS)
        return pk_permute(x, loads->sources);
    if (mode == PK_SLIDE_ROW_2)
        return pk_even_lanes(x, pk_load_if(partial, from + PK_LANES, loads->high));
    return x;
}

/* Adds the products of the input at `position` to the sums whose windows hold it. Those of
 * neighbouring outputs are `pitch` apart. */
PK_INLINE void add_position(int outputs, int pitch, int taps, int stride, int position, pk_vec x,
                            const pk_vec *weights, pk_vec *sums) {
    PK_UNROLL
    for (int t = 0; t < taps; t++) {
        int64_t output = (position - t) / stride;
        if (position >= t && (position - t) % stride == 0 && output < outputs)
            sums[output * pitch] = pk_multiply_add(x, weights[t], sums[output * pitch]);
    }
}

/* Small groups leave the same lanes idle in every vector; otherwise only the last is partial. */
PK_INLINE pk_cut cut_of(pk_slide_mode mode, bool partial) {
    return !partial ? PK_CUT_NONE : mode == PK_SLIDE_GROUPS ? PK_CUT_ALL : PK_CUT_LAST;
}

/* Adds one entry's products to a tile of `outputs` by `vectors`. There are one or two vectors, and
 * the second lies at the twin offsets. */
PK_INLINE void slide_vectors(pk_slide_mode mode, bool partial, int vectors, int outputs, int taps,
                             int stride, const sweep *loads, pk_vec *sums) {
    pk_vec weights[2][PK_SLIDE_MAX_TAPS];
    const float *from[2] = {loads->input, loads->input + loads->twin_input};
    PK_UNROLL
    for (int v = 0; v < vectors; v++) {
        const float *weight = loads->weights + v * loads->twin_weight;
        PK_UNROLL
        for (int t = 0; t < taps; t++)
            weights[v][t] = pk_hold(load_factor(mode, pk_walk(&weight, loads->weight_step, t)));
    }
    PK_UNROLL
    for (int position = 0; position < (outputs - 1) * stride + taps; position++) {
        const float *cell = pk_walk(&from[0], loads->input_step, position);
        const float *twin = vectors == 1 ? NULL
                            : mode == PK_SLIDE_LANES
                                ? cell + PK_LANES
                                : pk_walk(&from[1], loads->input_step, position);
        if (__builtin_expect(loads->live >> position & 1, 1)) {
            PK_UNROLL
            for (int v = 0; v < vectors; v++) {
                pk_vec x = pk_hold(load_input(mode, pk_is_cut(cut_of(mode, partial), vectors, v),
                                              loads, v ? twin : cell));
                add_position(outputs, vectors, taps, stride, position, x, weights[v], sums + v);
            }
        }
        /* These modes are short of registers, and a sum spills if the positions are reordered. */
        if (mode == PK_SLIDE_GROUPS || mode == PK_SLIDE_ROW_2)
            __asm__ volatile("" ::: "memory");
    }
}

#endif
