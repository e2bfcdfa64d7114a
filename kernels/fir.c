#include "kernels/fir.h"

#include "kernels/integer.h"
#include "kernels/sweep.h"
#include "kernels/vec/shuffle.h"

enum {
    TILE = PK_REGISTERS >= 32 ? 16 : 12, /* vectors */
    SMALL_TILE = 4,
    SWEEP_TAPS = PK_REGISTERS >= 32 ? 4 : 3,
    CHAINS = 4,
    PARTIAL_SUM = 256 * CHAINS * PK_LANES /* products, so that long sums stay accurate */
};

/* Taps a vector apart share their loads, so each sweep takes `taps` of those. */
PK_INLINE void sweeps(int vectors, bool partial, int taps, sweep loads, pk_range firsts,
                      pk_vec *sums) {
    loads.input += firsts.begin;
    loads.weights += firsts.begin;
    for (int64_t n = firsts.end - firsts.begin; n > 0; n--, loads.input++, loads.weights++)
        slide(PK_SLIDE_ROW, partial, vectors, taps, &loads, sums);
}

/* A sweep of a tap or two waits on its loads, most of which straddle cache lines. So sweeps that
 * lie `apart` share them, through a shuffle. Of at most twice that many, it leaves the unpaired. */
PK_INLINE void twin_sweeps(int taps, int apart, sweep loads, pk_range *left, pk_vec *sums) {
    int64_t end = pk_min(left->end, left->begin + apart);
    int last = TILE + taps - 2;
    for (; left->begin + apart < left->end; left->begin++) {
        const float *from = loads.input + left->begin;
        pk_vec weights[2][2];
        PK_UNROLL
        for (int t = 0; t < taps; t++) {
            weights[0][t] = pk_splat(loads.weights[left->begin + t * PK_LANES]);
            weights[1][t] = pk_splat(loads.weights[left->begin + t * PK_LANES + apart]);
        }
        pk_vec next = pk_hold(pk_load(from));
        PK_UNROLL
        for (int p = 0; p <= last; p++) {
            pk_vec x = next;
            next = pk_hold(pk_load(from + p * PK_LANES + (p < last ? PK_LANES : apart)));
            add_position(TILE, taps, p, x, weights[0], sums);
            add_position(TILE, taps, p, p < last ? pk_shift_lanes(x, next, apart) : next,
                         weights[1], sums);
        }
    }
    left->end = end;
}

PK_INLINE void sweeps_of(int vectors, int64_t taps, sweep loads, pk_range left, pk_vec *sums) {
    bool wide = vectors == TILE && PK_LANES == 16;
    if (taps == 1) {
        if (vectors == TILE && PK_LANES >= 8)
            twin_sweeps(1, PK_LANES / 2, loads, &left, sums);
        if (wide) {
            twin_sweeps(1, 4, loads, &left, sums);
            twin_sweeps(1, 2, loads, &left, sums);
        }
        sweeps(vectors, false, 1, loads, left, sums);
    } else if (taps == 2) {
        if (wide)
            twin_sweeps(2, PK_LANES / 2, loads, &left, sums);
        sweeps(vectors, false, 2, loads, left, sums);
    } else if (taps == 3) {
        sweeps(vectors, false, 3, loads, left, sums);
    } else if (taps == 4 && SWEEP_TAPS == 4) {
        sweeps(vectors, false, SWEEP_TAPS, loads, left, sums);
    }
}

PK_INLINE void add_taps(int vectors, sweep loads, int64_t taps, pk_vec *sums) {
    while (taps > 0) {
        /* The last two rounds share their taps, since a sweep of one waits on its loads. */
        int64_t round = pk_min(taps, SWEEP_TAPS * PK_LANES);
        if (taps > round && taps < round + 2 * PK_LANES)
            round = (SWEEP_TAPS - 1) * PK_LANES;
        int64_t longer = round % PK_LANES;
        for (int half = longer == 0; half < 2; half++)
            sweeps_of(vectors, round / PK_LANES + 1 - half, loads,
                      half ? (pk_range){longer, PK_LANES} : (pk_range){0, longer}, sums);
        loads.input += round;
        loads.weights += round;
        taps -= round;
    }
}

