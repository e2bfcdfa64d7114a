#include "kernels/signal/fft_layout_inline.h"

#include "common/integer.h"
#include "kernels/vec/hold.h"

typedef struct {
    pk_vec re, im;
} pair;

/* c - a * b */
PK_INLINE pk_vec fnma(pk_vec a, pk_vec b, pk_vec c) {
    return pk_fma(-a, b, c);
}

PK_INLINE pair load(const float *from) {
    return (pair){pk_hold(pk_load(from)), pk_hold(pk_load(from + PK_LANES))};
}

PK_INLINE void store(float *to, pair x) {
    pk_store(to, x.re);
    pk_store(to + PK_LANES, x.im);
}

PK_INLINE void load_all(int count, const float *from, int64_t step, pair *x) {
    PK_UNROLL
    for (int k = 0; k < count; k++)
        x[k] = load(from + k * step);
}

PK_INLINE void store_all(int count, float *to, int64_t step, const pair *x) {
    PK_UNROLL
    for (int k = 0; k < count; k++)
        store(to + k * step, x[k]);
}

PK_INLINE pair add(pair a, pair b) {
    return (pair){a.re + b.re, a.im + b.im};
}

PK_INLINE pair subtract(pair a, pair b) {
    return (pair){a.re - b.re, a.im - b.im};
}

PK_INLINE pair times(pair a, pair w) {
    return (pair){fnma(a.im, w.im, a.re * w.re), pk_fma(a.im, w.re, a.re * w.im)};
}

PK_INLINE pair times_conjugate(pair a, pair w) {
    return (pair){pk_fma(a.im, w.im, a.re * w.re), fnma(a.re, w.im, a.im * w.re)};
}

PK_INLINE pair add_times(pair sum, pair a, pair w) {
    return (pair){fnma(a.im, w.im, pk_fma(a.re, w.re, sum.re)),
                  pk_fma(a.im, w.re, pk_fma(a.re, w.im, sum.im))};
}

PK_INLINE void split_2(pair *x, const pair *w) {
    pair b = times(x[1], w[0]);
    x[1] = subtract(x[0], b);
    x[0] = add(x[0], b);
}

PK_INLINE void merge_2(pair *x, const pair *w) {
    pair b = subtract(x[0], x[1]);
    x[0] = add(x[0], x[1]);
    x[1] = times_conjugate(b, w[0]);
}

/* With w = r, r^2, r^3, the remainders modulo x^n - r, + r, - ir and + ir. */
PK_INLINE void split_4(pair *x, const pair *w) {
    pair b = times(x[1], w[0]);
    pair d = times(x[3], w[2]);
    pair odd_sum = add(b, d);
    pair odd = subtract(b, d);
    pair c = times(x[2], w[1]);
    pair even_sum = add(x[0], c);
    pair even = subtract(x[0], c);
    x[0] = add(even_sum, odd_sum);
    x[1] = subtract(even_sum, odd_sum);
    x[2] = (pair){even.re - odd.im, even.im + odd.re};
    x[3] = (pair){even.re + odd.im, even.im - odd.re};
}

PK_INLINE void merge_4(pair *x, const pair *w) {
    pair even_sum = add(x[0], x[1]);
    pair odd_sum = subtract(x[0], x[1]);
    pair even = add(x[2], x[3]);
    pair odd = {x[2].im - x[3].im, x[3].re - x[2].re};
    x[0] = add(even_sum, even);
    x[2] = times_conjugate(subtract(even_sum, even), w[1]);
    x[1] = times_conjugate(add(odd_sum, odd), w[0]);
    x[3] = times_conjugate(subtract(odd_sum, odd), w[2]);
}

PK_INLINE void butterfly(int radix, bool inverse, pair *x, const pair *w) {
    if (radix == 2 && inverse)
        merge_2(x, w);
    else if (radix == 2)
        split_2(x, w);
    else if (radix == 4 && inverse)
        merge_4(x, w);
    else if (radix == 4)
        split_4(x, w);
}

PK_INLINE void splat_twiddles(int radix, const float *from, pair *w) {
    PK_UNROLL
    for (int k = 0; k < radix - 1; k++) {
        const float *power = from + 2 * (radix == 2 ? 1 : k);
        w[k] = (pair){pk_splat(power[0]), pk_splat(power[1])};
    }
}

PK_INLINE const float *twiddles_of(const pk_fft_nodes *node, int64_t index) {
    return node->twiddles + node_twiddles_at(node->total, index);
}

