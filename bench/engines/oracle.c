/* The reference for a problem's samples: the definitions, in float64, with no use of the library.
 */
#include <math.h>
#include <stdlib.h>

#include "engines/problem.h"

/* The library promises 1e-5 over a whole output; a sample of it scatters around that. */
static const double MOST_ERROR = 2e-5;
static const double MOST_ERROR_OF_ONE = 1e-3; /* of the sum of its absolute terms */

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
    at->value = self->bias[at->channel];
    at->magnitude = fabs(at->value);
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t source = source_pixel(of, at->pixel, tap);
        if (source < 0)
            continue;
        int64_t offset = element_offset(&input->layout, at->image, first, source);
        for (int64_t c = 0; c < ins; c++) {
            double term = element_at(input->data, self->type, offset + c) *
                          element_at(self->weights.data, self->weights.layout.type,
                                     (filter + c * step) * taps + tap);
            at->value += term;
            at->magnitude += fabs(term);
        }
    }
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
        convolve(self, at);
    }
}

bool check_output(const problem *self, const tensor *output, double *error) {
    double wrong = 0;
    double total = 0;
    for (const sample *at = self->samples; at < self->samples + SAMPLES; at++) {
        double got = element_at(output->data, output->layout.type,
                                element_offset(&output->layout, at->image, at->channel, at->pixel));
        if (got == at->value && isinf(got))
            continue;
        if (!(fabs(got - at->value) <= MOST_ERROR_OF_ONE * at->magnitude))
            return fail("image %" PRId64 ", channel %" PRId64 ", pixel %" PRId64
                        " is %.7g, not %.7g",
                        at->image, at->channel, at->pixel, got, at->value);
        wrong += (got - at->value) * (got - at->value);
        total += at->value * at->value;
    }
    *error = wrong > 0 ? sqrt(wrong / total) : 0;
    return *error <= MOST_ERROR || fail("the relative error is %.2g", *error);
}
