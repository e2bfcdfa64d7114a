/* The FIR and FFT kernels. */
#include <complex.h>

#include "kernels/signal/fft.h"
#include "kernels/signal/fir.h"
#include "tests/kernels/checks.h"

/* Float `at` of the input times one weight, which is complex if `imaginary` is not 0. */
static float fir_term(operand *x, int64_t at, operand *weights, int64_t k, int64_t imaginary) {
    float term = get(x, at) * get(weights, k);
    if (imaginary)
        term += get(weights, k + imaginary) * (at % 2 ? get(x, at - 1) : -get(x, at + 1));
    return term;
}

void check_fir_row(const pk_kernels *kernels) {
    pk_fir_row job = {.taps = draw(1, maybe() ? 24 : 90), .adds = !draw(0, 3)};
    job.width = maybe() ? 1 : draw(2, maybe() ? 4 : 17);
    job.imaginary = job.width == 2 && maybe() ? job.taps : 0;
    job.frames = draw(1, 3 * kernels->fir->tile / job.width + 1);
    operand *x = new_floats(0);
    operand *weights = new_floats(0);
    operand *y = new_floats(0);
    operand *addend = new_floats(0);
    int64_t count = job.frames * job.width;
    for (int64_t i = 0; i < count; i++) {
        float sum = (job.adds ? get(y, i) : 0) + get(addend, i);
        for (int64_t k = 0; k < job.taps; k++)
            sum += fir_term(x, i + k * job.width, weights, k, job.imaginary);
        want(y, i, sum);
    }
    job.input = place(x, 0);
    job.weights = place(weights, 0);
    job.output = place(y, 0);
    TESTED(kernels->fir->row)(&job);
    TESTED(kernels->fir->add)(job.output, place(addend, 0), count);
}

static void check_tune(const pk_kernels *kernels) {
    pk_fir_tune job = {.type = (pk_iq_type)draw(PK_IQ_NONE, PK_IQ_CU8),
                       .frames = draw(1, 40),
                       .start = {(float)draw(-2, 2), (float)draw(-2, 2)}};
    int bytes = job.type == PK_IQ_CI16 ? 2 : 1;
    operand *x = job.type ? new_integers(1) : new_floats(0);
    operand *within = new_floats(0);
    operand *across = new_floats(0);
    operand *y = new_floats(0);
    for (int64_t i = 0; i < kernels->lanes; i++)
        get(within, i);
    for (int64_t at = 0; at < 2 * job.frames; at += 2) {
        double parts[2];
        for (int64_t p = 0; p < 2; p++) {
            uint32_t top = job.type ? get_bits(x, (at + p + 1) * bytes - 1) & 0xFF : 0;
            parts[p] = !job.type               ? get(x, at + p)
                       : job.type == PK_IQ_CU8 ? top - 127.5
                                               : (int8_t)top;
            if (bytes == 2)
                parts[p] = 256 * parts[p] + (get_bits(x, 2 * (at + p)) & 0xFF);
        }
        int64_t lane = at % kernels->lanes;
        int64_t entry = at / kernels->lanes * 3;
        set(across, entry + 1, -get(across, entry + 2));
        double complex value = (parts[0] + I * parts[1]) * (job.start[0] + I * job.start[1]) *
                               (get(within, lane) + I * get(within, lane + 1)) *
                               (get(across, entry) + I * get(across, entry + 2));
        want(y, at, creal(value));
        want(y, at + 1, cimag(value));
    }
    job.input = place(x, 0);
    job.within = place(within, 0);
    job.across = place(across, 0);
    job.output = place(y, 0);
    TESTED(kernels->fir->tune)(&job);
}

/* With a spacing, the job is for `slide`. */
static void check_dots(const pk_kernels *kernels, pk_fir_dots job, int64_t spacing) {
    job.phase = draw(0, job.up - 1);
    job.longer = draw(0, job.up - 1);
    int64_t end = job.taps + 1;
    job.phase_step = end + kernels->lanes;
    job.imaginary = job.width == 2 && maybe() ? job.up * job.phase_step : 0;
    operand *x = new_floats(0);
    operand *weights = new_floats(0);
    operand *y = new_floats(0);
    for (int64_t k = 0; k < job.up * job.phase_step + job.imaginary; k++)
        if (k % job.phase_step == 0 && k / job.phase_step % job.up >= job.longer)
            set(weights, k, 0);
        else
            get(weights, k);
    for (int64_t n = 0; n < job.frames * job.width; n++) {
        int64_t time = job.phase + n / job.width * job.down;
        int64_t phase = time % job.up;
        float sum = 0;
        for (int64_t k = end - job.taps - (phase < job.longer); k < end; k++)
            sum += fir_term(x, (time / job.up + k) * job.width + n % job.width, weights,
                            phase * job.phase_step + k, job.imaginary);
        want(y, n, sum);
    }
    job.input_end = (float *)place(x, 0) + end * job.width;
    job.weights_end = (float *)place(weights, 0) + end;
    job.output = place(y, 0);
    if (spacing)
        TESTED(kernels->fir->slide)(&job, spacing);
    else
        TESTED(kernels->fir->dots)(&job);
}

