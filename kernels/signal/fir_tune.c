/* A radio's samples, on their way into a filter. */
#include "kernels/signal/fir_inline.h"

#include "kernels/vec/reduce.h"

/* `count` values, from value `at` on. Flipping its top bit makes a signed integer unsigned. */
PK_INLINE pk_vec load_values(pk_iq_type type, const void *input, int64_t at, int64_t count) {
    if (type == PK_IQ_NONE)
        return pk_load_if(count < PK_LANES, (const float *)input + at, pk_first_lanes(count));
    if (type == PK_IQ_CU8)
        return __builtin_convertvector(pk_load_widened((const uint8_t *)input + at, count),
                                       pk_vec) -
               127.5F;
    int32_t top = type == PK_IQ_CI16 ? 0x8000 : 0x80;
    pk_bits x = type == PK_IQ_CI16 ? pk_load_shorts((const uint16_t *)input + at, count)
                                   : pk_load_widened((const uint8_t *)input + at, count);
    return __builtin_convertvector((x ^ top) - top, pk_vec);
}

/* A complex factor for each frame: its real part twice, and its imaginary part as -b, b. */
typedef struct {
    pk_vec re, im;
} factors;

PK_INLINE pk_vec times(pk_vec x, factors by) {
    return pk_fma(pk_swap_parts(x), by.im, x * by.re);
}

PK_INLINE factors splat_factor(const float *from) {
    return (factors){pk_splat(from[0]), pk_splat_pair(from + 1)};
}

PK_INLINE void tune_as(pk_iq_type type, pk_fir_tune job, factors within) {
    int64_t count = 2 * job.frames;
    int64_t at = 0;
    for (; count - at >= PK_LANES; at += PK_LANES, job.across += 3)
        pk_store(job.output + at, times(times(load_values(type, job.input, at, PK_LANES), within),
                                        splat_factor(job.across)));
    if (at < count)
        pk_store_part(job.output + at,
                      times(times(load_values(type, job.input, at, count - at), within),
                            splat_factor(job.across)),
                      pk_first_lanes(count - at));
}

void PK_NAME(pk_fir_run_tune)(const pk_fir_tune *job) {
    pk_vec table = pk_load(job->within);
    pk_vec first = pk_fma(pk_times_i(table), pk_splat(job->start[1]), table * job->start[0]);
    pk_bits even = pk_lane_numbers() & ~1;
    factors within = {pk_permute(first, even), pk_times_i(pk_permute(first, even + 1))};
    switch (job->type) {
    case PK_IQ_CI16:
        tune_as(PK_IQ_CI16, *job, within);
        break;
    case PK_IQ_CI8:
        tune_as(PK_IQ_CI8, *job, within);
        break;
    case PK_IQ_CU8:
        tune_as(PK_IQ_CU8, *job, within);
        break;
    default:
        tune_as(PK_IQ_NONE, *job, within);
    }
}
