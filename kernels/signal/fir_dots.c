/* Filtering with the taps across the vectors, so that each output ends in a horizontal sum. */
#include "kernels/signal/fir_inline.h"

#include "common/integer.h"
#include "kernels/shared/chain.h"

enum {
    CHAINS = 4,
    PARTIAL_SUM = PK_SHORT_CHAIN * CHAINS * PK_LANES, /* This counts products. */
    BATCH = 4,                                        /* outputs that share a horizontal sum */
    CHAIN_VECTORS = 2 * PK_SHORT_CHAIN,
    TILE = PK_FIR_SLIDE_TILE,
    SMALL_TILE = 6,
    TAPS = PK_FIR_SLIDE_TAPS
};

/* The input and the weights of one output. */
typedef struct {
    const float *input, *weights;
    int64_t floats; /* of the input */
} window;

/* Steps from one output to the next. */
typedef struct {
    const float *input_end;
    int64_t phase;
    int64_t floats, phases; /* a whole step, but for the carry */
} cursor;

PK_INLINE cursor start_of(const pk_fir_dots *job) {
    int64_t frames = job->down < job->up ? 0 : pk_floor_div(job->down, job->up);
    return (cursor){job->input_end, job->phase, frames * job->width, job->down - frames * job->up};
}

PK_INLINE void step(const pk_fir_dots *job, int shift, cursor *at) {
    /* Unless the phase wraps, `wrapped` is huge. A minimum compiles to no branch. */
    uint64_t plain = at->phase + at->phases;
    uint64_t wrapped = at->phase + (at->phases - job->up);
    at->phase = (int64_t)(wrapped < plain ? wrapped : plain);
    at->input_end += at->floats + ((int64_t)(wrapped < plain) << shift);
}

PK_INLINE window next_window(const pk_fir_dots *job, int shift, cursor *at) {
    int64_t taps = job->taps + (at->phase < job->longer);
    window next = {at->input_end - (taps << shift),
                   job->weights_end + at->phase * job->phase_step - taps, taps << shift};
    step(job, shift, at);
    return next;
}

/* The weights for the floats from `at` on, in frames of 2^shift. */
PK_INLINE pk_vec load_weights(const float *weights, int64_t at, int shift) {
    pk_vec each = pk_load(weights + (at >> shift));
    return shift ? pk_permute(each, pk_lane_numbers() >> shift) : each;
}

