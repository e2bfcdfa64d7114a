/* The kernels that read a signal between its samples. */
#include "kernels/signal/resample.h"

#include "tests/kernels/checks.h"

enum { TAPS = PK_RESAMPLE_TAPS };

void check_locate(const pk_kernels *kernels) {
    const int64_t sample = (int64_t)1 << PK_RESAMPLE_FRACTION_BITS;
    int64_t position = maybe() ? 0 : draw(0, 3 * sample);
    int64_t step = maybe() ? draw(1, 5 * sample) : draw(1, 40) * (sample / 8);
    int64_t count = draw(1, 40);
    operand *curves = new_floats(0);
    operand *starts = new_integers(4);
    operand *weights = new_floats(1e-5);
    for (int64_t n = 0; n < (PK_RESAMPLE_TERMS * TAPS) << PK_RESAMPLE_INTERVAL_BITS; n++)
        set(curves, n, ldexpf((float)draw(-4, 4), -32 * (int)(n / TAPS % PK_RESAMPLE_TERMS)));
    for (int64_t i = 0; i < count; i++) {
        int64_t at = position + i * step;
        int64_t a = (at % sample >> 32) * PK_RESAMPLE_TERMS * TAPS;
        double u = (double)(at & UINT32_MAX) - 0x1p31;
        want_bits(starts, i, (uint32_t)(at / sample));
        for (int64_t k = 0; k < TAPS; k++, a++)
            want(weights, i * TAPS + k,
                 get(curves, a) + u * (get(curves, a + TAPS) + u * get(curves, a + TAPS + TAPS)));
    }
    pk_windows windows = {place(starts, 0), place(weights, 0)};
    TESTED(kernels->resample->locate)(place(curves, 0), position, step, count, windows);
}

void check_interpolate(const pk_kernels *kernels) {
    int64_t count = draw(1, 50);
    int32_t starts[64];
    operand *x = new_floats(0);
    operand *weights = new_floats(0);
    operand *y = new_floats(0);
    for (int64_t i = 0; i < pk_round_up(count, kernels->lanes); i++) {
        starts[i] = (int32_t)draw(0, 99);
        float sum = 0;
        for (int64_t k = 0; k < TAPS; k++)
            sum += get(x, starts[i] + k) * get(weights, i * TAPS + k);
        if (i < count)
            want(y, i, sum);
    }
    pk_windows windows = {starts, place(weights, 0)};
    TESTED(kernels->resample->interpolate)(place(x, 0), windows, count, place(y, 0));
}
