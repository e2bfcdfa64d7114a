#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/signal/peaks.h"
#include "kernels/vec/shuffle.h"

enum { CHAINS = 4 };

PK_INLINE pk_bits magnitudes_at(const float *x) {
    return pk_magnitude(pk_load(x));
}

/* A vector, or the `left` floats that remain, with zeros after them. */
PK_INLINE pk_vec load_rest(const float *x, int64_t left) {
    return left >= PK_LANES ? pk_load(x) : pk_load_part(x, pk_first_lanes(left));
}

PK_INLINE void store_rest(float *to, pk_vec x, int64_t left) {
    if (left >= PK_LANES)
        pk_store(to, x);
    else
        pk_store_part(to, x, pk_first_lanes(left));
}

/* Returns the maximum over the lanes, in every lane. */
PK_INLINE pk_bits largest_bits(pk_bits lanes) {
    PK_UNROLL
    for (int distance = PK_LANES / 2; distance > 0; distance /= 2)
        lanes =
            pk_max_bits(lanes, (pk_bits)pk_permute((pk_vec)lanes, pk_lane_numbers() ^ distance));
    return lanes;
}

PK_INLINE float largest_lane(pk_bits lanes) {
    return ((pk_vec)largest_bits(lanes))[0];
}

PK_INLINE pk_bits largest_lanes(const float *x, int64_t count) {
    pk_bits chains[CHAINS] = {0};
    int64_t at = 0;
    while (count - at >= CHAINS * PK_LANES) {
        PK_UNROLL
        for (int c = 0; c < CHAINS; c++, at += PK_LANES)
            chains[c] = pk_max_bits(chains[c], magnitudes_at(x + at));
    }
    pk_bits all = pk_max_bits(pk_max_bits(chains[0], chains[1]), pk_max_bits(chains[2], chains[3]));
    for (; at < count; at += PK_LANES)
        all = pk_max_bits(all, pk_magnitude(load_rest(x + at, count - at)));
    return all;
}

static float largest(const float *x, int64_t count) {
    return largest_lane(largest_lanes(x, count));
}

/* The row is cut into groups so short that each window holds a whole one. In each lane, the least
 * of the groups' maxima is then a floor. The floats after the last whole group are in no group. */
PK_INLINE pk_loudness measure_by(int vectors, const float *x, int64_t count, int64_t repeats) {
    pk_bits peak = pk_splat_bits(0);
    pk_vec floor = pk_splat(__builtin_inff());
    const float *end = x + count;
    while (end - x >= repeats * vectors * PK_LANES) {
        pk_bits group = pk_splat_bits(0);
        for (int64_t left = repeats; left > 0; left--, x += (int64_t)vectors * PK_LANES) {
            pk_bits some = magnitudes_at(x);
            PK_UNROLL
            for (int64_t v = 1; v < vectors; v++)
                some = pk_max_bits(some, magnitudes_at(x + v * PK_LANES));
            group = pk_max_bits(group, some);
        }
        peak = pk_max_bits(peak, group);
        floor = pk_at_most(floor, (pk_vec)group);
    }
    peak = pk_max_bits(peak, largest_lanes(x, end - x));
    return (pk_loudness){largest_lane(peak), largest_lane((pk_bits)floor)};
}

static pk_loudness measure(const float *x, int64_t count, int64_t window) {
    int64_t vectors = (pk_min(window, count) + 1) / (2 * PK_LANES);
    if (vectors >= 16)
        return measure_by(8, x, count, vectors / 8);
    if (vectors >= 8)
        return measure_by(8, x, count, 1);
    if (vectors >= 4)
        return measure_by(4, x, count, 1);
    if (vectors >= 2)
        return measure_by(2, x, count, 1);
    return vectors ? measure_by(1, x, count, 1) : (pk_loudness){largest(x, count), 0};
}

PK_INLINE pk_bits above(pk_vec x, float limit) {
    return pk_magnitude(x) > pk_magnitude(pk_splat(limit));
}

/* Rounds toward zero. Magnitudes must be below 2^31. */
PK_INLINE pk_vec truncated(pk_vec x) {
    return __builtin_convertvector(__builtin_convertvector(x, pk_bits), pk_vec);
}

static int64_t first_above(const float *x, int64_t count, float limit) {
    for (int64_t at = 0; at < count; at += PK_LANES) {
        pk_bits found = above(load_rest(x + at, count - at), limit);
        if (pk_any(found))
            return at + PK_LANES - largest_bits(found & (PK_LANES - pk_lane_numbers()))[0];
    }
    return count;
}

