/* What the pooling kernels share: their checks, the operators, and the arithmetic of bytes. */
#ifndef PK_KERNELS_POOL_SHARED_INLINE_H
#define PK_KERNELS_POOL_SHARED_INLINE_H

#include "common/integer.h"
#include "kernels/elementwise/elementary_inline.h"
#include "kernels/pool/pool.h"
#include "kernels/vec/reduce.h"

enum { TILE = PK_POOL_TILE };

/* A loop whose outputs have no indices and one divisor. */
typedef struct {
    int64_t count, in, out;
} loop;

/* |x|^power. */
pk_vec PK_NAME(pk_pool_power)(pk_vec x, float power);

void PK_NAME(pk_pool_sweep)(const pk_pool_job *job);
void PK_NAME(pk_pool_stream)(const pk_pool_job *job);
void PK_NAME(pk_pool_squares)(const pk_pool_job *job);
void PK_NAME(pk_pool_columns)(const pk_pool_job *job);
void PK_NAME(pk_pool_shuffle)(const pk_pool_job *job);

PK_INLINE int64_t size_of(pk_type type) {
    return type == PK_FLOAT32 ? sizeof(float) : 1;
}

/* Signed bytes are pooled as unsigned ones, with this bit flipped. */
PK_INLINE int32_t sign_bit(pk_type type) {
    return type == PK_INT8 ? 0x80 : 0;
}

/* What every kernel needs of a job. */
PK_INLINE bool is_sound(const pk_pool_job *job) {
    return job->taps > 0 && job->taps <= PK_POOL_MAX_TAPS && job->tap_at[0] == 0 &&
           job->lanes.out == 1 && (job->run == 1 || job->kernel == PK_POOL_RUNS);
}

PK_INLINE bool is_plain_max_or_sum(const pk_pool_job *job) {
    return job->op <= PK_REDUCE_SUM && pk_pool_is_plain(job) && job->lanes.in == 1;
}

PK_INLINE pk_vec identity(pk_pool_op op) {
    return pk_splat(pk_pool_takes_max(op) ? -INFINITY : 0);
}

PK_INLINE pk_vec combine(pk_pool_op op, pk_vec total, pk_vec x) {
    if (pk_pool_takes_max(op))
        return pk_max_keeping_nan(total, x);
    return total + x;
}

PK_INLINE pk_vec term(pk_pool_op op, const pk_pool_job *job, pk_vec x) {
    if (op != PK_REDUCE_POWERS)
        return x;
    if (job->power == 2)
        return x * x;
    return PK_NAME(pk_pool_power)(x, job->power);
}

/* The total of an 8-bit window whose taps all hold the zero point. */
PK_INLINE float total_of_zeros(const pk_pool_job *job) {
    int64_t terms = pk_pool_takes_max(job->op) ? 1 : job->taps * job->run;
    return (float)((job->in_zero_point + sign_bit(job->in_type)) * terms);
}

PK_INLINE pk_vec saturate(const pk_pool_job *job, pk_vec x) {
    float lowest = (float)(-sign_bit(job->out_type) - job->finish.zero_point);
    return pk_at_most(pk_at_least(x, pk_splat(lowest)), pk_splat(lowest + 255));
}

/* The output's byte, in the low bits of each lane. */
PK_INLINE pk_bits quantize(const pk_pool_job *job, pk_vec x) {
    return (pk_bits)(saturate(job, x) + PK_ROUNDER) + job->finish.zero_point;
}

PK_INLINE pk_vec load_bytes(int32_t flip, const char *from, int64_t count) {
    return __builtin_convertvector(pk_load_widened(from, count) ^ flip, pk_vec);
}

#endif
