#include "kernels/winograd/weights.h"

#include "kernels/vec/vec.h"

enum { MOST_VECTORS = 4 };

PK_INLINE void mix_vectors(int taps, int vectors, const pk_mix_job *job, int64_t at) {
    pk_vec weights[PK_MOST_MIXED_TAPS][MOST_VECTORS];
    PK_UNROLL
    for (int n = 0; n < taps * vectors; n++)
        weights[n / vectors][n % vectors] =
            pk_load(job->from + n / vectors * job->from_step + at + n % vectors * PK_LANES);
    float *to = job->to + at;
    for (int p = 0; p < job->points; p++, to += job->to_step) {
        pk_vec sums[MOST_VECTORS];
        PK_UNROLL
        for (int n = 0; n < taps * vectors; n++) {
            pk_vec factor = pk_splat(job->matrix[p][n / vectors]);
            int v = n % vectors;
            if (n < vectors)
                sums[v] = factor * weights[0][v];
            else
                sums[v] = pk_fma(factor, weights[n / vectors][v], sums[v]);
        }
        PK_UNROLL
        for (int v = 0; v < vectors; v++)
            pk_store(to + v * PK_LANES, sums[v]);
    }
}

/* Several vectors share each factor, as far as their taps fit the registers. */
PK_INLINE void mix_rows(int taps, pk_mix_job job) {
    int vectors = (taps + 2) * MOST_VECTORS <= PK_REGISTERS ? MOST_VECTORS
                  : (taps + 2) * 2 <= PK_REGISTERS          ? 2
                                                            : 1;
    int64_t at = 0;
    for (; at + vectors * PK_LANES <= job.width; at += vectors * PK_LANES)
        mix_vectors(taps, vectors, &job, at);
    for (; at < job.width; at += PK_LANES)
        mix_vectors(taps, 1, &job, at);
}

static void mix(const pk_mix_job *job) {
    assert(job->taps >= 1 && job->taps <= PK_MOST_MIXED_TAPS && job->width % PK_LANES == 0);
    PK_UNROLL
    for (int taps = 1; taps <= PK_MOST_MIXED_TAPS; taps++)
        if (taps == job->taps)
            mix_rows(taps, *job);
}

const pk_weights_kernels PK_NAME(pk_weights) = {.mix = mix};
