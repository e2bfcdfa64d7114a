/* Keeps a loud sample's rounding error out of the outputs that do not depend on it, in a
 * partitioned filter.
 *
 * The samples that most partitions transform lie in the window of every output that they serve, so
 * their rounding errors stay there too. Only the last two or three partitions, the edge, also
 * transform samples that have left those windows or leave them during the block. When such a sample
 * is far louder than all that remain (see guard.h), the job leaves the edge out. Each of its
 * partitions is then added in rounds: a round serves a run of outputs, with zeros in place of the
 * samples that the first of them no longer sees. The rounds can be spread over time, as a job can.
 */
#ifndef PK_FFT_EDGE_H
#define PK_FFT_EDGE_H

#include "src/fft/ring.h"
#include "src/fft/transform.h"

/* One job of uniform partitions, each of half the transform's frames. */
typedef struct pk_edge_job {
    pk_ring ring;
    const pk_transform *transform;
    int64_t now;          /* the end of the newest partition's samples */
    int64_t output_time;  /* the time of the first output */
    int64_t taps, phases; /* the filter's; phase p has the taps p, p + phases, and so on */
    int64_t rows;         /* the outputs: every phase of each filter that the samples go through */
    pk_range partitions;  /* the job's, among those of the spectra */
    pk_planes spectra, output; /* as the job's taps and output */
    float *window;             /* scratch of twice the transform's floats, kept between calls */
} pk_edge_job;

typedef struct pk_edge_round {
    int64_t row, partition;
    pk_range outputs; /* of the block */
    int64_t from;     /* the time of the oldest sample that is kept */
} pk_edge_round;

/* How a job treats its edge. All zeros means that it runs every partition as usual. */
typedef struct pk_edge {
    int64_t left_out; /* the partitions, at the end, that the job must leave out */
    float held;       /* a magnitude that every output's window holds */
    float spread;
    int64_t rounds;
    double done; /* the rounds finished, plus the finished share of the current one */
    pk_edge_round round;
} pk_edge;

/* A quick test that a job needs no plan, given the times of its samples that not every output sees.
 * It compares a few grains' peaks, and so may fail where a plan would find nothing to do. */
static inline bool pk_edge_is_plain(const pk_ring *ring, pk_range leaving, int64_t now,
                                    float spread) {
    enum { MOST_GRAINS = 8 };
    if (leaving.end > now - ring->grain || leaving.end - leaving.begin > MOST_GRAINS * ring->grain)
        return false;
    float limit = *pk_ring_peak_at(ring, now - 1) * spread;
    for (int64_t time = leaving.begin; time < leaving.end; time += ring->grain)
        if (*pk_ring_peak_at(ring, time) > limit)
            return false;
    return true;
}

/* Decides how a job is to be done, before it starts. */
void pk_edge_plan(const pk_edge_job *job, float spread, pk_edge *edge);

/* Goes on until that share of the rounds is done. The job itself must have finished. */
void pk_edge_advance(const pk_edge_job *job, pk_edge *edge, double share);

#endif
