/* The kernels with which Winograd's guard and the FFT's look for outliers. */
#include "kernels/signal/peaks.h"
#include "kernels/winograd/energy.h"
#include "tests/kernels/checks.h"

enum { PIXELS = 11, INPUTS = 20 };

static float energy_of(const pk_energy_table *table, operand *weights, operand *x, int64_t at,
                       int64_t k) {
    float sum = 0;
    for (int64_t c = 0; c < table->inputs; c++)
        sum += get(weights, c * table->pitch + k) * get(x, at + c) * get(x, at + c);
    return sum;
}

void check_energies(const pk_kernels *kernels) {
    pk_energy_table table = {.inputs = draw(1, INPUTS), .pitch = kernels->lanes};
    table.width = draw(1, kernels->energy->max_width);
    while (table.pitch < table.width)
        table.pitch *= 2;
    operand *weights = new_floats(0);
    operand *gains = new_floats(0);
    operand *x = new_floats(0);
    operand *squares = new_floats(0);
    operand *least = new_floats(0);
    operand *sums = new_floats(0);
    for (int64_t n = 0; n < table.inputs * table.pitch; n++)
        set(weights, n, n % table.pitch < table.width ? (float)draw(0, 3) : 0);
    for (int64_t c = 0; c < table.inputs; c++)
        set(squares, c, get(x, c) * get(x, c));
    for (int64_t k = 0; k < table.pitch; k++) {
        want(sums, k, 3 * set(gains, k, (float)draw(0, 3)) * energy_of(&table, weights, x, 0, k));
        set(least, k, 0);
    }
    int64_t k = draw(0, table.width - 1);
    float bar = set(least, k, (float)draw(0, 8 * table.inputs));
    int64_t at[PIXELS];
    int64_t count = draw(0, PIXELS);
    int64_t first = count;
    for (int64_t i = count - 1; i >= 0; i--) {
        at[i] = draw(0, 99);
        first = energy_of(&table, weights, x, at[i], k) < bar ? i : first;
    }
    table.weights = place(weights, 0);
    table.gains = place(gains, 0);
    TESTED(kernels->energy->weigh)(&table, place(squares, 0), 3, place(sums, 0));
    assert_int_equal(
        TESTED(kernels->energy->first_below)(&table, place(x, 0), at, count, place(least, 0)),
        first);
}

/* Returns how many of the window's values are not 0. It draws from none to a few of those. */
static int64_t raise_window(const pk_maxima_job *job, int64_t w, operand *from, operand *to,
                            uint32_t *heard) {
    int64_t percent = draw(0, 2) * 20;
    int64_t count = 0;
    for (int64_t c = 0; c < job->pitch; c++) {
        float most = set(to, w * job->pitch + c, c < job->channels && !draw(0, 99) ? 2 : 0);
        for (int64_t i = 0; i < job->windows[w].count && c < job->channels; i++) {
            float x = set(from, job->windows[w].offset + i * job->step + c,
                          draw(0, 99) < percent ? (float)draw(-4, 4) : -0.0F);
            most = fmaxf(most, fabsf(x));
            count += x != 0;
        }
        want(to, w * job->pitch + c, most);
        *heard |= (uint32_t)(most > 0) << w;
    }
    return count;
}

void check_maxima(const pk_kernels *kernels) {
    struct pk_window_cells windows[32];
    pk_maxima_job job = {.channels = draw(1, 40), .windows = windows, .window_count = draw(1, 32)};
    job.step = job.channels + 1;
    job.pitch = pk_round_up(job.channels, kernels->lanes);
    operand *from = new_floats(0);
    operand *to = new_floats(0);
    uint32_t heard = 0;
    uint32_t sparse = 0;
    int64_t quarters = draw(0, 3);
    for (int64_t w = 0; w < job.window_count; w++) {
        windows[w] = (struct pk_window_cells){w * 4 * job.step, draw(0, 4)};
        int64_t count = raise_window(&job, w, from, to, &heard);
        sparse |= (uint32_t)(4 * count < quarters * windows[w].count * job.channels) << w;
    }
    job.from = place(from, 0);
    job.to = place(to, 0);
    assert_int_equal(TESTED(kernels->energy->raise)(&job), heard);
    assert_int_equal(TESTED(kernels->energy->find_sparse)(&job, (float)quarters / 4), sparse);
}

static float largest_of(const float *x, int64_t count) {
    float peak = 0;
    for (int64_t i = 0; i < count; i++)
        peak = isnan(peak) || fabsf(x[i]) <= peak ? peak : fabsf(x[i]);
    return peak;
}

static bool same(float a, float b) {
    return pk_test_first_difference(&a, &b, 1) < 0;
}

