#include "kernels/signal/fir_inline.h"

#include "common/integer.h"
#include "kernels/sliding/sweep_inline.h"
#include "kernels/vec/shuffle.h"

enum {
    TILE = PK_REGISTERS >= 32 ? 16 : 11, /* vectors */
    SMALL_TILE = 4,
    SWEEP_TAPS = 4,
    MOST_WAYS = 4,
    PHASES = 4,
    MOST_ROUNDS = 5
};

/* Each multiply-add waits for the one before it, so a small tile has several sets of sums, which
 * take turns. Returns the count of all its sums. */
PK_INLINE int sums_of(int vectors) {
    return vectors == TILE ? TILE : vectors == 1 ? 4 : 2 * vectors;
}

PK_INLINE void take_turns(int vectors, pk_vec *sums) {
    pk_vec before[TILE];
    PK_UNROLL
    for (int n = 0; n < sums_of(vectors); n++)
        before[n] = sums[n];
    PK_UNROLL
    for (int n = 0; n < sums_of(vectors); n++)
        sums[n] = before[(n + vectors) % sums_of(vectors)];
}

/* Taps a vector apart share their loads, so each sweep takes `taps` of those. */
PK_INLINE void sweeps(int vectors, bool partial, int taps, sweep loads, int64_t width,
                      pk_range firsts, pk_vec *sums) {
    loads.input += firsts.begin * width;
    loads.weights += firsts.begin;
    for (int64_t n = firsts.end - firsts.begin; n > 0; n--, loads.input += width, loads.weights++) {
        slide_vectors(PK_SLIDE_ROW, partial, 1, vectors, taps, 1, &loads, sums);
        take_turns(vectors, sums);
    }
}

/* Runs `ways` sweeps whose inputs are `lanes` apart, by shifting the first one's loads. */
PK_INLINE void joint_sweep(int taps, int ways, int lanes, const sweep *loads, int64_t apart,
                           pk_vec *sums) {
    int last = TILE + taps - 2;
    pk_vec weights[MOST_WAYS][2];
    PK_UNROLL
    for (int n = 0; n < ways * taps; n++)
        weights[n / taps][n % taps] =
            pk_splat(loads->weights[n / taps * apart + n % taps * loads->weight_step]);
    pk_vec next = pk_hold(pk_load(loads->input));
    PK_UNROLL
    for (int p = 0; p <= last; p++) {
        pk_vec first = next;
        if (p < last)
            next = pk_hold(pk_load(loads->input + (p + 1) * PK_LANES));
        PK_UNROLL
        for (int way = 0; way < ways; way++) {
            pk_vec x = way == 0   ? first
                       : p < last ? pk_shift_lanes(first, next, way * lanes)
                                  : pk_load(loads->input + p * PK_LANES + way * lanes);
            add_position(TILE, 1, taps, 1, p, x, weights[way], sums);
        }
    }
}

/* A sweep of a tap or two waits on its loads, most of which straddle cache lines. So neighbours
 * share them, through shuffles. This takes as many whole groups as `left` has. */
PK_INLINE void joint_sweeps(int taps, int ways, int lanes, sweep loads, int64_t width,
                            pk_range *left, pk_vec *sums) {
    int64_t apart = lanes >> __builtin_ctzll(width);
    for (; apart > 0 && left->end - left->begin >= ways * apart; left->begin += ways * apart) {
        sweep first = loads;
        first.input += left->begin * width;
        first.weights += left->begin;
        for (int64_t n = 0; n < apart; n++, first.input += width, first.weights++)
            joint_sweep(taps, ways, lanes, &first, apart, sums);
    }
}

PK_INLINE void sweeps_of(int vectors, int64_t taps, sweep loads, int64_t width, pk_range left,
                         pk_vec *sums) {
    bool widest = vectors == TILE && PK_LANES == 16; /* Only there is each shift one shuffle. */
    if (taps == 1) {
        if (widest) {
            joint_sweeps(1, MOST_WAYS, 2, loads, width, &left, sums);
            joint_sweeps(1, MOST_WAYS, 1, loads, width, &left, sums);
        }
        if (vectors == TILE && PK_LANES >= 8)
            joint_sweeps(1, 2, 4, loads, width, &left, sums);
        sweeps(vectors, false, 1, loads, width, left, sums);
    } else if (taps == 2) {
        if (widest)
            joint_sweeps(2, 2, 4, loads, width, &left, sums);
        sweeps(vectors, false, 2, loads, width, left, sums);
    } else if (taps == 3) {
        sweeps(vectors, false, 3, loads, width, left, sums);
    } else if (taps == SWEEP_TAPS) {
        sweeps(vectors, false, SWEEP_TAPS, loads, width, left, sums);
    }
}

/* Frames divide a vector here, and weight_step of them fill one. */
PK_INLINE void add_taps(int vectors, sweep loads, int64_t width, int64_t taps, pk_vec *sums) {
    int64_t period = loads.weight_step;
    while (taps > 0) {
        /* The last two rounds share their taps, since a sweep of one waits on its loads. */
        int64_t round = pk_min(taps, SWEEP_TAPS * period);
        if (taps > round && taps < round + 2 * period)
            round -= period;
        int64_t longer = round & (period - 1);
        for (int half = longer == 0; half < 2; half++)
            sweeps_of(vectors, (round >> __builtin_ctzll(period)) + 1 - half, loads, width,
                      half ? (pk_range){longer, period} : (pk_range){0, longer}, sums);
        loads.input += round * width;
        loads.weights += round;
        taps -= round;
    }
}