/* The kernels of a resampler: its tuner, and its two kinds of dot products. */
void check_fir_dots(const pk_kernels *kernels) {
    pk_fir_dots job = {.taps = draw(0, draw(0, 7) ? 80 : 2500), .up = draw(1, 4)};
    int64_t kind = draw(0, 4);
    if (kind == 0) {
        check_tune(kernels);
    } else if (kind <= 2) {
        job.down = draw(1, 6);
        job.width = (int64_t)1 << draw(0, maybe() ? 1 : __builtin_ctz(kernels->lanes));
        job.frames = draw(1, job.taps > 80 ? 5 : 13);
        check_dots(kernels, job, 0);
    } else {
        job.down = draw(1, 40);
        job.width = draw(1, 2);
        int64_t spacing = pk_ceil_div(kernels->lanes, job.down * job.width) + draw(0, 1);
        job.taps = pk_min(job.taps, pk_min(600, PK_FIR_SLIDE_PERIODS * spacing * job.down));
        job.frames = draw(1, pk_min(20 * spacing * job.up, 8000 / (job.taps + 40)));
        check_dots(kernels, job, spacing);
    }
}

typedef struct {
    const pk_fft_kernels *fft;
    bool is_complex;
    int64_t size; /* M, the number of complex samples */
    pk_fft_nodes root;
    pk_fft_nodes lowest; /* The passes reach these, one level or two below the root. */
} fft_case;

static int64_t part_at(const fft_case *c, int64_t n, int part) {
    return c->is_complex ? 2 * n + part : n + part * c->size;
}

static double complex sample(const fft_case *c, operand *x, int64_t n) {
    return get(x, part_at(c, n, 0)) + I * get(x, part_at(c, n, 1));
}

static void middle_passes(const fft_case *c, bool inverse, float *work) {
    for (int64_t k = 0; k < 4 && c->lowest.first > 4; k++) {
        pk_fft_nodes node = {c->root.twiddles, c->root.total, 4 + k, 1, c->root.total / 4};
        TESTED(inverse ? c->fft->merge : c->fft->split)
        (&node, (pk_range){0, node.pairs / 4}, work + k * c->size / 2);
    }
}

static float *enter(const fft_case *c, operand *x) {
    const float *samples = place(x, 0);
    float *work = new_scratch(2 * c->size);
    pk_range columns = {0, c->root.total / 4};
    TESTED(c->fft->enter)(&c->root, columns, c->is_complex, samples, samples + c->size, work);
    middle_passes(c, false, work);
    return work;
}

/* A spectrum's order is the ISA's own, so the kernels are checked together, as a product of two
 * polynomials modulo x^M - i. The second has only three terms. */
void check_fft(const pk_kernels *kernels) {
    fft_case c = {kernels->fft, maybe()};
    int64_t total = (int64_t)PK_FFT_MIN_PAIRS << draw(0, 6);
    int64_t nodes = total >= 16 && maybe() ? 16 : 4;
    int64_t copies = draw(1, 2);
    float *twiddles = new_scratch(TESTED(c.fft->twiddle_floats)(total));
    TESTED(c.fft->fill_twiddles)(total, twiddles);
    c.size = total * kernels->lanes;
    c.root = (pk_fft_nodes){twiddles, total, 1, 1, total};
    c.lowest = (pk_fft_nodes){twiddles, total, nodes, nodes, total / nodes};
    operand *x = new_floats(0);
    operand *taps = new_floats(0);
    operand *y = new_floats(1e-4 * (double)c.size);
    const int64_t powers[] = {0, draw(1, c.size - 2), c.size - 1};
    for (int64_t n = 0; n < 2 * c.size; n++)
        set(taps, n, 0), get(x, n);
    for (int n = 0; n < 6; n++)
        set(taps, part_at(&c, powers[n / 2], n % 2), (float)draw(-4, 4));
    pk_range kept = {kernels->lanes * draw(0, total), draw(c.size + 1, 2 * c.size)};
    for (int64_t n = 0; n < 2 * c.size; n++) {
        double complex sum = 0;
        for (const int64_t *k = powers; k < powers + 3; k++)
            sum += sample(&c, taps, *k) * sample(&c, x, (n / 2 - *k + c.size) % c.size) *
                   (*k > n / 2 ? I : 1);
        int64_t at = part_at(&c, n / 2, (int)(n % 2));
        if (at >= kept.begin && at < kept.end)
            want(y, at - kept.begin, (n % 2 ? cimag(sum) : creal(sum)) * (double)(copies * c.size));
    }
    float *spectrum = enter(&c, taps);
    TESTED(c.fft->forward)(&c.lowest, spectrum, spectrum);
    float *work = enter(&c, x);
    if (copies == 1) {
        TESTED(c.fft->filter)(&c.lowest, spectrum, work);
    } else {
        float *signal = new_scratch(2 * c.size);
        c.fft->forward(&c.lowest, work, signal);
        const pk_fft_products lists[] = {{signal, spectrum, 1}, {spectrum, signal, 1}};
        int64_t together = draw(1, 2);
        TESTED(c.fft->multiply)(2 * c.size, lists, together, false, work);
        c.fft->multiply(2 * c.size, lists + together, 2 - together, true, work);
        TESTED(c.fft->inverse)(&c.lowest, work);
    }
    middle_passes(&c, true, work);
    TESTED(c.fft->leave)(&c.root, (pk_range){0, total / 4}, c.is_complex, work, kept, place(y, 0));
}