/* Butterflies on `count` columns of one node, whose parts lie `step` floats apart. */
PK_INLINE void pass(bool inverse, const float *twiddles, float *work, int64_t step, int64_t count) {
    pair w[3];
    splat_twiddles(4, twiddles, w);
    for (const float *end = work + count * PAIR; work < end; work += PAIR) {
        pair x[4];
        load_all(4, work, step, x);
        butterfly(4, inverse, x, w);
        store_all(4, work, step, x);
    }
}

/* A pass over all the descendants that have `pairs` pairs. */
PK_INLINE void level(bool inverse, const pk_fft_nodes *nodes, int64_t pairs, float *work) {
    int64_t each = nodes->pairs >> __builtin_ctzll(pairs);
    const float *twiddles = twiddles_of(nodes, nodes->first * each);
    for (int64_t n = nodes->count * each; n > 0; n--, twiddles += NODE_FLOATS, work += pairs * PAIR)
        pass(inverse, twiddles, work, pairs / 4 * PAIR, pairs / 4);
}

PK_INLINE void unzip_pairs(pk_weave weave, pair a, pair b, pair *even, pair *odd) {
    pk_unzip(weave, a.re, b.re, &even->re, &odd->re);
    pk_unzip(weave, a.im, b.im, &even->im, &odd->im);
}

PK_INLINE void transpose_4(pk_weave weave, pair *x) {
    pair half[4];
    unzip_pairs(weave, x[0], x[1], &half[0], &half[2]);
    unzip_pairs(weave, x[2], x[3], &half[1], &half[3]);
    unzip_pairs(weave, half[0], half[1], &x[0], &x[2]);
    unzip_pairs(weave, half[2], half[3], &x[1], &x[3]);
}

PK_INLINE void transpose_quads(pair *x) {
    if (PK_QUADS == 4)
        transpose_4(PK_WEAVE_QUADS, x);
    else if (PK_QUADS == 2)
        unzip_pairs(PK_WEAVE_QUADS, x[0], x[1], &x[0], &x[1]);
}

/* What a pass may do to each leaf. An inverse pass undoes the same in the opposite order. A CPU
 * looks ahead only so far, so two short passes are faster than one that does all of it. */
enum {
    HALVE_PAIRS = 1,
    QUARTER_PAIRS = 2,
    TRANSPOSE_QUADS = 4,
    SPLIT_QUADS = 8,
    TRANSPOSE_FLOATS = 16,
    SPLIT_FLOATS = 32,
    MULTIPLY = 64
};

typedef struct {
    const float *scalars, *vectors; /* These are the leaf's twiddles. */
    const float *taps;
} leaf;

PK_INLINE void leaf_step(int step, bool inverse, const leaf *at, pair *x) {
    pair w[3];
    int radix = step == HALVE_PAIRS ? 2 : step == SPLIT_QUADS ? PK_QUADS : 4;
    if (step == TRANSPOSE_FLOATS)
        transpose_4(PK_WEAVE_FLOATS_IN_QUADS, x);
    PK_UNROLL
    for (int k = 0; k < LEAF; k++) {
        if (step == MULTIPLY)
            x[k] = times(x[k], load(at->taps + k * PAIR));
        if (step == TRANSPOSE_QUADS && k % PK_QUADS == 0)
            transpose_quads(x + k);
        if (!(step & (HALVE_PAIRS | QUARTER_PAIRS | SPLIT_QUADS | SPLIT_FLOATS)) || k % radix)
            continue;
        if (step == SPLIT_QUADS)
            load_all(radix - 1, at->vectors + k / radix * (radix - 1) * PAIR, PAIR, w);
        else if (step == SPLIT_FLOATS)
            load_all(3, at->vectors + QUAD_TWIDDLES * PAIR, PAIR, w);
        else
            splat_twiddles(radix, at->scalars + k / radix * NODE_FLOATS, w);
        butterfly(radix, inverse, x + k, w);
    }
}

