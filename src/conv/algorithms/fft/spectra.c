/* The spectra of a filter's weights. */
#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/conv/algorithms/fft/fft.h"
#include "src/fft/guard.h"

/* The weights' digits leave the inputs' this many bits, if they can. */
enum { INPUT_BITS = 4, MOST_BITS = 24 };
/* A transform's twiddles take about this many floats for each of its own. */
static const double TWIDDLE_SHARE = 1.75;

pk_fft_digits pk_fft_digits_of(const pk_filter *filter) {
    pk_fft_digits digits = {.gain = filter->gain};
    double depth = (double)filter->taps;
    if (!filter->traits.whole || filter->gain * (1 << INPUT_BITS) <= PK_MOST_ROUNDED_SUM ||
        filter->largest <= 1)
        return digits;
    /* Digits are taken for one input channel at a time. */
    digits.bits = (int)pk_clamp(ilogb(PK_MOST_ROUNDED_SUM / depth) - INPUT_BITS + 1, 1, MOST_BITS);
    digits.count = ilogbf(filter->largest) / digits.bits + 1;
    digits.gain = pk_smaller(filter->gain, depth * (exp2(digits.bits) - 1));
    return digits;
}

const pk_spectra *pk_spectra_find(const pk_filter *filter, const pk_fft_layout *layout) {
    const pk_spectra *spectra = filter->forms.spectra;
    while (spectra && memcmp(&spectra->layout, layout, sizeof *layout) != 0)
        spectra = spectra->next;
    return spectra;
}

void pk_spectra_free(pk_spectra *list) {
    while (list) {
        pk_spectra *next = list->next;
        pk_free(list->transform);
        pk_free(list->values);
        pk_free(list);
        list = next;
    }
}

static double spectrum_count(const pk_filter *filter, const pk_fft_setup *setup) {
    return (double)(1 + setup->digits.count) *
           (double)(pk_filter_channels(filter) * filter->inputs);
}

double pk_spectra_bytes(const pk_problem *problem, const pk_fft_setup *setup) {
    return (spectrum_count(problem->filter, setup) + TWIDDLE_SHARE) * (double)setup->layout.floats *
           sizeof(float);
}

void pk_each_tap_row(const pk_problem *problem, const pk_fft_layout *layout, int64_t output,
                     int64_t input, pk_tap_row_visitor *visit, void *context) {
    const pk_filter *filter = problem->filter;
    const float *weights = pk_panel_weights(filter, pk_filter_panel(filter, output));
    int64_t strides[PK_MAX_SPATIAL];
    int64_t tap[PK_MAX_SPATIAL];
    pk_window_strides(problem->rank, layout, strides);
    pk_first_point(problem->rank, layout->taps, tap);
    do {
        int64_t number = 0;
        int64_t offset = 0;
        for (int a = 0; a < problem->rank; a++) {
            number = number * filter->kernel[a] + tap[a];
            offset += (tap[a] - layout->taps[a].begin) * layout->dilations[a] * strides[a];
        }
        visit(context, weights + (number * filter->inputs + input) * filter->pitch, offset);
    } while (pk_next_point(problem->rank - 1, layout->taps, tap));
}

typedef struct {
    const pk_problem *problem;
    const pk_fft_setup *setup;
    int version;
    float *window, *work;
    double squares;
} packer;

/* The transform's product is a convolution modulo x^n + 1, so a tap that looks ahead by t lies at
 * n - t, negated. */
static void put_row(void *context, const float *weights, int64_t offset) {
    packer *self = context;
    const pk_filter *filter = self->problem->filter;
    const pk_fft_layout *layout = &self->setup->layout;
    int last = self->problem->rank - 1;
    int bits = self->setup->digits.bits;
    float scale = 2 / (float)layout->floats;
    for (int64_t t = 0; t < pk_range_size(layout->taps[last]);
         t++, offset += layout->dilations[last]) {
        float weight = weights[t * filter->inputs * filter->pitch];
        if (self->version)
            weight = fmodf(truncf(ldexpf(weight, -(self->version - 1) * bits)), ldexpf(1, bits));
        self->squares += (double)weight * weight;
        self->window[-offset & (layout->floats - 1)] = (offset ? -scale : scale) * weight;
    }
}

/* Returns the largest gain at any frequency, over the L2 norm of the weights, or a little more. */
static double transform_channel(packer *self, const pk_transform *transform, int64_t output,
                                float *spectra) {
    const pk_problem *problem = self->problem;
    int64_t inputs = problem->filter->inputs;
    int64_t floats = transform->floats;
    pk_fft_job job = pk_fft_job_over(transform, 1, self->window, self->work);
    double resonance = 0;
    job.output_work.data = NULL;
    for (int64_t input = 0; input < inputs; input++) {
        self->squares = 0;
        memset(self->window, 0, (size_t)floats * sizeof(float));
        pk_each_tap_row(problem, &self->setup->layout, output, input, put_row, self);
        job.spectra = spectra;
        job.slots = inputs;
        job.newest = input;
        pk_transform_run(transform, &job, (pk_range){0, transform->step_count}, PK_FFT_ANALYSE);
        double peak = 0;
        for (const pk_fft_step *step = transform->steps;
             step < transform->steps + transform->step_count; step++) {
            int64_t size = pk_range_size(step->floats);
            const float *bins = spectra + step->floats.begin * inputs + size * input;
            if (step->kind == PK_FFT_FILTER)
                peak = pk_larger(peak, problem->kernels->peaks->largest(bins, size));
        }
        if (self->squares > 0)
            resonance = pk_larger(resonance, peak * (double)floats / sqrt(2 * self->squares));
    }
    return resonance;
}

static pk_status fill(const pk_problem *problem, const pk_fft_setup *setup, pk_spectra *spectra) {
    const pk_filter *filter = problem->filter;
    int64_t floats = setup->layout.floats;
    spectra->transform =
        pk_transform_create(problem->kernels, problem->machine, floats, filter->inputs, 1);
    spectra->values =
        pk_alloc((size_t)spectrum_count(filter, setup), (size_t)floats * sizeof(float));
    /* One spectrum can be made where it is to lie. */
    bool in_place = filter->inputs == 1;
    packer self = {problem, setup,
                   .window = pk_alloc((size_t)floats, (2 - in_place) * sizeof(float))};
    bool has_memory = spectra->transform && spectra->values && self.window;
    double resonance = 0;
    float *to = spectra->values;
    for (; has_memory && self.version <= setup->digits.count; self.version++)
        for (int64_t output = 0; output < pk_filter_channels(filter);
             output++, to += filter->inputs * floats) {
            self.work = in_place ? to : self.window + floats;
            double own = transform_channel(&self, spectra->transform, output, to);
            resonance = self.version ? resonance : pk_larger(resonance, own);
        }
    spectra->spread = pk_fft_spread(resonance);
    pk_free(self.window);
    return has_memory ? PK_OK : PK_NO_MEMORY;
}

pk_status pk_spectra_make(const pk_problem *problem, const pk_fft_setup *setup, pk_spectra **list) {
    pk_spectra *made = pk_alloc(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    *made = (pk_spectra){.layout = setup->layout};
    pk_status status = fill(problem, setup, made);
    if (status != PK_OK) {
        pk_spectra_free(made);
        return status;
    }
    made->next = *list;
    *list = made;
    return PK_OK;
}
