#include "src/fir/tuner.h"

#include <math.h>

#include "kernels/signal/fir.h"
#include "src/base/error.h"

pk_status pk_tuner_step_of(double frequency, bool is_complex, uint64_t *step) {
    if (!is_complex)
        return pk_fail(PK_INVALID, "a frequency needs complex samples, and this filter's are real");
    if (!(fabs(frequency) <= 1))
        return pk_fail(PK_INVALID,
                       "frequency is %g; it must be from -1 to 1, in cycles per input sample",
                       frequency);
    uint64_t size = fabs(frequency) < 1 ? (uint64_t)round(fabs(frequency) * 0x1p64) : 0;
    *step = frequency < 0 ? size : -size;
    return PK_OK;
}

static pk_phasor phasor_of(uint64_t phase) {
    double angle = (double)(int64_t)phase * (2 * M_PI * 0x1p-64);
    return (pk_phasor){cos(angle), sin(angle)};
}

static pk_phasor times(pk_phasor a, pk_phasor b) {
    return (pk_phasor){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

void pk_tuner_set(pk_tuner *tuner, int lanes, uint64_t step, int64_t time) {
    tuner->origin += (tuner->step - step) * (uint64_t)time;
    tuner->step = step;
    pk_phasor frame = phasor_of(step);
    pk_phasor vector = {1, 0};
    for (int at = 0; at < lanes; at += 2, vector = times(vector, frame)) {
        tuner->within[at] = (float)vector.re;
        tuner->within[at + 1] = (float)vector.im;
    }
    pk_phasor run = {1, 0};
    for (int at = 0; at < 3 * PK_TUNER_VECTORS; at += 3, run = times(run, vector)) {
        tuner->across[at] = (float)run.re;
        tuner->across[at + 1] = (float)-run.im;
        tuner->across[at + 2] = (float)run.im;
    }
    tuner->run = run;
}

pk_phasor pk_tuner_start(const pk_tuner *tuner, pk_iq_type type, int64_t time) {
    double scale = type == PK_IQ_NONE ? 1 : type == PK_IQ_CI16 ? 0x1p-15 : 0x1p-7;
    pk_phasor unit = phasor_of(tuner->origin + tuner->step * (uint64_t)time);
    return (pk_phasor){scale * unit.re, scale * unit.im};
}

void pk_tuner_run(const pk_tuner *tuner, const pk_kernels *kernels, pk_phasor start,
                  pk_iq_type type, const void *input, int64_t frames, float *output) {
    int64_t run = PK_TUNER_VECTORS * kernels->lanes / 2;
    for (int64_t at = 0; at < frames; at += run, start = times(start, tuner->run))
        kernels->fir->tune(
            &(pk_fir_tune){.input = (const char *)input + 2 * at * pk_part_bytes(type),
                           .type = type,
                           .output = output + 2 * at,
                           .frames = pk_min(run, frames - at),
                           .start = {(float)start.re, (float)start.im},
                           .within = tuner->within,
                           .across = tuner->across});
}
