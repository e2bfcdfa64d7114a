#include "src/fft/edge.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/fir.h"
#include "src/fft/guard.h"
#include "src/geometry/axis.h"

/* The shares of a round's time that go to copying its samples, and to adding its outputs. */
static const double COPY_SHARE = 0.1, ADD_SHARE = 0.05;

static int64_t block_of(const pk_edge_job *job) {
    return job->ring.width == 2 ? job->transform->floats / 4 : job->transform->floats / 2;
}

static int64_t taps_of(const pk_edge_job *job, int64_t row) {
    return job->phases == 1 ? job->taps : pk_ceil_div(job->taps - row % job->phases, job->phases);
}

/* Counts the partitions that hold some of a row's taps. */
static int64_t used_partitions(const pk_edge_job *job, int64_t row) {
    int64_t block = block_of(job);
    int64_t first_tap = job->output_time - job->now + block;
    return pk_clamp(pk_ceil_div(taps_of(job, row) - first_tap, block), 0,
                    pk_range_size(job->partitions));
}

static pk_range samples_of(const pk_edge_job *job, int64_t partition) {
    int64_t block = block_of(job);
    return (pk_range){job->now - (partition + 2) * block, job->now - partition * block};
}

/* Finds the round that starts where this one ends, in its partition. There is none when only zeros
 * remain. */
static bool continue_partition(const pk_edge_job *job, const pk_edge *edge, pk_edge_round *round) {
    int64_t block = block_of(job);
    int64_t taps = taps_of(job, round->row);
    if (round->outputs.end == block || round->partition >= used_partitions(job, round->row))
        return false;
    pk_range seen = samples_of(job, round->partition);
    seen.begin = pk_max(seen.begin, job->output_time + round->outputs.end - taps + 1);
    float peak = pk_ring_peak(&job->ring, seen);
    if (peak == 0)
        return false;
    float limit = pk_fft_quiet_limit(peak, edge->spread);
    int64_t end = limit < edge->held
                      ? block
                      : pk_ring_last_above(&job->ring, seen, limit) + taps - job->output_time;
    round->outputs = (pk_range){round->outputs.end, pk_min(end, block)};
    round->from = seen.begin;
    return true;
}

static bool next_round(const pk_edge_job *job, const pk_edge *edge, pk_edge_round *round) {
    int64_t first = pk_range_size(job->partitions) - edge->left_out;
    while (round->row < job->rows && !continue_partition(job, edge, round)) {
        bool more = round->partition + 1 < used_partitions(job, round->row);
        *round = (pk_edge_round){round->row + !more, more ? round->partition + 1 : first};
    }
    return round->row < job->rows;
}

void pk_edge_plan(const pk_edge_job *job, float spread, pk_edge *edge) {
    int64_t block = block_of(job);
    int64_t used = used_partitions(job, 0);
    /* Every output's window holds all the samples from this time on. */
    int64_t common = job->output_time + block - taps_of(job, job->phases - 1);
    int64_t oldest = samples_of(job, used - 1).begin;
    *edge = (pk_edge){.spread = spread};
    if (used == 0 || oldest >= common)
        return;
    edge->held = pk_ring_peak(&job->ring, (pk_range){common, job->now});
    if (pk_ring_peak(&job->ring, (pk_range){oldest, common}) <= edge->held * spread)
        return;
    int64_t inner = pk_max(0, (job->now - common) / block - 1);
    edge->left_out = pk_range_size(job->partitions) - inner;
    edge->round.partition = inner;
    for (pk_edge_round round = edge->round; next_round(job, edge, &round);)
        edge->rounds++;
}

/* The part of `count` items that falls between two shares of the time, which may lie outside 0
 * to 1. */
static pk_range part_of(int64_t count, double from, double to) {
    return (pk_range){(int64_t)((double)count * fmin(1, fmax(0, from))),
                      (int64_t)((double)count * fmin(1, fmax(0, to)))};
}

static void copy_samples(const pk_edge_job *job, const pk_edge_round *round, pk_range frames) {
    int64_t start = samples_of(job, round->partition).begin;
    int64_t block = block_of(job);
    size_t frame_bytes = (size_t)job->ring.width * sizeof(float);
    for (int64_t at = frames.begin, end = 0; at < frames.end; at = end) {
        bool kept = start + at >= round->from;
        end = pk_min(frames.end, kept ? pk_round_down(at, block) + block : round->from - start);
        float *to = job->window + at * job->ring.width;
        if (kept)
            memcpy(to, pk_ring_at(&job->ring, start + at), (size_t)(end - at) * frame_bytes);
        else
            memset(to, 0, (size_t)(end - at) * frame_bytes);
    }
}

/* Filters the window through the round's partition, and overwrites it with the outputs. */
static void filter_samples(const pk_edge_job *job, const pk_edge_round *round, double from,
                           double to) {
    const pk_transform *transform = job->transform;
    pk_fft_job alone =
        pk_fft_job_over(transform, job->ring.width, job->window, job->window + transform->floats);
    alone.taps.data = pk_plane(job->spectra, round->row);
    int64_t partition = job->partitions.begin + round->partition;
    alone.partitions = (pk_range){partition, partition + 1};
    alone.output.data = job->window;
    alone.kept = (pk_range){transform->floats / 2, transform->floats};
    int64_t first = pk_steps_due(transform, 0, from);
    pk_transform_run(transform, &alone, (pk_range){first, pk_steps_due(transform, first, to)},
                     PK_FFT_ANALYSE | PK_FFT_SYNTHESISE);
}

/* Does the work that falls between two shares of a round's time. */
static void run_round(const pk_edge_job *job, const pk_edge_round *round, double from, double to) {
    double filter_share = 1 - COPY_SHARE - ADD_SHARE;
    copy_samples(job, round, part_of(2 * block_of(job), from / COPY_SHARE, to / COPY_SHARE));
    filter_samples(job, round, (from - COPY_SHARE) / filter_share,
                   (to - COPY_SHARE) / filter_share);
    pk_range added = part_of(pk_range_size(round->outputs), 1 - (1 - from) / ADD_SHARE,
                             1 - (1 - to) / ADD_SHARE);
    int64_t at = (round->outputs.begin + added.begin) * job->ring.width;
    job->ring.kernels->fir->add(pk_plane(job->output, round->row) + at, job->window + at,
                                pk_range_size(added) * job->ring.width);
}

void pk_edge_advance(const pk_edge_job *job, pk_edge *edge, double share) {
    double goal = (double)edge->rounds * fmin(1, share);
    while (edge->done < goal) {
        double whole = floor(edge->done);
        double end = fmin(goal, whole + 1);
        if (edge->done == whole)
            next_round(job, edge, &edge->round);
        run_round(job, &edge->round, edge->done - whole, end - whole);
        edge->done = end;
    }
}
