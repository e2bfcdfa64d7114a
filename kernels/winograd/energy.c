#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/vec/shuffle.h"
#include "kernels/winograd/energy.h"

enum { MAX_VECTORS = PK_LANES < 16 ? 8 : 4, MAX_SUMS = 8, STEPS_PER_TEST = 6 };

PK_INLINE void add_row(int vectors, const float *weights, pk_vec energy, pk_vec *sums) {
    PK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = pk_fma(energy, pk_load(weights + v * PK_LANES), sums[v]);
}

PK_INLINE void weigh_as(int vectors, const pk_energy_table *table, const float *energies,
                        float factor, float *to) {
    pk_vec sums[MAX_VECTORS] = {0};
    for (int64_t c = 0; c < table->inputs; c++)
        add_row(vectors, table->weights + c * table->pitch, pk_splat(energies[c]), sums);
    PK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        pk_store(to + v * PK_LANES,
                 sums[v] * (pk_load(table->gains + v * PK_LANES) * pk_splat(factor)));
}

/* Whether the energies of all these pixels reach `least`. A sum only grows, so most reach it after
 * a few channels. */
PK_INLINE bool reach(int pixels, int vectors, const pk_energy_table *table, const float *x,
                     const int64_t *at, const float *least) {
    pk_vec sums[MAX_SUMS];
    PK_UNROLL
    for (int n = 0; n < pixels * vectors; n++)
        sums[n] = -pk_load(least + (int64_t)(n % vectors) * PK_LANES);
    const float *weights = table->weights;
    for (int64_t c = 0; c < table->inputs;) {
        for (int64_t end = pk_min(c + STEPS_PER_TEST, table->inputs); c < end; c++) {
            PK_UNROLL
            for (int64_t p = 0; p < pixels; p++) {
                pk_vec value = pk_splat(x[at[p] + c]);
                add_row(vectors, weights, value * value, sums + p * vectors);
            }
            weights += table->pitch;
        }
        pk_vec lowest[2] = {pk_zero(), pk_zero()};
        PK_UNROLL
        for (int n = 0; n < pixels * vectors; n++)
            lowest[n % 2] = n < 2 ? sums[n] : pk_at_most(lowest[n % 2], sums[n]);
        if (!pk_any(pk_at_most(lowest[0], lowest[1]) < 0))
            return true;
    }
    return false;
}

/* A narrow table takes a few pixels together, to hide the latency of the sums. */
PK_INLINE int64_t first_below_as(int vectors, const pk_energy_table *table, const float *x,
                                 const int64_t *at, int64_t count, const float *least) {
    int pixels = vectors >= MAX_SUMS ? 1 : vectors == MAX_SUMS / 2 ? 2 : 4;
    int64_t i = 0;
    while (pixels > 1 && i + pixels <= count && reach(pixels, vectors, table, x, at + i, least))
        i += pixels;
    while (i < count && reach(1, vectors, table, x, at + i, least))
        i++;
    return i;
}

/* Whether a table's rows are read as that many vectors, which is a power of two. */
PK_INLINE bool takes(const pk_energy_table *table, int vectors) {
    assert(table->width <= MAX_VECTORS * PK_LANES && table->pitch % PK_LANES == 0);
    return table->width <= vectors * PK_LANES && table->width > vectors / 2 * PK_LANES;
}

static void weigh(const pk_energy_table *table, const float *energies, float factor, float *sums) {
    PK_UNROLL
    for (int power = 0; 1 << power <= MAX_VECTORS; power++)
        if (takes(table, 1 << power))
            weigh_as(1 << power, table, energies, factor, sums);
}

static int64_t first_below(const pk_energy_table *table, const float *x, const int64_t *at,
                           int64_t count, const float *least) {
    PK_UNROLL
    for (int power = 0; 1 << power <= MAX_VECTORS; power++)
        if (takes(table, 1 << power))
            count = first_below_as(1 << power, table, x, at, count, least);
    return count;
}

PK_INLINE pk_bits raise_vector(bool partial, const float *from, int64_t count, int64_t step,
                               pk_part part, float *to) {
    pk_bits largest = (pk_bits)pk_load(to);
    for (int64_t i = 0; i < count; i++)
        largest = pk_max_bits(largest, pk_magnitude(pk_load_if(partial, from + i * step, part)));
    pk_store(to, (pk_vec)largest);
    return largest;
}

static uint32_t raise_maxima(const pk_maxima_job *given) {
    assert(given->window_count <= 32);
    const pk_maxima_job job = *given; /* No store can change this copy. */
    int64_t whole = job.channels & -PK_LANES;
    pk_part rest = pk_first_lanes(job.channels - whole);
    uint32_t heard = 0;
    for (int64_t w = 0; w < job.window_count; w++) {
        const float *from = job.from + job.windows[w].offset;
        int64_t count = job.windows[w].count;
        float *to = job.to + w * job.pitch;
        pk_bits any = pk_splat_bits(0);
        for (int64_t c = 0; c < whole; c += PK_LANES)
            any |= raise_vector(false, from + c, count, job.step, rest, to + c);
        if (whole < job.channels)
            any |= raise_vector(true, from + whole, count, job.step, rest, to + whole);
        heard |= (uint32_t)pk_any(any > 0) << w;
    }
    return heard;
}

static uint32_t find_sparse(const pk_maxima_job *job, float share) {
    assert(job->window_count <= 32);
    int64_t whole = job->channels & -PK_LANES;
    pk_part rest = pk_first_lanes(job->channels - whole);
    uint32_t sparse = 0;
    for (int64_t w = 0; w < job->window_count; w++) {
        const float *from = job->from + job->windows[w].offset;
        int64_t pixels = job->windows[w].count;
        pk_bits counts = pk_splat_bits(0);
        for (int64_t i = 0; i < pixels; i++, from += job->step) {
            for (int64_t c = 0; c < whole; c += PK_LANES)
                counts -= pk_magnitude(pk_load(from + c)) > 0;
            if (whole < job->channels)
                counts -= pk_magnitude(pk_load_part(from + whole, rest)) > 0;
        }
        PK_UNROLL
        for (int distance = PK_LANES / 2; distance > 0; distance /= 2)
            counts += (pk_bits)pk_permute((pk_vec)counts, pk_lane_numbers() ^ distance);
        sparse |= (uint32_t)((float)counts[0] < share * (float)(pixels * job->channels)) << w;
    }
    return sparse;
}

const pk_energy_kernels PK_NAME(pk_energy) = {.max_width = MAX_VECTORS * PK_LANES,
                                              .weigh = weigh,
                                              .first_below = first_below,
                                              .raise = raise_maxima,
                                              .find_sparse = find_sparse};
