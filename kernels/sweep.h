/* The sliding kernel's inner loop: a few taps pass over a register tile of outputs. */
#ifndef PK_KERNELS_SWEEP_H
#define PK_KERNELS_SWEEP_H

#include "kernels/vec/vec.h"

#include "kernels/slide.h"
#include "kernels/vec/hold.h"

/* One entry's loads for one register tile. */
typedef struct {
    const float *input, *weights;
    int64_t input_step, weight_step;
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

PK_INLINE void add_position(int outputs, int taps, int position, pk_vec x, const pk_vec *weights,
                            pk_vec *sums) {
    PK_UNROLL
    for (int t = 0; t < taps; t++)
        if (position - t >= 0 && position - t < outputs)
            sums[position - t] = pk_fma(x, weights[t], sums[position - t]);
}

PK_INLINE void slide(pk_slide_mode mode, bool partial, int outputs, int taps, const sweep *loads,
                     pk_vec *sums) {
    pk_vec weights[PK_SLIDE_MAX_TAPS];
    PK_UNROLL
    for (int t = 0; t < taps; t++)
        weights[t] = load_factor(mode, loads->weights + t * loads->weight_step);
    const float *from = loads->input;
    PK_UNROLL
    for (int position = 0; position < outputs + taps - 1; position++) {
        if (__builtin_expect(loads->live >> position & 1, 1)) {
            pk_vec x = pk_hold(load_input(mode, partial, loads, from));
            add_position(outputs, taps, position, x, weights, sums);
        }
        from += loads->input_step;
        __asm__("" : "+r"(from)); /* or the compiler keeps every multiple of the step, and spills */
    }
}

#endif
