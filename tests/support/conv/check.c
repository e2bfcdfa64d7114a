/* Holding a result to the promises of docs/numerics.md. */
#include <float.h>

#include "common/integer.h"
#include "src/base/error.h"
#include "tests/support/conv/problem.h"
#include "tests/support/test.h"

static const double RELATIVE_BOUND = 1e-5;
static const double CANCELLING_BOUND = 1e-6; /* of |input| convolved with |weights| */
static const double LOCAL_BOUND = 1e-3;      /* of an output channel's ordinary size */

/* A transform's error does not follow the weight of the tap that meets an outlier, which may be 0,
 * but the norm of all the weights of the outlier's channel. Its root mean square over a tile is
 * within RELATIVE_BOUND of that norm times the outlier, and its largest within this many of those.
 */
static const double WORST_OVER_MEAN = 6;

/* Under a wave, a transform makes the same few rounding errors in tile after tile, so that one
 * channel's error does not average out as the whole output's does. */
static const double CHANNEL_FACTOR = 2;

/* With fewer values than this, all of them may cancel by chance. */
enum { FEW = 32 };

static void fail_at(const pk_test_problem *problem, const float *got, int64_t i, const char *why) {
    const pk_shape *shape = &problem->output_shape;
    char point[256];
    pk_text text = {point, sizeof point, 0};
    for (int a = 0; a < shape->rank; a++)
        pk_text_add(&text, "[%" PRId64 "]", i / shape->strides[a] % shape->dims[a]);
    pk_test_fail("%s: output%s is %.9g, not %.9g", why, point, got[i], problem->want[i]);
}

static double distance(const pk_test_problem *problem, const float *got, int64_t i) {
    return pk_test_l2_error(&got[i], &problem->want[i], 1);
}

/* Float32 sums may overflow, and the smooth activations' limits have tests of their own. */
static bool is_out_of_range(const pk_test_problem *problem, int64_t i) {
    bool smooth = problem->desc.activation.kind > PK_ACT_LEAKY_RELU;
    bool overflows = fmax(problem->magnitude[i], fabs(problem->want[i])) > FLT_MAX;
    return !isnan(problem->sum[i]) && (isinf(problem->magnitude[i]) ? smooth : overflows);
}

/* Sums of squares over some outputs. */
typedef struct {
    double error, sum, want, magnitude;
    int64_t count, worst;
} tally;

static void add_output(const pk_test_problem *problem, const float *got, int64_t i, tally *to) {
    if (!isfinite(problem->sum[i]) || is_out_of_range(problem, i))
        return;
    double error = distance(problem, got, i);
    to->error += error * error;
    to->sum += problem->sum[i] * problem->sum[i];
    to->want += problem->want[i] * problem->want[i];
    to->magnitude += problem->magnitude[i] * problem->magnitude[i];
    if (to->count++ == 0 || error > distance(problem, got, to->worst))
        to->worst = i;
}

static void check_norm(const pk_test_problem *problem, const float *got, const tally *outputs,
                       pk_test_cancelling cancels, double factor) {
    double relative = RELATIVE_BOUND * sqrt(fmax(outputs->sum, outputs->want));
    double cancelling = CANCELLING_BOUND * sqrt(outputs->magnitude);
    double bound = cancels == PK_TEST_CANCELS      ? cancelling
                   : cancels == PK_TEST_MAY_CANCEL ? fmax(relative, cancelling)
                                                   : relative;
    if (sqrt(outputs->error) <= factor * bound)
        return;
    print_error("the error is %.3g, above %.3g\n", sqrt(outputs->error), factor * bound);
    fail_at(problem, got, outputs->worst, "the worst");
}

static int64_t index_in(const pk_test_problem *problem, int64_t channel, int64_t n) {
    const int64_t *strides = problem->output_shape.strides;
    return n / strides[1] * strides[0] + channel * strides[1] + n % strides[1];
}

static int64_t channel_size(const pk_test_problem *problem) {
    return problem->output_shape.dims[0] * problem->output_shape.strides[1];
}

/* The root mean square that a channel's outputs have outside the outliers' windows. Where they are
 * few or happen to cancel, that of a sum of as many unrelated terms serves. */
