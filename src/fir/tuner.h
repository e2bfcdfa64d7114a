/* The oscillator that tunes a filter's input. Its phase is a 64-bit fraction of a turn, which wraps
 * exactly and follows from the time alone, so no rounding error builds up. */
#ifndef PK_FIR_TUNER_H
#define PK_FIR_TUNER_H

#include "common/integer.h"
#include "kernels/table.h"
#include "patchkern/fir.h"

enum { PK_TUNER_VECTORS = 64 }; /* in a run: one call of the kernel */

typedef struct pk_phasor {
    double re, im;
} pk_phasor;

/* The phase at some time is origin + time * step. All zeros leaves the samples as they are. */
typedef struct pk_tuner {
    uint64_t step, origin;
    pk_phasor run;                                            /* the turn from a run to the next */
    float within[PK_MAX_LANES], across[3 * PK_TUNER_VECTORS]; /* as in pk_fir_tune */
} pk_tuner;

/* Checks a frequency, in cycles per sample, and gives its step. */
pk_status pk_tuner_step_of(double frequency, bool is_complex, uint64_t *step);

/* Takes a new step from that time on, with no jump in the phase. It must precede pk_tuner_run. */
void pk_tuner_set(pk_tuner *tuner, int lanes, uint64_t step, int64_t time);

/* The oscillator at that time, times the scale of that type. */
pk_phasor pk_tuner_start(const pk_tuner *tuner, pk_iq_type type, int64_t time);

/* Converts and tunes dense frames. */
void pk_tuner_run(const pk_tuner *tuner, const pk_kernels *kernels, pk_phasor start,
                  pk_iq_type type, const void *input, int64_t frames, float *output);

/* The size of one part of a sample. */
static inline int64_t pk_part_bytes(pk_iq_type type) {
    return type == PK_IQ_NONE ? sizeof(float) : type == PK_IQ_CI16 ? sizeof(int16_t) : 1;
}

#endif