PK_INLINE void row_tile(int vectors, const pk_fir_row *job, int64_t at, int64_t width) {
    bool partial = vectors == 1;
    sweep loads = {.input = job->input + at,
                   .weights = job->weights,
                   .input_step = PK_LANES,
                   .weight_step = PK_LANES,
                   .live = UINT32_MAX,
                   .low = pk_first_lanes(width)};
    pk_vec sums[TILE];
    PK_UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = pk_zero();
    if (partial)
        sweeps(1, true, 1, loads, (pk_range){0, job->taps}, sums);
    else
        add_taps(vectors, loads, job->taps, sums);
    float *to = job->output + at;
    if (job->adds) {
        PK_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] += pk_load_if(partial, to + v * PK_LANES, loads.low);
    }
    PK_UNROLL
    for (int v = 0; v < vectors; v++)
        pk_store_if(partial, to + v * PK_LANES, sums[v], loads.low);
}

static void row(const pk_fir_row *job) {
    int64_t at = 0;
    for (; job->count - at >= TILE * PK_LANES; at += TILE * PK_LANES)
        row_tile(TILE, job, at, PK_LANES);
    for (; job->count - at >= SMALL_TILE * PK_LANES; at += SMALL_TILE * PK_LANES)
        row_tile(SMALL_TILE, job, at, PK_LANES);
    for (; at < job->count; at += PK_LANES)
        row_tile(1, job, at, pk_min(PK_LANES, job->count - at));
}

PK_INLINE float sum_of_lanes(pk_vec x) {
    PK_UNROLL
    for (int distance = PK_LANES / 2; distance > 0; distance /= 2)
        x += pk_permute(x, pk_lane_numbers() ^ distance);
    return x[0];
}

PK_INLINE float dot(const float *a, const float *b, int64_t count) {
    pk_vec total = pk_zero();
    int64_t at = 0;
    while (count - at >= CHAINS * PK_LANES) {
        pk_vec sums[CHAINS] = {0};
        for (int64_t end = pk_min(count, at + PARTIAL_SUM); end - at >= CHAINS * PK_LANES;) {
            PK_UNROLL
            for (int c = 0; c < CHAINS; c++, at += PK_LANES)
                sums[c] = pk_fma(pk_load(a + at), pk_load(b + at), sums[c]);
        }
        total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (; count - at >= PK_LANES; at += PK_LANES)
        total = pk_fma(pk_load(a + at), pk_load(b + at), total);
    if (at < count) {
        pk_part rest = pk_first_lanes(count - at);
        total = pk_fma(pk_load_part(a + at, rest), pk_load_part(b + at, rest), total);
    }
    return sum_of_lanes(total);
}

static void dots(const pk_fir_dots *job) {
    int64_t samples = pk_floor_div(job->down, job->up);
    int64_t phases = job->down - samples * job->up;
    int64_t phase = job->phase;
    for (int64_t i = 0, at = 0; i < job->count; i++) {
        int64_t taps = job->taps + (phase < job->longer);
        float sum = job->adds ? job->output[i] : 0;
        if (taps > 0)
            sum += dot(job->input_end + at - taps,
                       job->weights_end + phase * job->phase_step - taps, taps);
        job->output[i] = sum;
        bool wraps = phase + phases >= job->up;
        phase += wraps ? phases - job->up : phases;
        at += samples + wraps;
    }
}

static void add(float *to, const float *from, int64_t count) {
    int64_t at = 0;
    for (; count - at >= PK_LANES; at += PK_LANES)
        pk_store(to + at, pk_load(to + at) + pk_load(from + at));
    if (at < count) {
        pk_part rest = pk_first_lanes(count - at);
        pk_store_part(to + at, pk_load_part(to + at, rest) + pk_load_part(from + at, rest), rest);
    }
}

static bool all_finite(const float *samples, int64_t count) {
    pk_bits largest[CHAINS] = {0};
    int64_t at = 0;
    while (count - at >= CHAINS * PK_LANES) {
        PK_UNROLL
        for (int c = 0; c < CHAINS; c++, at += PK_LANES)
            largest[c] = pk_max_bits(largest[c], pk_magnitude(pk_load(samples + at)));
    }
    pk_bits all =
        pk_max_bits(pk_max_bits(largest[0], largest[1]), pk_max_bits(largest[2], largest[3]));
    for (; at < count; at += PK_LANES) {
        pk_part part = pk_first_lanes(pk_min(PK_LANES, count - at));
        all = pk_max_bits(all, pk_magnitude(pk_load_part(samples + at, part)));
    }
    return !pk_any(all >= pk_magnitude(pk_splat(__builtin_inff())));
}

const pk_fir_kernels PK_NAME(pk_fir) = {.tile = TILE * PK_LANES,
                                        .small_tile = SMALL_TILE * PK_LANES,
                                        .row = row,
                                        .dots = dots,
                                        .add = add,
                                        .all_finite = all_finite};
