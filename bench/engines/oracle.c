/* The reference for a problem's samples: the definitions, in float64, with no use of the library.
 */
#include <math.h>
#include <stdlib.h>

#include "engines/problem.h"

/* The library promises 1e-5 over a whole output; a sample of it scatters around that. */
static const double MOST_ERROR = 2e-5;
/* Float outputs are near 1. An integer one is a rounded float32. */
static const double MOST_FLOAT_DISTANCE = 1e-3, MOST_INTEGER_DISTANCE = 0.501;

/* The input pixel that a tap of an output pixel reads, or -1 if the tap is dead. */
static int64_t source_pixel(const layer *of, int64_t pixel, int64_t tap) {
    const pk_window *w = &of->window;
    int64_t source = 0;
    int64_t stride = 1;
    for (int a = of->rank - 1; a >= 0; a--) {
        int64_t out = pixel % of->output[a];
        int64_t reach = tap % w->kernel[a] * w->dilation[a] - w->pad_before[a];
        if (of->transposed && (out - reach) % w->stride[a])
            return -1;
        int64_t at = of->transposed ? (out - reach) / w->stride[a] : out * w->stride[a] + reach;
        if (at < 0 || at >= of->input[a])
            return -1;
        source += at * stride;
        stride *= of->input[a];
        pixel /= of->output[a];
        tap /= w->kernel[a];
    }
    return source;
}

static void convolve(const problem *self, sample *at) {
    const layer *of = self->layer;
    const tensor *input = &self->inputs[NHWC];
    int64_t taps = (int64_t)volume(of->rank, of->window.kernel);
    int64_t ins = of->in_channels / of->groups;
    int64_t outs = of->out_channels / of->groups;
    int64_t first = at->channel / outs * ins;
    int64_t filter = of->transposed ? first * outs + at->channel % outs : at->channel * ins;
    int64_t step = of->transposed ? outs : 1;
    at->value = element_at(self->bias.data, self->bias.layout.type, at->channel);
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t source = source_pixel(of, at->pixel, tap);
        if (source < 0)
            continue;
        int64_t offset = element_offset(&input->layout, at->image, first, source);
        for (int64_t c = 0; c < ins; c++)
            at->value += (element_at(input->data, self->type, offset + c) - self->zero_point) *
                         element_at(self->weights.data, self->weights.layout.type,
                                    (filter + c * step) * taps + tap);
    }
    if (self->scales)
        at->value = at->value * self->scales[at->channel] + self->zero_point;
}

/* Pooling, and a FIR filter, whose first tap weighs the newest sample. */
static void slide_in_channel(const problem *self, sample *at) {
    const layer *of = self->layer;
    const tensor *input = &self->inputs[NHWC];
    int64_t taps = (int64_t)volume(of->rank, of->window.kernel);
    double largest = -INFINITY;
    double live = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t source = source_pixel(of, at->pixel, tap);
        if (source < 0)
            continue;
        double term = element_at(input->data, self->type,
                                 element_offset(&input->layout, at->image, at->channel, source));
        if (of->op == OP_FIR)
            term *= element_at(self->weights.data, PK_FLOAT32, taps - 1 - tap);
        largest = fmax(largest, term);
        at->value += term;
        live++;
    }
    if (of->op != OP_FIR)
        at->value = of->op == OP_MAX_POOL ? largest : at->value / fmax(live, 1);
}

/* The first samples are the corners. Of the rest, a third of the coordinates are near an end. */
static int64_t coordinate(int index, int axis, int axes, int64_t size, unsigned short *state) {
    if (index < 1 << axes)
        return index >> axis & 1 ? size - 1 : 0;
    double share = erand48(state);
    int64_t inset = nrand48(state) % (size < 4 ? size : 4);
    if (share < 1.0 / 3)
        return share < 1.0 / 6 ? inset : size - 1 - inset;
    return (int64_t)(erand48(state) * (double)size);
}

void compute_samples(problem *self) {
    const layer *of = self->layer;
    unsigned short state[3] = {1, 2, 3};
    for (int i = 0; i < SAMPLES; i++) {
        sample *at = &self->samples[i];
        at->image = coordinate(i, 0, 2 + of->rank, of->batch, state);
        at->channel = coordinate(i, 1, 2 + of->rank, of->out_channels, state);
        for (int a = 0; a < of->rank; a++)
            at->pixel = at->pixel * of->output[a] +
                        coordinate(i, 2 + a, 2 + of->rank, of->output[a], state);
        (of->op == OP_CONV ? convolve : slide_in_channel)(self, at);
    }
}

static double saturate(double value, pk_type type) {
    if (type == PK_FLOAT32)
        return value;
    return type == PK_INT8 ? fmin(fmax(value, -128), 127) : fmin(fmax(value, 0), 255);
}

bool check_output(const problem *self, const tensor *output, double *error) {
    pk_type type = output->layout.type;
    double most = type == PK_FLOAT32 ? MOST_FLOAT_DISTANCE : MOST_INTEGER_DISTANCE;
    double wrong = 0;
    double total = 0;
    for (const sample *at = self->samples; at < self->samples + SAMPLES; at++) {
        double wanted = saturate(at->value, type);
        double got = element_at(output->data, type,
                                element_offset(&output->layout, at->image, at->channel, at->pixel));
        if (got == wanted && isinf(got))
            continue;
        if (!(fabs(got - wanted) <= most))
            return refuse("image %" PRId64 ", channel %" PRId64 ", pixel %" PRId64
                          " is %.7g, not %.7g",
                          at->image, at->channel, at->pixel, got, wanted);
        wrong += (got - wanted) * (got - wanted);
        total += wanted * wanted;
    }
    *error = wrong > 0 && type == PK_FLOAT32 ? sqrt(wrong / total) : 0;
    return *error <= MOST_ERROR || refuse("the relative error is %.2g", *error);
}
