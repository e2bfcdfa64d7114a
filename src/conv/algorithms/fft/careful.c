/* The careful way for one input channel of a tile, where a plain transform would break a promise.
 *
 * A transform spreads the rounding error of its loudest samples over every output; src/fft/guard.h
 * has the argument. So the outputs are taken a level at a time. Each round transforms the samples
 * up to some limit, and serves the outputs that are pending and whose windows hold one of the
 * loudest of those. A few loud samples are multiplied out instead, and a few last outputs are
 * summed directly. Since channels are judged apart and then added, it does not matter how their
 * scales differ.
 *
 * Whole samples under whole weights are split into digits instead, which are small enough for each
 * transform's result to be rounded to the exact one. A digit has the sign of its number, so no
 * partial sum is larger than the sum of the products' magnitudes. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/conv/algorithms/fft/tile.h"
#include "src/fft/guard.h"

/* Loud samples are taken one by one if they have at most so many products for each float of the
 * window, and are few enough to make one short chain. More infinities than the first allows give
 * NaN.
 */
enum { SPREAD_PRODUCTS = 16, MOST_SPREAD = 128 };

static int64_t words_of(const pk_fft_tile *tile) {
    return pk_ceil_div(tile->floats, 64);
}

/* Sets each bit if the one `distance` after it is set. */
static void look_ahead(uint64_t *bits, int64_t words, int64_t distance) {
    const uint64_t *ahead = bits + distance / 64;
    int shift = (int)(distance % 64);
    int64_t count = words - distance / 64;
    for (int64_t i = 0; i + 1 < count; i++)
        bits[i] |= ahead[i] >> shift | ahead[i + 1] << 1 << (63 - shift);
    if (count > 0)
        bits[count - 1] |= ahead[count - 1] >> shift;
}

/* Whether all the wanted bits are marked. */
static bool covers(const pk_fft_tile *tile, const uint64_t *wanted) {
    for (int64_t i = 0; i * 64 < tile->length; i++)
        if (wanted[i] & ~tile->marks[i])
            return false;
    return true;
}

/* Marks the places whose windows hold a magnitude above `limit`. It may stop once it has marked all
 * the `wanted` ones, and returns whether it has. Each step doubles the windows along one axis. */
static bool mark_windows(const pk_fft_tile *tile, float limit, const uint64_t *wanted) {
    tile->problem->kernels->peaks->mark_above(tile->window, tile->floats, limit, tile->marks);
    for (int a = 0; a < tile->problem->rank; a++) {
        const pk_axis *axis = &tile->axes[a];
        for (int64_t taps = 1; taps < axis->kernel; taps *= 2) {
            if (covers(tile, wanted))
                return true;
            look_ahead(tile->marks, words_of(tile),
                       pk_min(taps, axis->kernel - taps) * axis->dilation * tile->strides[a]);
        }
    }
    return covers(tile, wanted);
}

bool pk_is_even(const pk_fft_tile *tile, float peak, float spread) {
    return peak <= PK_FFT_HUGE && peak >= 1 / PK_FFT_HUGE &&
           mark_windows(tile, pk_fft_quiet_limit(peak, spread), tile->places);
}

/* The next run of set bits, from `place` on. It is empty if there is none. */
static pk_range next_run(const pk_fft_tile *tile, const uint64_t *bits, int64_t place) {
    int64_t ends[2];
    for (int i = 0; i < 2; i++) {
        uint64_t flip = i ? UINT64_MAX : 0;
        uint64_t word = 0;
        while (place < tile->length && !(word = (bits[place / 64] ^ flip) >> place % 64))
            place = (place / 64 + 1) * 64;
        ends[i] = place = word ? pk_min(place + __builtin_ctzll(word), tile->length) : tile->length;
    }
    return (pk_range){ends[0], ends[1]};
}

/* Keeps the marks that are pending, which then no longer are. Returns whether there are any. */
static bool take_marks(const pk_fft_tile *tile) {
    uint64_t any = 0;
    for (int64_t i = 0; i < words_of(tile); i++) {
        any |= tile->marks[i] &= tile->pending[i];
        tile->pending[i] &= ~tile->marks[i];
    }
    return any != 0;
}

static float *sums_of(const pk_fft_tile *tile, int64_t output) {
    return tile->sums + output % tile->problem->filter->outputs * tile->length;
}

/* Some of a channel's samples: those up to `limit`, times `scale`; or a digit of each. */
typedef struct {
    int64_t input;
    float limit, scale;
    int shift, bits;
} samples;

