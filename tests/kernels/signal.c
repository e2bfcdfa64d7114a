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

void check_fir_dots(const pk_kernels *kernels) {
    pk_fir_dots job = {.taps = draw(0, draw(0, 7) ? 80 : 2500), .up = draw(1, 4)};
    job.down = draw(1, 6);
    job.phase = draw(0, job.up - 1);
    job.longer = draw(0, job.up - 1);
    job.width = (int64_t)1 << draw(0, __builtin_ctz(kernels->lanes));
    job.frames = draw(1, 5);
    int64_t end = job.taps + 1;
    job.phase_step = end + kernels->lanes;
    job.imaginary = job.width == 2 && maybe() ? job.up * job.phase_step : 0;
    operand *x = new_floats(0);
    operand *weights = new_floats(0);
    operand *y = new_floats(0);
    for (int64_t k = 0; k < job.up * job.phase_step + job.imaginary; k++)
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
    TESTED(kernels->fir->dots)(&job);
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