PK_INLINE void row_tile(int vectors, const pk_fir_row *job, int64_t at, int64_t lanes) {
    bool partial = vectors == 1;
    sweep loads = {.input = job->input + at,
                   .weights = job->weights,
                   .input_step = PK_LANES,
                   .weight_step = PK_LANES >> __builtin_ctzll(job->width),
                   .live = UINT32_MAX,
                   .low = pk_first_lanes(lanes)};
    pk_vec sums[TILE];
    PK_UNROLL
    for (int v = 0; v < sums_of(vectors); v++)
        sums[v] = pk_zero();
    bool shares = !partial && loads.weight_step * job->width == PK_LANES;
    for (loads.weights += job->imaginary;; loads.weights = job->weights) {
        if (shares)
            add_taps(vectors, loads, job->width, job->taps, sums);
        else
            sweeps(vectors, partial, 1, loads, job->width, (pk_range){0, job->taps}, sums);
        if (loads.weights == job->weights)
            break;
        PK_UNROLL
        for (int v = 0; v < sums_of(vectors); v++)
            sums[v] = pk_times_i(sums[v]);
    }
    PK_UNROLL
    for (int v = vectors; v < sums_of(vectors); v++)
        sums[v % vectors] += sums[v];
    pk_tile_shape tile = {1, vectors, partial ? PK_CUT_LAST : PK_CUT_NONE, 1, loads.low};
    float *to = job->output + at;
    pk_finish(tile, (pk_tile_place){job->adds ? to : NULL, 0, PK_LANES}, NULL,
              (pk_tile_place){to, 0, PK_LANES}, sums);
}

/* The sums of every fourth tap, from each of the first four, all for the same inputs. */
PK_INLINE void sum_phases(int rounds, int64_t rest, const float *input, const pk_vec *weights,
                          pk_vec *sums) {
    PK_UNROLL
    for (int n = 0; n < rounds * PHASES; n += PHASES) {
        pk_vec x = pk_hold(pk_load(input + n));
        PK_UNROLL
        for (int r = 0; r < PHASES; r++)
            sums[r] = pk_fma(x, weights[n + r], n ? sums[r] : pk_zero());
    }
    if (rest == 0)
        return;
    pk_vec x = pk_hold(pk_load(input + rounds * PHASES));
    PK_UNROLL
    for (int r = 0; r < PHASES - 1; r++)
        if (r < rest)
            sums[r] = pk_fma(x, weights[rounds * PHASES + r], sums[r]);
}

/* With about as many taps as lanes, sweeps need a shifted input for most products. Here
 * four taps share each input, and their sums are shifted instead. Returns the floats done. */
PK_INLINE int64_t row_by_phases(int rounds, const pk_fir_row *job) {
    int64_t rest = job->taps - rounds * PHASES;
    pk_vec weights[(MOST_ROUNDS + 1) * PHASES];
    pk_vec sums[PHASES];
    PK_UNROLL
    for (int k = 0; k < (rounds + 1) * PHASES - 1; k++)
        weights[k] = pk_splat(job->weights[pk_min(k, job->taps - 1)]);
    sum_phases(rounds, rest, job->input, weights, sums);
    int64_t at = 0;
    for (; job->frames - at > 2 * PK_LANES; at += PK_LANES) {
        pk_vec next[PHASES];
        sum_phases(rounds, rest, job->input + at + PK_LANES, weights, next);
        pk_store(job->output + at,
                 (sums[0] + pk_shift_lanes(sums[1], next[1], 1)) +
                     (pk_shift_lanes(sums[2], next[2], 2) + pk_shift_lanes(sums[3], next[3], 3)));
        PK_UNROLL
        for (int r = 0; r < PHASES; r++)
            sums[r] = next[r];
    }
    return at;
}

static int64_t short_row(const pk_fir_row *job) {
    if (PK_LANES < 16 || job->width > 1 || job->adds || job->frames < 2 * TILE * PK_LANES)
        return 0;
    switch (job->taps / PHASES) {
    case 2:
        return row_by_phases(2, job);
    case 3:
        return row_by_phases(3, job);
    case 4:
        return row_by_phases(4, job);
    case MOST_ROUNDS:
        return row_by_phases(MOST_ROUNDS, job);
    default:
        return 0;
    }
}

static void row(const pk_fir_row *given) {
    assert(given->taps >= 1 && given->width >= 1 && (!given->imaginary || given->width % 2 == 0));
    const pk_fir_row *job = (pk_fir_row[]){*given}; /* No store can change this copy. */
    int64_t count = job->frames * job->width;
    int64_t at = short_row(job);
    for (; count - at >= TILE * PK_LANES; at += TILE * PK_LANES)
        row_tile(TILE, job, at, PK_LANES);
    for (; count - at >= SMALL_TILE * PK_LANES; at += SMALL_TILE * PK_LANES)
        row_tile(SMALL_TILE, job, at, PK_LANES);
    for (; at < count; at += PK_LANES)
        row_tile(1, job, at, pk_min(PK_LANES, count - at));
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

const pk_fir_kernels PK_NAME(pk_fir) = {.tile = TILE * PK_LANES,
                                        .small_tile = SMALL_TILE * PK_LANES,
                                        .row = row,
                                        .dots = PK_NAME(pk_fir_run_dots),
                                        .slide = PK_NAME(pk_fir_run_slide),
                                        .tune = PK_NAME(pk_fir_run_tune),
                                        .add = add};