static void load_samples(pk_fft_tile *tile, samples some) {
    const pk_peaks_kernels *peaks = tile->problem->kernels->peaks;
    pk_fft_load(tile, some.input);
    peaks->copy_quiet(tile->window, tile->window, tile->floats, some.limit, some.scale);
    if (some.bits)
        peaks->take_digit(tile->window, tile->floats, some.shift, some.bits);
    tile->loaded = -1;
}

/* Adds the window, times a factor, to the marked sums of a channel. */
static void add_marked(const pk_fft_tile *tile, int64_t output, float factor) {
    float *sums = sums_of(tile, output);
    for (pk_range run = next_run(tile, tile->marks, 0); pk_range_size(run) > 0;
         run = next_run(tile, tile->marks, run.end)) {
        const char *rows[] = {(const char *)(sums + run.begin),
                              (const char *)(tile->window + run.begin)};
        pk_rows_job job = {rows, 2, (char *)(tile->work + run.begin),
                           pk_range_size(run) * (int64_t)sizeof(float), 1};
        tile->problem->kernels->rows->weigh(&job, (const float[]){1, factor}, 0, 0);
        memcpy(sums + run.begin, job.to, (size_t)job.bytes);
    }
}

/* Adds what some samples give the marked outputs. */
static void add_round(pk_fft_tile *tile, samples some) {
    const pk_fft_digits *digits = &tile->setup->digits;
    pk_range channels = tile->outputs.axes[PK_CHANNEL];
    pk_range versions =
        some.bits && digits->count ? (pk_range){1, 1 + digits->count} : (pk_range){0, 1};
    for (int version = (int)versions.begin; version < versions.end; version++) {
        if (version == versions.begin || pk_is_depthwise(tile->problem->filter)) {
            load_samples(tile, some);
            pk_fft_analyse(tile, some.input);
        }
        for (int64_t output = channels.begin; output < channels.end; output++) {
            pk_fft_synthesise(tile, (pk_range){some.input, some.input + 1}, output, version);
            if (some.bits)
                tile->problem->kernels->peaks->round(tile->window, tile->length);
            add_marked(tile, output,
                       ldexpf(1 / some.scale,
                              some.shift + (version - (int)versions.begin) * digits->bits));
        }
    }
}

/* Serves all the pending outputs from whole samples, the largest of which is `peak`. */
static void add_digits(pk_fft_tile *tile, samples some, float peak) {
    some.bits = (int)pk_clamp(ilogb(PK_MOST_ROUNDED_SUM / tile->setup->digits.gain + 1), 1, 25);
    memcpy(tile->marks, tile->pending, (size_t)words_of(tile) * sizeof(uint64_t));
    for (; some.shift <= ilogbf(peak); some.shift += some.bits)
        add_round(tile, some);
}

/* One output's sum over the window, or one sample's products with every tap. */
typedef struct {
    const pk_fft_tile *tile;
    int64_t place;
    double total;
    float *sums;
} direct;

static void sum_row(void *context, const float *weights, int64_t offset) {
    direct *self = context;
    const pk_filter *filter = self->tile->problem->filter;
    const pk_axis *axis = &self->tile->axes[filter->rank - 1];
    offset += self->place;
    int64_t taps = pk_min(axis->kernel, pk_ceil_div(self->tile->floats - offset, axis->dilation));
    double total = 0;
    for (int64_t t = 0; t < taps; t++)
        total += (double)weights[t * filter->inputs * filter->pitch] *
                 self->tile->window[offset + t * axis->dilation];
    self->total += total;
}

static void spread_row(void *context, const float *weights, int64_t offset) {
    const direct *self = context;
    const pk_filter *filter = self->tile->problem->filter;
    const pk_axis *axis = &self->tile->axes[filter->rank - 1];
    int64_t place = self->place - offset;
    for (int64_t t = 0; t < axis->kernel && place >= 0; t++, place -= axis->dilation)
        if (place < self->tile->length && self->tile->pending[place / 64] >> place % 64 & 1)
            self->sums[place] +=
                weights[t * filter->inputs * filter->pitch] * self->tile->window[self->place];
}

static void add_directly(const pk_fft_tile *tile, int64_t input, int64_t place,
                         pk_tap_row_visitor *visit) {
    pk_range channels = tile->outputs.axes[PK_CHANNEL];
    for (int64_t output = channels.begin; output < channels.end; output++) {
        direct self = {tile, place, 0, sums_of(tile, output)};
        pk_each_tap_row(tile->problem, &tile->setup->layout, output, input, visit, &self);
        if (place < tile->length)
            self.sums[place] += (float)self.total;
    }
}