static double ordinary_size(const pk_test_problem *problem, const float *got, int64_t channel) {
    tally clear = {0};
    for (int64_t n = 0; n < channel_size(problem); n++)
        if (!problem->sees_outlier[index_in(problem, channel, n)])
            add_output(problem, got, index_in(problem, channel, n), &clear);
    double terms = (double)pk_shape_size(&problem->weight_shape) / (double)problem->outputs;
    return sqrt(fmax(fmax(clear.sum, clear.want), clear.magnitude / terms) /
                (double)pk_max(1, clear.count));
}

static void check_outliers(const pk_test_problem *problem, const float *got, int64_t channel,
                           pk_test_sums sums) {
    double ordinary = ordinary_size(problem, got, channel);
    double outside = LOCAL_BOUND * ordinary;
    double spread =
        sums != PK_TEST_PLAIN ? WORST_OVER_MEAN * (problem->outlier_size[channel] + ordinary) : 0;
    for (int64_t n = 0; n < channel_size(problem); n++) {
        int64_t i = index_in(problem, channel, n);
        double size = fmax(problem->magnitude[i], fabs(problem->want[i])) + spread;
        double inside = isfinite(problem->sum[i]) ? RELATIVE_BOUND * size : 0;
        if (!problem->sees_outlier[i] && distance(problem, got, i) > outside)
            fail_at(problem, got, i, "an outlier reaches past its windows");
        if (problem->sees_outlier[i] && !is_out_of_range(problem, i) &&
            distance(problem, got, i) > inside)
            fail_at(problem, got, i, "in a window with an outlier");
    }
}

static bool has_negative(const float *values, int64_t count) {
    for (int64_t i = 0; values && i < count; i++)
        if (values[i] < 0)
            return true;
    return false;
}

bool pk_test_is_hand_made(const pk_test_problem *problem) {
    return problem->data == PK_TEST_INTEGERS ||
           !has_negative(problem->weights, pk_shape_size(&problem->weight_shape));
}

/* What a plain sum gives without any error. */
static void check_plain_sums(const pk_test_problem *problem, const float *got, pk_test_sums sums) {
    int64_t count = pk_shape_size(&problem->output_shape);
    bool linear = problem->desc.activation.kind == PK_ACT_NONE;
    bool exact = sums != PK_TEST_TRANSFORMED && problem->data == PK_TEST_INTEGERS &&
                 problem->desc.activation.kind <= PK_ACT_LEAKY_RELU;
    bool non_negative = sums != PK_TEST_TRANSFORMED && linear && !problem->bias &&
                        !problem->residual &&
                        !has_negative(problem->weights, pk_shape_size(&problem->weight_shape)) &&
                        !has_negative(problem->input, pk_shape_size(&problem->input_shape));
    for (int64_t i = 0; i < count; i++) {
        if (exact && distance(problem, got, i) > 0)
            fail_at(problem, got, i, "whole numbers are not exact");
        if (non_negative && got[i] < 0)
            fail_at(problem, got, i, "a sum of non-negative terms is negative");
        if (linear && !problem->residual && !problem->sees_signal[i] && got[i] != problem->want[i])
            fail_at(problem, got, i, "a window of zeros does not give the bias");
    }
}

void pk_test_problem_check(const pk_test_problem *problem, const float *got, pk_test_sums sums) {
    check_plain_sums(problem, got, sums);
    tally all = {0};
    for (int64_t channel = 0; channel < problem->outputs; channel++) {
        tally own = {0};
        for (int64_t n = 0; n < channel_size(problem); n++) {
            add_output(problem, got, index_in(problem, channel, n), &own);
            add_output(problem, got, index_in(problem, channel, n), &all);
        }
        if (problem->outlier >= 0)
            check_outliers(problem, got, channel, sums);
        else if (own.count >= FEW) /* any one channel may cancel by chance */
            check_norm(problem, got, &own, PK_TEST_MAY_CANCEL,
                       sums == PK_TEST_TRANSFORMED ? CHANNEL_FACTOR : 1);
    }
    bool few = all.count < FEW || pk_shape_size(&problem->input_shape) < FEW;
    check_norm(problem, got, &all, !problem->cancels && few ? PK_TEST_MAY_CANCEL : problem->cancels,
               1);
}