/* Whole numbers from 1 to 4, with a few values that one of the searches looks for. */
static operand *draw_row(int64_t count) {
    static const float special[] = {-1, 0.5F, 9, -9, 2.5F, -0.0F, 0x1p23F + 1, INFINITY, NAN};
    operand *x = new_floats(0);
    for (int64_t i = 0; i < count; i++)
        set(x, i, (float)draw(1, 4));
    for (int64_t left = draw(0, 3); left > 0 && count > 0; left--)
        set(x, draw(0, count - 1), special[draw(0, PK_COUNT(special) - 1)]);
    return x;
}

void check_searches(const pk_kernels *kernels) {
    const pk_peaks_kernels *peaks = kernels->peaks;
    int64_t count = draw(0, maybe() ? 40 : 1200);
    operand *row = draw_row(count);
    int64_t window = draw(1, pk_max(1, count));
    for (int64_t i = draw(0, count), end = pk_min(count, i + window * draw(0, 1)); i < end; i++)
        set(row, i, 0);
    const float *x = place(row, 0);
    int64_t first = count;
    int64_t last = -1;
    bool negative = false;
    bool whole = true;
    for (int64_t i = 0; i < count; i++) {
        bool above = !(fabsf(x[i]) <= 4);
        first = above ? pk_min(first, i) : first;
        last = above ? i : last;
        negative |= x[i] < 0;
        whole &= !above && x[i] == truncf(x[i]);
    }
    float peak = largest_of(x, count);
    assert_true(same(TESTED(peaks->largest)(x, count), peak));
    assert_int_equal(TESTED(peaks->first_above)(x, count, 4), first);
    assert_int_equal(TESTED(peaks->last_above)(x, count, 4), last);
    assert_int_equal(TESTED(peaks->all_finite)(x, count), isfinite(peak) != 0);
    assert_int_equal(TESTED(peaks->any_negative)(x, count), negative);
    assert_int_equal(TESTED(peaks->all_whole)(x, count, 4), whole);
    pk_loudness loudness = TESTED(peaks->measure)(x, count, window);
    assert_true(same(loudness.peak, peak));
    for (int64_t i = 0; isfinite(peak) && i + window <= count; i++)
        assert_true(loudness.floor <= largest_of(x + i, window));
}

void check_rewrites(const pk_kernels *kernels) {
    int64_t count = draw(0, 70);
    operand *loud = draw_row(count);
    operand *quiet = new_floats(0);
    operand *mixed = new_floats(0);
    operand *rough = draw_row(count);
    float sign = maybe() ? 1 : -1;
    float peak = 0;
    for (int64_t i = 0; i < count; i++) {
        float kept = fabsf(get(loud, i)) <= 3 ? 2 * get(loud, i) : 0;
        peak = fmaxf(peak, fabsf(kept));
        want(quiet, i, kept);
        want(mixed, i, get(mixed, i) * sign < 0 ? 0 : get(mixed, i));
        if (fabsf(get(rough, i)) < 9)
            set(rough, i, (float)draw(-40, 40) / 8);
        want(rough, i, roundf(get(rough, i)));
    }
    const float *from = place(loud, 0);
    assert_true(TESTED(kernels->peaks->copy_quiet)(place(quiet, 0), from, count, 3, 2) == peak);
    TESTED(kernels->peaks->rectify)(place(mixed, 0), count, sign);
    TESTED(kernels->peaks->round)(place(rough, 0), count);
}

void check_digits(const pk_kernels *kernels) {
    int64_t count = 4 * draw(1, 5) * kernels->lanes;
    int64_t used = count - draw(0, kernels->lanes);
    operand *row = draw_row(count);
    operand *numbers = new_floats(0);
    int shift = (int)draw(0, 12);
    int bits = (int)draw(1, 12);
    uint64_t wanted[PK_MAX_LANES] = {0};
    uint64_t got[PK_MAX_LANES] = {0};
    for (int64_t i = 0; i < count; i++) {
        wanted[i / 64] |= (uint64_t) !(fabsf(get(row, i)) <= 2) << i % 64;
        got[i / 64] = UINT64_MAX;
    }
    for (int64_t i = 0; i < used; i++) {
        int64_t number = (int64_t)set(numbers, i, (float)draw(-(1 << 24), 1 << 24));
        want(numbers, i, (double)(number / (1 << shift) % (1 << bits)));
    }
    TESTED(kernels->peaks->mark_above)(place(row, 0), count, 2, got);
    assert_memory_equal(got, wanted, sizeof got);
    TESTED(kernels->peaks->take_digit)(place(numbers, 0), used, shift, bits);
}