static double count_bits(const pk_fft_tile *tile, const uint64_t *bits) {
    int64_t count = 0;
    for (int64_t i = 0; i < words_of(tile); i++)
        count += bits[i] ? __builtin_popcountll(bits[i]) : 0;
    return (double)count;
}

static double tap_count(const pk_fft_tile *tile) {
    return (double)pk_ranges_size(tile->problem->rank, tile->setup->layout.taps);
}

/* Adds the products of the samples above `limit` to the pending outputs, if there are at most that
 * many such samples. Returns whether there are. */
static bool spread_few(const pk_fft_tile *tile, int64_t input, float limit, double most) {
    tile->problem->kernels->peaks->mark_above(tile->window, tile->floats, limit, tile->marks);
    if (count_bits(tile, tile->marks) > most)
        return false;
    for (int64_t i = 0; i < words_of(tile); i++)
        for (uint64_t word = tile->marks[i]; word; word &= word - 1)
            add_directly(tile, input, 64 * i + __builtin_ctzll(word), spread_row);
    return true;
}

/* The samples whose products take about as long as a few transforms. */
static double affordable_samples(const pk_fft_tile *tile) {
    return SPREAD_PRODUCTS * (double)tile->floats / tap_count(tile);
}

/* An output whose window holds a sample that is not finite gets the products of those alone. */
static void add_not_finite(pk_fft_tile *tile, int64_t input) {
    pk_range channels = tile->outputs.axes[PK_CHANNEL];
    bool are_few = spread_few(tile, input, FLT_MAX, affordable_samples(tile));
    mark_windows(tile, FLT_MAX, tile->pending);
    take_marks(tile);
    for (pk_range run = next_run(tile, tile->marks, 0); !are_few && pk_range_size(run) > 0;
         run = next_run(tile, tile->marks, run.end))
        for (int64_t output = channels.begin; output < channels.end; output++)
            for (int64_t place = run.begin; place < run.end; place++)
                sums_of(tile, output)[place] = NAN;
}

/* Sums the pending outputs directly, if that is quicker than a round. Returns whether it was. */
static bool finish_directly(pk_fft_tile *tile, samples some) {
    const pk_machine *machine = tile->problem->machine;
    double products = count_bits(tile, tile->pending) * tap_count(tile);
    if (pk_price(machine, PK_FFT_DIRECT_PRODUCT, products) >
        pk_transform_cycles(machine, tile->floats))
        return false;
    if (products > 0)
        load_samples(tile, (samples){some.input, some.limit, 1});
    for (pk_range run = next_run(tile, tile->pending, 0); pk_range_size(run) > 0;
         run = next_run(tile, tile->pending, run.end)) {
        for (int64_t place = run.begin; place < run.end; place++)
            add_directly(tile, some.input, place, sum_row);
    }
    return true;
}

void pk_add_carefully(pk_fft_tile *tile, int64_t input, float spread) {
    const pk_filter *filter = tile->problem->filter;
    const pk_peaks_kernels *peaks = tile->problem->kernels->peaks;
    if (!tile->has_sums)
        memset(tile->sums, 0, (size_t)(filter->outputs * tile->length) * sizeof(float));
    tile->has_sums = true;
    mark_windows(tile, 0, tile->places);
    for (int64_t i = 0; i < words_of(tile); i++)
        tile->pending[i] = tile->places[i] & tile->marks[i];
    if (!peaks->all_finite(tile->window, tile->floats))
        add_not_finite(tile, input);
    for (samples some = {input, FLT_MAX, 1}; !finish_directly(tile, some);) {
        pk_fft_load(tile, input);
        tile->loaded = -1;
        float peak = peaks->copy_quiet(tile->window, tile->window, tile->floats, some.limit, 1);
        if (peak == 0)
            return;
        bool is_exact = filter->traits.whole && tile->setup->digits.gain <= PK_MOST_ROUNDED_SUM;
        if (is_exact && peaks->all_whole(tile->window, tile->floats, 0x1p24F)) {
            add_digits(tile, (samples){input, some.limit, 1}, peak);
            return;
        }
        float lower = pk_fft_quiet_limit(peak, spread);
        lower = is_exact && peak > 0x1p24F ? fmaxf(lower, 0x1p24F) : lower;
        some.scale = peak > PK_FFT_HUGE       ? 1 / PK_FFT_HUGE
                     : peak < 1 / PK_FFT_HUGE ? PK_FFT_HUGE
                                              : 1;
        if (!spread_few(tile, input, lower, pk_smaller(MOST_SPREAD, affordable_samples(tile)))) {
            mark_windows(tile, lower, tile->pending);
            if (take_marks(tile))
                add_round(tile, some);
        }
        some.limit = lower;
    }
}