/* A pass over the leaves below the nodes, which does one step, or two. */
PK_INLINE void leaves(int first, int second, bool inverse, const pk_fft_nodes *nodes,
                      const float *from, const float *taps, float *to) {
    assert(nodes->count * nodes->pairs % LEAF == 0);
    int64_t pair_index = nodes->first * nodes->pairs;
    int64_t nodes_in_leaf = (first | second) & HALVE_PAIRS ? 2 : 1;
    leaf at = {twiddles_of(nodes, (pair_index >> 2) * nodes_in_leaf),
               nodes->twiddles + ((pair_index - nodes->total) >> 2) * LEAF_FLOATS};
    for (int64_t done = 0, end = nodes->count * nodes->pairs * PAIR; done < end;
         done += LEAF * PAIR) {
        pair x[LEAF];
        load_all(LEAF, from + done, PAIR, x);
        at.taps = first == MULTIPLY ? taps + done : NULL;
        if (first == MULTIPLY) /* It ends the forward transform, and starts the inverse. */
            leaf_step(SPLIT_FLOATS, false, &at, x);
        leaf_step(first, inverse, &at, x);
        leaf_step(second, inverse, &at, x);
        store_all(LEAF, to + done, PAIR, x);
        at.scalars += nodes_in_leaf * NODE_FLOATS;
        at.vectors += LEAF_FLOATS;
    }
}

/* All of the forward transform but its last step. */
static void descend(const pk_fft_nodes *nodes, float *work) {
    int64_t pairs = nodes->pairs;
    for (; pairs > LEAF; pairs /= 4)
        level(false, nodes, pairs, work);
    if (pairs == 4)
        leaves(QUARTER_PAIRS, TRANSPOSE_QUADS, false, nodes, work, NULL, work);
    else if (pairs == 2)
        leaves(HALVE_PAIRS, TRANSPOSE_QUADS, false, nodes, work, NULL, work);
    else if (PK_QUADS > 1)
        leaves(TRANSPOSE_QUADS, 0, false, nodes, work, NULL, work);
    leaves(SPLIT_QUADS, TRANSPOSE_FLOATS, false, nodes, work, NULL, work);
}

/* All of the inverse but its first step. */
static void ascend(const pk_fft_nodes *nodes, float *work) {
    leaves(TRANSPOSE_FLOATS, SPLIT_QUADS, true, nodes, work, NULL, work);
    bool odd = __builtin_ctzll(nodes->pairs) % 2;
    if (odd)
        leaves(TRANSPOSE_QUADS, HALVE_PAIRS, true, nodes, work, NULL, work);
    else if (nodes->pairs > 1)
        leaves(TRANSPOSE_QUADS, QUARTER_PAIRS, true, nodes, work, NULL, work);
    else if (PK_QUADS > 1)
        leaves(TRANSPOSE_QUADS, 0, true, nodes, work, NULL, work);
    for (int64_t pairs = odd ? 8 : 16; pairs <= nodes->pairs; pairs *= 4)
        level(true, nodes, pairs, work);
}

static void forward(const pk_fft_nodes *nodes, float *work, float *spectrum) {
    descend(nodes, work);
    leaves(SPLIT_FLOATS, 0, false, nodes, work, NULL, spectrum);
}

static void inverse(const pk_fft_nodes *nodes, float *work) {
    leaves(SPLIT_FLOATS, 0, true, nodes, work, NULL, work);
    ascend(nodes, work);
}

static void filter(const pk_fft_nodes *nodes, const float *taps, float *work) {
    descend(nodes, work);
    leaves(MULTIPLY, SPLIT_FLOATS, true, nodes, work, taps, work);
    ascend(nodes, work);
}

static void multiply(int64_t floats, const pk_fft_products *lists, int64_t count, bool adds,
                     float *sum) {
    assert(floats % (LEAF * PAIR) == 0);
    for (int64_t at = 0; at < floats; at += LEAF * PAIR) {
        pair total[LEAF] = {0};
        for (const pk_fft_products *terms = lists; terms < lists + count; terms++) {
            const float *signal = terms->signal + at;
            const float *taps = terms->taps + at;
            for (int64_t n = terms->count; n > 0; n--) {
                PK_UNROLL
                for (int k = 0; k < LEAF; k++)
                    total[k] = add_times(total[k], load(signal + k * PAIR), load(taps + k * PAIR));
                signal += floats;
                taps += floats;
            }
        }
        PK_UNROLL
        for (int k = 0; k < LEAF; k++)
            store(sum + at + k * PAIR, adds ? add(total[k], load(sum + at + k * PAIR)) : total[k]);
    }
}

static void split(const pk_fft_nodes *node, pk_range columns, float *work) {
    pass(false, twiddles_of(node, node->first), work + columns.begin * PAIR, node->pairs / 4 * PAIR,
         columns.end - columns.begin);
}