/* Takes whole rounds of the chains, from `at` up to `end`. */
PK_INLINE pk_vec add_chains(const float *input, const float *weights, int64_t *at, int64_t end,
                            int shift) {
    pk_vec sums[CHAINS] = {0};
    while (end - *at >= CHAINS * PK_LANES) {
        PK_UNROLL
        for (int c = 0; c < CHAINS; c++, *at += PK_LANES)
            sums[c] = pk_fma(pk_load(input + *at), load_weights(weights, *at, shift), sums[c]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* The first lanes hold the sums for a frame. */
PK_INLINE pk_vec dot(const float *input, const float *weights, int64_t count, int shift) {
    pk_vec total = pk_zero();
    int64_t at = 0;
    if (count > PARTIAL_SUM) {
        pk_total chains = {{0}};
        while (count - at >= CHAINS * PK_LANES)
            pk_add_to_total(
                &chains, add_chains(input, weights, &at, pk_min(count, at + PARTIAL_SUM), shift));
        total = pk_round_total(&chains);
    } else if (count >= CHAINS * PK_LANES) {
        total = add_chains(input, weights, &at, count, shift);
    }
    for (; count - at >= PK_LANES; at += PK_LANES)
        total = pk_fma(pk_load(input + at), load_weights(weights, at, shift), total);
    if (at < count)
        total = pk_fma(pk_load_part(input + at, pk_first_lanes(count - at)),
                       load_weights(weights, at, shift), total);
    PK_UNROLL
    for (int distance = PK_LANES / 2; distance > 0; distance /= 2)
        if (distance >> shift)
            total += pk_permute(total, pk_lane_numbers() ^ distance);
    return total;
}

static void one_by_one(const pk_fir_dots *job, cursor at, int64_t first) {
    int shift = __builtin_ctzll(job->width);
    for (int64_t i = first; i < job->frames; i++) {
        window x = next_window(job, shift, &at);
        pk_vec sum = pk_zero();
        for (int64_t part = job->imaginary; x.floats > 0; part = 0) {
            sum += shift ? dot(x.input, x.weights + part, x.floats, shift)
                         : dot(x.input, x.weights, x.floats, 0);
            if (part == 0)
                break;
            sum = pk_times_i(sum);
        }
        pk_store_part(job->output + (i << shift), sum, pk_first_lanes(job->width));
    }
}

/* In each quad, a0 + a2, b0 + b2, a1 + a3 and b1 + b3. */
PK_INLINE pk_vec add_halves(pk_vec a, pk_vec b) {
    pk_zip(PK_WEAVE_FLOATS_IN_QUADS, a, b, &a, &b);
    return a + b;
}

/* Stores the sum of the quads of `a`, and if there are `both`, that of `b` after it. */
PK_INLINE void store_quad_sums(bool both, pk_vec a, pk_vec b, float *to) {
    PK_UNROLL
    for (int turn = 0; turn < PK_QUADS / 2; turn++) {
        pk_unzip(PK_WEAVE_QUADS, a, b, &a, &b);
        a = b = a + b;
    }
    const pk_vec sums[] = {a, b};
    memcpy(to, sums, (size_t)(1 + both) * PK_QUAD_BYTES);
}

/* Stores the horizontal sums of a batch of vectors, as frames of 2^shift floats. */
PK_INLINE void store_batch(int shift, const pk_vec *sums, float *to) {
    pk_vec even;
    pk_vec odd;
    pk_zip(PK_WEAVE_FLOATS_IN_QUADS, add_halves(sums[0], sums[2]), add_halves(sums[1], sums[3]),
           &even, &odd);
    if (shift == 0) {
        store_quad_sums(false, even + odd, even + odd, to);
        return;
    }
    pk_zip(PK_WEAVE_FLOATS_IN_QUADS, even, odd, &even, &odd);
    store_quad_sums(true, even, odd, to);
}

/* A batch takes all its windows to be as long as the longest. A shorter one has a zero weight for
 * its oldest frame, and does not load that. */
typedef struct {
    const float *input[BATCH], *weights[BATCH];
    const pk_part *first[BATCH]; /* the lanes to load of the first vector */
} batch;

/* The last vector of a window starts at float `last`, and has those lanes. */
PK_INLINE void add_batch(int shift, const batch *four, int64_t part, int64_t last, pk_part lanes,
                         pk_vec *sums) {
    PK_UNROLL
    for (int b = 0; b < BATCH; b++)
        sums[b] = pk_fma(pk_load_part(four->input[b], *four->first[b]),
                         load_weights(four->weights[b] + part, 0, shift), sums[b]);
    if (last == 0)
        return;
    for (int64_t at = PK_LANES; at < last; at += PK_LANES) {
        PK_UNROLL
        for (int b = 0; b < BATCH; b++)
            sums[b] = pk_fma(pk_load(four->input[b] + at),
                             load_weights(four->weights[b] + part, at, shift), sums[b]);
    }
    PK_UNROLL
    for (int b = 0; b < BATCH; b++)
        sums[b] = pk_fma(pk_load_part(four->input[b] + last, lanes),
                         load_weights(four->weights[b] + part, last, shift), sums[b]);
}

/* Returns the outputs done. */
PK_INLINE int64_t by_batches(int shift, const pk_fir_dots *given, cursor *next) {
    const pk_fir_dots job = *given; /* No store can change these copies. */
    cursor at = *next;
    int64_t taps = job.taps + (job.longer > 0);
    int64_t floats = taps << shift;
    int64_t last = (floats - 1) & -PK_LANES;
    const pk_part first[] = {pk_lanes_between((taps - job.taps) << shift, pk_min(floats, PK_LANES)),
                             pk_first_lanes(pk_min(floats, PK_LANES))};
    const float *weights = job.weights_end - taps;
    at.input_end -= floats;
    int64_t done = 0;
    for (; job.frames - done >= BATCH; done += BATCH) {
        batch four;
        pk_vec sums[BATCH];
        PK_UNROLL
        for (int b = 0; b < BATCH; b++) {
            four.input[b] = at.input_end;
            four.weights[b] = weights + at.phase * job.phase_step;
            four.first[b] = first + (at.phase < job.longer);
            step(&job, shift, &at);
            sums[b] = pk_zero();
        }
        if (shift && job.imaginary) {
            add_batch(shift, &four, job.imaginary, last, pk_first_lanes(floats - last), sums);
            PK_UNROLL
            for (int b = 0; b < BATCH; b++)
                sums[b] = pk_times_i(sums[b]);
        }
        add_batch(shift, &four, 0, last, pk_first_lanes(floats - last), sums);
        store_batch(shift, sums, job.output + (done << shift));
    }
    at.input_end += floats;
    *next = at;
    return done;
}

void PK_NAME(pk_fir_run_dots)(const pk_fir_dots *job) {
    assert(PK_LANES % job->width == 0 && job->phase >= 0 && job->phase < job->up);
    cursor at = start_of(job);
    int64_t done = 0;
    if (job->taps > 0 && job->width <= 2 && job->taps * job->width <= CHAIN_VECTORS * PK_LANES)
        done = job->width == 1 ? by_batches(0, job, &at) : by_batches(1, job, &at);
    if (done < job->frames)
        one_by_one(job, at, done);
}

/* The windows of a tile's outputs lie `period` floats apart. A column is the vectors at one offset
 * in each period of a window. Along it, the weights slide over the outputs. */
typedef struct {
    window first;
    int64_t period;
    int shift;
} slide;

/* Each multiply-add waits for the one before it. A small tile has too few sums to hide that, so
 * each of its sweeps starts its `own`, and adds them at the end. */
PK_INLINE void add_product(int outputs, int taps, int t, pk_vec x, pk_vec weight, pk_vec *own,
                           pk_vec *sum) {
    bool is_apart = taps > 1 && outputs <= SMALL_TILE;
    if (!is_apart)
        *sum = pk_fma(x, weight, *sum);
    else if (t == 0)
        *own = x * weight;
    else
        *own = pk_fma(x, weight, *own);
    if (is_apart && t == taps - 1)
        *sum += *own;
}

/* Loads `taps` vectors of a column's weights, with zeros past those lanes. */
PK_INLINE void load_column(int taps, const slide *tile, int64_t at, int64_t lanes,
                           pk_vec *weights) {
    const float *from = tile->first.weights + (at >> tile->shift);
    PK_UNROLL
    for (int t = 0; t < TAPS; t++)
        weights[t] = pk_load(t < taps ? pk_walk(&from, tile->period >> tile->shift, t) : from);
    if (tile->shift) {
        PK_UNROLL
        for (int t = 0; t < TAPS; t++)
            weights[t] = pk_permute(weights[t], pk_lane_numbers() >> 1);
    }
    if (taps > 1 && lanes < PK_LANES) {
        PK_UNROLL
        for (int t = 0; t < TAPS; t++)
            weights[t] = (pk_vec)((pk_bits)weights[t] & (pk_lane_numbers() < (int32_t)lanes));
    }
}

/* Adds the products of `taps` vectors of a column, from float `at` of the windows on. The last
 * column of a period has fewer `lanes`, and so has the end of a window. The loops have the largest
 * tile's bounds, for Clang's sake: see vec.h. */
PK_INLINE void sweep(int outputs, int taps, const slide *tile, int64_t at, int64_t lanes,
                     pk_vec *sums) {
    pk_vec weights[TAPS];
    pk_vec own[TILE];
    load_column(taps, tile, at, lanes, weights);
    const float *from = tile->first.input + at;
    PK_UNROLL
    for (int position = 0; position < TILE + TAPS - 1; position++)
        if (position < outputs + taps - 1) {
            pk_vec x = pk_hold(pk_load_if(taps == 1, pk_walk(&from, tile->period, position),
                                          pk_first_lanes(lanes)));
            PK_UNROLL
            for (int t = 0; t < TAPS; t++)
                if (t < taps && t <= position && position - t < outputs)
                    add_product(outputs, taps, t, x, weights[t], &own[position - t],
                                &sums[position - t]);
        }
}

/* Adds columns to the sums, from the one at float `column`, until the chains are long. Returns the
 * next column. */
PK_INLINE int64_t add_columns(int outputs, const slide *tile, int64_t column, pk_vec *sums) {
    int64_t floats = tile->first.floats;
    int64_t period = tile->period;
    for (int64_t terms = 0; column < period && terms < CHAIN_VECTORS; column += PK_LANES) {
        int64_t lanes = pk_min(PK_LANES, period - column);
        int64_t at = column;
        for (; at + (TAPS - 1) * period + PK_LANES <= floats; at += TAPS * period, terms += TAPS)
            sweep(outputs, TAPS, tile, at, lanes, sums);
        if (at + period + PK_LANES <= floats) {
            sweep(outputs, 2, tile, at, lanes, sums);
            at += 2 * period;
            terms += 2;
        }
        for (; at < floats; at += period, terms++)
            sweep(outputs, 1, tile, at, pk_min(lanes, floats - at), sums);
    }
    return column;
}

/* Sets a vector for each output, whose lanes add up to it. */
PK_INLINE void sum_tile_of(int outputs, const slide *given, pk_vec *totals) {
    const slide tile = *given;
    int64_t column = 0;
    do {
        bool adds = column > 0;
        pk_vec sums[TILE];
        PK_UNROLL
        for (int n = 0; n < TILE; n++)
            sums[n] = pk_zero();
        column = add_columns(outputs, &tile, column, sums);
        if (adds) {
            PK_UNROLL
            for (int n = 0; n < TILE; n++)
                if (n < outputs)
                    sums[n] += totals[n];
        }
        PK_UNROLL
        for (int n = 0; n < TILE; n++)
            if (n < BATCH || outputs > BATCH) /* whole batches */
                totals[n] = sums[n];
    } while (column < tile.period);
}

static void sum_tile(int64_t outputs, const slide *tile, pk_vec *totals) {
    switch (outputs) {
    case 1:
        sum_tile_of(1, tile, totals);
        break;
    case 2:
        sum_tile_of(2, tile, totals);
        break;
    case 3:
        sum_tile_of(3, tile, totals);
        break;
    case 4:
        sum_tile_of(4, tile, totals);
        break;
    case 5:
        sum_tile_of(5, tile, totals);
        break;
    case 6:
        sum_tile_of(6, tile, totals);
        break;
    case 7:
        sum_tile_of(7, tile, totals);
        break;
    default:
        sum_tile_of(TILE, tile, totals);
    }
}

/* Computes a tile's outputs, which go `apart` frames apart. */
PK_INLINE void run_tile(int64_t outputs, const slide *tile, int64_t imaginary, float *to,
                        int64_t apart) {
    pk_vec totals[TILE];
    sum_tile(outputs, tile, totals);
    if (imaginary) {
        pk_vec others[TILE];
        slide other = *tile;
        other.first.weights += imaginary;
        sum_tile(outputs, &other, others);
        for (int n = 0; n < outputs; n++)
            totals[n] += pk_times_i(others[n]);
    }
    int shift = tile->shift;
    int64_t n = 0;
    for (; apart == 1 && outputs - n >= BATCH; n += BATCH)
        store_batch(shift, totals + n, to + (n << shift));
    for (float frames[2 * BATCH]; n < outputs; n++) {
        if (n % BATCH == 0)
            store_batch(shift, totals + n, frames);
        if (shift)
            memcpy(to + 2 * n * apart, frames + 2 * (n % BATCH), 2 * sizeof *to);
        else
            to[n * apart] = frames[n % BATCH];
    }
}

void PK_NAME(pk_fir_run_slide)(const pk_fir_dots *job, int64_t spacing) {
    slide tile = {.period = spacing * job->down * job->width, .shift = job->width == 2};
    assert(job->width <= 2 && tile.period >= PK_LANES);
    assert(job->taps * job->width <= PK_FIR_SLIDE_PERIODS * tile.period);
    int64_t apart = spacing * job->up;
    int64_t least = pk_floor_div(job->frames, apart);
    cursor at = start_of(job);
    for (int64_t first = 0; first < pk_min(apart, job->frames); first++) {
        tile.first = next_window(job, tile.shift, &at);
        int64_t count = least + (first + least * apart < job->frames);
        for (int64_t done = 0, outputs = 0; done < count; done += outputs) {
            int64_t left = count - done;
            outputs = left <= TILE ? left : left < TILE + BATCH ? (left + 1) / 2 : TILE;
            run_tile(outputs, &tile, job->imaginary,
                     job->output + (first + done * apart) * job->width, apart);
            tile.first.input += outputs * tile.period;
        }
    }
}
