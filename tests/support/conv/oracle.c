/* The right answer, one tap and one cell at a time. A transposed convolution scatters. */
#include "common/integer.h"
#include "tests/support/conv/problem.h"
#include "tests/support/test.h"

/* The cell that stands at `index` of the padded axis, or -1 for none. */
static int64_t cell_at(int64_t index, int64_t size, pk_border border) {
    if (index >= 0 && index < size)
        return index;
    if (border == PK_BORDER_ZEROS)
        return -1;
    if (border == PK_BORDER_REPLICATE || size == 1)
        return pk_clamp(index, 0, size - 1);
    int64_t twice = border == PK_BORDER_SYMMETRIC; /* it has each end twice */
    int64_t period = border == PK_BORDER_CIRCULAR ? size : 2 * (size + twice) - 2;
    index = (index % period + period) % period;
    return index < size ? index : period - index - twice;
}

/* The cell of the plane `far` that a tap joins to a cell of the plane `near`, or -1. */
static int64_t follow_tap(const pk_test_problem *problem, const pk_shape *near, const pk_shape *far,
                          int64_t cell, int64_t tap) {
    const pk_window *window = &problem->desc.window;
    const pk_shape *kernel = &problem->weight_shape;
    int64_t found = 0;
    for (int a = 0; a < problem->rank; a++) {
        int64_t o = cell / near->strides[2 + a] % near->dims[2 + a];
        int64_t k = tap / kernel->strides[2 + a] % kernel->dims[2 + a];
        int64_t index = o * pk_max(window->stride[a], 1) + k * pk_max(window->dilation[a], 1) -
                        problem->pad_before[a];
        index = cell_at(index, far->dims[2 + a], problem->desc.border);
        if (index < 0)
            return -1;
        found += index * far->strides[2 + a];
    }
    return found;
}

static bool is_outlier(const pk_test_problem *problem, int64_t index) {
    return problem->outlier >= 0 &&
           (index == problem->outlier || problem->input[index] == problem->input[problem->outlier]);
}

/* Adds one tap's products, over all channels. */
static void add_tap(void *context, int64_t from, int64_t to, int64_t tap) {
    pk_test_problem *problem = context;
    int64_t groups = pk_max(problem->desc.groups, 1);
    int64_t inputs = problem->inputs / groups;
    int64_t outputs = problem->outputs / groups;
    int64_t taps = problem->weight_shape.strides[1];
    int64_t plane = problem->input_shape.strides[1];
    int64_t input_step = problem->desc.transposed ? outputs * taps : taps;
    int64_t output_step = problem->desc.transposed ? taps : inputs * taps;
    for (int64_t g = 0; g < groups; g++) {
        bool sees = false;
        bool sees_signal = false;
        for (int64_t i = g * inputs; i < (g + 1) * inputs; i++) {
            sees |= is_outlier(problem, from + i * plane);
            sees_signal |= problem->input[from + i * plane] != 0;
        }
        for (int64_t o = 0; o < outputs; o++) {
            const float *weights =
                problem->weights + g * inputs * outputs * taps + o * output_step + tap;
            int64_t index = from + g * inputs * plane;
            double sum = 0;
            double magnitude = 0;
            for (int64_t i = 0; i < inputs; i++, index += plane) {
                double product = (double)problem->input[index] * weights[i * input_step];
                sum += product;
                magnitude += fabs(product);
            }
            int64_t at = to + (g * outputs + o) * problem->output_shape.strides[1];
            problem->sum[at] += sum;
            problem->magnitude[at] += magnitude;
            problem->sees_outlier[at] |= sees;
            problem->sees_signal[at] |= sees_signal || !isfinite(sum);
        }
    }
}

void pk_test_each_tap(const pk_test_problem *problem, pk_test_tap_visitor *visit, void *context) {
    bool transposed = problem->desc.transposed;
    const pk_shape *input = &problem->input_shape;
    const pk_shape *output = &problem->output_shape;
    const pk_shape *near = transposed ? input : output;
    for (int64_t cell = 0; cell < near->strides[1]; cell++) {
        for (int64_t tap = 0; tap < problem->weight_shape.strides[1]; tap++) {
            int64_t other = follow_tap(problem, near, transposed ? output : input, cell, tap);
            for (int64_t n = 0; other >= 0 && n < input->dims[0]; n++)
                visit(context, n * input->strides[0] + (transposed ? cell : other),
                      n * output->strides[0] + (transposed ? other : cell), tap);
        }
    }
}

static double clamp(double x, double low, double high) {
    return isnan(x) ? x : fmin(fmax(x, low), high);
}

static double activate(const pk_activation *activation, double x) {
    switch (activation->kind) {
    case PK_ACT_RELU:
        return clamp(x, 0, INFINITY);
    case PK_ACT_RELU6:
        return clamp(x, 0, 6);
    case PK_ACT_CLAMP:
        return clamp(x, activation->min, activation->max);
    case PK_ACT_LEAKY_RELU:
        return x < 0 ? x * activation->slope : x;
    case PK_ACT_SIGMOID:
        return 1 / (1 + exp(-x));
    case PK_ACT_TANH:
        return tanh(x);
    case PK_ACT_SILU:
        return x / (1 + exp(-x));
    case PK_ACT_HARD_SWISH:
        return x * clamp(x + 3, 0, 6) / 6;
    case PK_ACT_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    default:
        return x;
    }
}

static void size_outliers(pk_test_problem *problem) {
    const pk_shape *shape = &problem->weight_shape;
    int64_t groups = pk_max(problem->desc.groups, 1);
    bool *marked = pk_test_calloc(problem->inputs, sizeof(bool));
    for (int64_t i = 0; i < pk_shape_size(&problem->input_shape); i++)
        marked[i / problem->input_shape.strides[1] % problem->inputs] |= is_outlier(problem, i);
    for (int64_t i = 0; i < pk_shape_size(shape); i++) {
        int64_t first = i / shape->strides[0];
        int64_t second = first / (shape->dims[0] / groups) * shape->dims[1] +
                         i / shape->strides[1] % shape->dims[1];
        double *size = &problem->outlier_size[problem->desc.transposed ? second : first];
        if (marked[problem->desc.transposed ? first : second])
            *size = hypot(*size, (double)problem->weights[i] * problem->input[problem->outlier]);
    }
    free(marked);
}

void pk_test_problem_solve(pk_test_problem *problem) {
    int64_t count = pk_shape_size(&problem->output_shape);
    problem->want = pk_test_calloc(count, sizeof(double));
    problem->sum = pk_test_calloc(count, sizeof(double));
    problem->magnitude = pk_test_calloc(count, sizeof(double));
    problem->sees_outlier = pk_test_calloc(count, sizeof(bool));
    problem->sees_signal = pk_test_calloc(count, sizeof(bool));
    problem->outlier_size = pk_test_calloc(problem->outputs, sizeof(double));
    if (problem->outlier >= 0)
        size_outliers(problem);
    pk_test_each_tap(problem, add_tap, problem);
    for (int64_t i = 0; i < count; i++) {
        int64_t channel = i / problem->output_shape.strides[1] % problem->outputs;
        double bias = problem->bias ? problem->bias[channel] : 0;
        double residual = problem->residual ? problem->residual[i] : 0;
        problem->sum[i] += bias + residual;
        problem->magnitude[i] += fabs(bias) + fabs(residual);
        problem->want[i] = activate(&problem->desc.activation, problem->sum[i]);
    }
}