static int64_t last_above(const float *x, int64_t count, float limit) {
    for (int64_t end = count; end > 0; end -= PK_LANES) {
        int64_t at = pk_max(0, end - PK_LANES);
        pk_bits found = above(load_rest(x + at, end - at), limit);
        if (pk_any(found))
            return at + largest_bits(found & pk_lane_numbers())[0];
    }
    return -1;
}

static bool all_finite(const float *x, int64_t count) {
    return !pk_any(largest_lanes(x, count) >= pk_magnitude(pk_splat(__builtin_inff())));
}

static bool any_negative(const float *x, int64_t count) {
    int64_t at = 0;
    for (; count - at >= 2 * PK_LANES; at += 2 * PK_LANES)
        if (pk_any((pk_load(x + at) < 0) | (pk_load(x + at + PK_LANES) < 0)))
            return true;
    for (; at < count; at += PK_LANES)
        if (pk_any(load_rest(x + at, count - at) < 0))
            return true;
    return false;
}

static bool all_whole(const float *x, int64_t count, float limit) {
    assert(limit < 0x1p31F);
    for (int64_t at = 0; at < count; at += PK_LANES) {
        pk_vec values = load_rest(x + at, count - at);
        if (pk_any(values != truncated(pk_select(above(values, limit), pk_zero(), values))))
            return false;
    }
    return true;
}

PK_INLINE pk_vec quiet_part(pk_vec x, pk_bits most, float scale, pk_bits *peak) {
    x = (pk_vec)((pk_bits)x & ~(pk_magnitude(x) > most)) * pk_splat(scale);
    *peak = pk_max_bits(*peak, pk_magnitude(x));
    return x;
}

static float copy_quiet(float *to, const float *from, int64_t count, float limit, float scale) {
    pk_bits peak = pk_splat_bits(0);
    pk_bits most = limit >= 0 ? pk_magnitude(pk_splat(limit)) : pk_splat_bits(INT32_MAX);
    int64_t at = 0;
    for (; count - at >= PK_LANES; at += PK_LANES)
        pk_store(to + at, quiet_part(pk_load(from + at), most, scale, &peak));
    if (at < count)
        store_rest(to + at, quiet_part(load_rest(from + at, count - at), most, scale, &peak),
                   count - at);
    return largest_lane(peak);
}

static void rectify(float *x, int64_t count, float sign) {
    for (int64_t at = 0; at < count; at += PK_LANES) {
        pk_vec values = load_rest(x + at, count - at);
        store_rest(x + at, pk_select(values * sign < 0, pk_zero(), values), count - at);
    }
}

static void round_all(float *x, int64_t count) {
    for (int64_t at = 0; at < count; at += PK_LANES) {
        pk_vec values = load_rest(x + at, count - at);
        pk_bits large = above(values, 0x1p22F);
        pk_vec half = (pk_vec)((pk_bits)pk_splat(0.5F) | ((pk_bits)values & INT32_MIN));
        pk_vec whole = truncated(pk_select(large, pk_zero(), values + half));
        store_rest(x + at, pk_select(large, values, whole), count - at);
    }
}

static void mark_above(const float *x, int64_t count, float limit, uint64_t *bits) {
    enum { FLOATS = 4 * PK_LANES };
    assert(count % FLOATS == 0);
    pk_bits most = pk_magnitude(pk_splat(limit));
    for (int64_t first = 0; first < count; first += 64) {
        uint64_t word = 0;
        for (int64_t at = 0; at < 64 && first + at < count; at += FLOATS) {
            pk_vec above[4];
            PK_UNROLL
            for (int64_t i = 0; i < 4; i++)
                above[i] = (pk_vec)(magnitudes_at(x + first + at + i * PK_LANES) > most);
            word |= pk_nonzero_bits(above) << at;
        }
        *bits++ = word;
    }
}

static void take_digit(float *x, int64_t count, int shift, int bits) {
    for (int64_t at = 0; at < count; at += PK_LANES) {
        pk_vec values = load_rest(x + at, count - at);
        pk_bits whole = __builtin_convertvector((pk_vec)pk_magnitude(values), pk_bits);
        pk_vec digit = __builtin_convertvector(whole >> shift & ((1 << bits) - 1), pk_vec);
        store_rest(x + at, (pk_vec)((pk_bits)digit | ((pk_bits)values & INT32_MIN)), count - at);
    }
}

const pk_peaks_kernels PK_NAME(pk_peaks) = {.largest = largest,
                                            .measure = measure,
                                            .first_above = first_above,
                                            .last_above = last_above,
                                            .mark_above = mark_above,
                                            .all_finite = all_finite,
                                            .any_negative = any_negative,
                                            .copy_quiet = copy_quiet,
                                            .all_whole = all_whole,
                                            .rectify = rectify,
                                            .round = round_all,
                                            .take_digit = take_digit};
