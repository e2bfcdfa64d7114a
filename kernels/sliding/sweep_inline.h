/* The sliding kernel's inner loop: a few taps pass over a register tile of outputs. */
#ifndef PK_KERNELS_SLIDING_SWEEP_INLINE_H
#define PK_KERNELS_SLIDING_SWEEP_INLINE_H

#include "kernels/vec/vec.h"

#include "kernels/shared/element_inline.h"
#include "kernels/sliding/slide.h"
#include "kernels/vec/hold.h"

/* One entry's loads for one register tile. */
typedef struct {
    const float *input, *weights;
    int64_t input_step, weight_step;
    int64_t twin_input, twin_weight;
    uint32_t live; /* a bit per position */
    pk_part low, high;
    pk_bits sources;
} sweep;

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

PK_INLINE void add_strided(int outputs, int taps, int stride, int position, pk_vec x,
                           const pk_vec *weights, pk_vec *sums) {
    PK_UNROLL
    for (int t = 0; t < taps; t++) {
        int output = (position - t) / stride;
        if (position >= t && (position - t) % stride == 0 && output < outputs)
            sums[output] = pk_multiply_add(x, weights[t], sums[output]);
    }
}

PK_INLINE void add_position(int outputs, int taps, int position, pk_vec x, const pk_vec *weights,
                            pk_vec *sums) {
    add_strided(outputs, taps, 1, position, x, weights, sums);
}

/* A step on from `pointer`. Addressing modes take two steps of every three; the third is hidden
 * from the compiler, which would otherwise keep every multiple of the step, and spill. */
PK_INLINE const float *cell_at(const float **pointer, int64_t step, int position) {
    if (position % 3 == 0) {
        *pointer += position ? 3 * step : 0;
        __asm__("" : "+r"(*pointer));
    }
    return *pointer + position % 3 * step;
}

/* Small groups leave the same lanes idle in every vector; otherwise only the last is partial. */
PK_INLINE bool is_partial(pk_slide_mode mode, bool partial, int vectors, int vector) {
    return partial && (mode == PK_SLIDE_GROUPS || vector == vectors - 1);
}

/* The tile is `vectors` x `outputs`; a second vector is at the twin offsets. */
PK_INLINE void slide_vectors(pk_slide_mode mode, bool partial, int vectors, int outputs, int taps,
                             int stride, const sweep *loads, pk_vec *sums) {
    pk_vec weights[2][PK_SLIDE_MAX_TAPS];
    const float *from[2] = {loads->input, loads->input + loads->twin_input};
    PK_UNROLL
    for (int v = 0; v < vectors; v++) {
        const float *weight = loads->weights + v * loads->twin_weight;
        PK_UNROLL
        for (int t = 0; t < taps; t++)
            weights[v][t] = pk_hold(load_factor(mode, cell_at(&weight, loads->weight_step, t)));
    }
    PK_UNROLL
    for (int position = 0; position < (outputs - 1) * stride + taps; position++) {
        const float *cell = cell_at(&from[0], loads->input_step, position);
        const float *twin = vectors == 1 ? NULL
                            : mode == PK_SLIDE_LANES
                                ? cell + PK_LANES
                                : cell_at(&from[1], loads->input_step, position);
        if (__builtin_expect(loads->live >> position & 1, 1)) {
            PK_UNROLL
            for (int v = 0; v < vectors; v++) {
                pk_vec x = pk_hold(load_input(mode, is_partial(mode, partial, vectors, v), loads,
                                              v ? twin : cell));
                add_strided(outputs, taps, stride, position, x, weights[v],
                            sums + (int64_t)v * outputs);
            }
        }
    }
}

PK_INLINE void slide(pk_slide_mode mode, bool partial, int outputs, int taps, const sweep *loads,
                     pk_vec *sums) {
    slide_vectors(mode, partial, 1, outputs, taps, 1, loads, sums);
}

#endif