static void merge(const pk_fft_nodes *node, pk_range columns, float *work) {
    pass(true, twiddles_of(node, node->first), work + columns.begin * PAIR, node->pairs / 4 * PAIR,
         columns.end - columns.begin);
}

/* With two quads, loads place them more cheaply than a shuffle of whole vectors. */
PK_INLINE pair load_complex(const float *from) {
    pair x;
    if (PK_QUADS == 2)
        x = (pair){pk_load_quads((const char *)from, PK_VEC_BYTES),
                   pk_load_quads((const char *)from + PK_QUAD_BYTES, PK_VEC_BYTES)};
    else
        x = load(from);
    pk_unzip(PK_QUADS == 2 ? PK_WEAVE_FLOATS_IN_QUADS : PK_WEAVE_FLOATS, x.re, x.im, &x.re, &x.im);
    return x;
}

PK_INLINE void enter_as(bool is_complex, const pk_fft_nodes *root, pk_range columns,
                        const float *first, const float *second, float *work) {
    int64_t quarter = root->pairs / 4 * PK_LANES;
    pair w[3];
    splat_twiddles(4, twiddles_of(root, 1), w);
    for (int64_t at = columns.begin * PK_LANES; at < columns.end * PK_LANES; at += PK_LANES) {
        pair x[4];
        PK_UNROLL
        for (int k = 0; k < 4; k++)
            x[k] = is_complex ? load_complex((k < 2 ? first : second) + 2 * (at + k % 2 * quarter))
                              : (pair){pk_hold(pk_load(first + at + k * quarter)),
                                       pk_hold(pk_load(second + at + k * quarter))};
        split_4(x, w);
        store_all(4, work + 2 * at, 2 * quarter, x);
    }
}

static void enter(const pk_fft_nodes *root, pk_range columns, bool is_complex, const float *first,
                  const float *second, float *work) {
    if (is_complex)
        enter_as(true, root, columns, first, second, work);
    else
        enter_as(false, root, columns, first, second, work);
}

/* Stores the lanes of x that fall in 0..count, when its first lane is sample `at`. */
PK_INLINE void keep(float *samples, int64_t at, int64_t count, pk_vec x) {
    int64_t whole = count & -PK_LANES;
    if (__builtin_expect((uint64_t)at < (uint64_t)whole, 1))
        pk_store(samples + at, x);
    else if (at == whole && whole < count)
        pk_store_part(samples + at, x, pk_first_lanes(count - whole));
}

PK_INLINE void leave_as(bool is_complex, const pk_fft_nodes *root, pk_range columns,
                        const float *work, pk_range kept, float *samples) {
    int64_t quarter = root->pairs / 4 * PK_LANES;
    pair w[3];
    splat_twiddles(4, twiddles_of(root, 1), w);
    for (int64_t at = columns.begin * PK_LANES; at < columns.end * PK_LANES; at += PK_LANES) {
        pair x[4];
        load_all(4, work + 2 * at, 2 * quarter, x);
        merge_4(x, w);
        int64_t to = (is_complex ? 2 * at : at) - kept.begin;
        PK_UNROLL
        for (int k = 0; k < 4; k++, to += is_complex ? 2 * quarter : quarter) {
            if (is_complex)
                pk_zip(PK_WEAVE_FLOATS, x[k].re, x[k].im, &x[k].re, &x[k].im);
            to = pk_hold_index(to);
            keep(samples, to, kept.end - kept.begin, x[k].re);
            keep(samples, to + (is_complex ? PK_LANES : 4 * quarter), kept.end - kept.begin,
                 x[k].im);
        }
    }
}

static void leave(const pk_fft_nodes *root, pk_range columns, bool is_complex, const float *work,
                  pk_range kept, float *samples) {
    assert(kept.begin % PK_LANES == 0 && columns.end <= root->pairs / 4);
    if (is_complex)
        leave_as(true, root, columns, work, kept, samples);
    else
        leave_as(false, root, columns, work, kept, samples);
}

const pk_fft_kernels PK_NAME(pk_fft) = {
    .twiddle_floats = PK_NAME(pk_fft_twiddle_floats),
    .fill_twiddles = PK_NAME(pk_fft_fill_twiddles),
    .enter = enter,
    .split = split,
    .forward = forward,
    .multiply = multiply,
    .inverse = inverse,
    .filter = filter,
    .merge = merge,
    .leave = leave,
};
