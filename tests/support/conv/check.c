/* Holding a result to the promises of accuracy and of local damage. */
#include <float.h>

#include "src/base/error.h"
#include "tests/support/conv/problem.h"
#include "tests/support/test.h"

static const double RELATIVE_BOUND = 1e-5;
static const double CANCELLING_BOUND = 1e-6; /* of |input| convolved with |weights| */
static const double OUTLIER_BOUND = 1e-3;    /* of the largest ordinary output */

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

static void check_near_outlier(const pk_test_problem *problem, const float *got, int64_t i) {
    /* Float32 sums may overflow, and the smooth activations' limits have tests of their own. */
    bool infinite = isinf(problem->magnitude[i]);
    bool smooth = problem->desc.activation.kind > PK_ACT_LEAKY_RELU;
    bool overflows = fmax(problem->magnitude[i], fabs(problem->want[i])) > FLT_MAX;
    if (!isnan(problem->sum[i]) && (infinite ? smooth : overflows))
        return;
    /* A transform leaves the outlier's rounding error even where its weight is 0. */
    double scale = problem->magnitude[i] + fabsf(problem->input[problem->outlier]);
    double bound = isfinite(problem->sum[i]) ? OUTLIER_BOUND * scale : 0;
    if (distance(problem, got, i) > bound)
        fail_at(problem, got, i, "in a window with the outlier");
}

static void check_outlier(const pk_test_problem *problem, const float *got) {
    int64_t count = pk_shape_size(&problem->output_shape);
    double largest = 1;
    for (int64_t i = 0; i < count; i++)
        if (!problem->sees_outlier[i])
            largest = fmax(largest, fabs(problem->sum[i]));
    for (int64_t i = 0; i < count; i++) {
        if (problem->sees_outlier[i])
            check_near_outlier(problem, got, i);
        else if (distance(problem, got, i) > OUTLIER_BOUND * largest)
            fail_at(problem, got, i, "the outlier reaches past its windows");
    }
}

static double error_bound(const pk_test_problem *problem) {
    int64_t count = pk_shape_size(&problem->output_shape);
    double relative = RELATIVE_BOUND * fmax(pk_test_l2_norm(problem->sum, count),
                                            pk_test_l2_norm(problem->want, count));
    double cancelling = CANCELLING_BOUND * pk_test_l2_norm(problem->magnitude, count);
    if (problem->cancels)
        return cancelling;
    bool may_cancel = count < FEW || pk_shape_size(&problem->input_shape) < FEW;
    return may_cancel ? fmax(relative, cancelling) : relative;
}

void pk_test_problem_check(const pk_test_problem *problem, const float *got, bool exact) {
    if (problem->outlier >= 0) {
        check_outlier(problem, got);
        return;
    }
    int64_t count = pk_shape_size(&problem->output_shape);
    double bound = exact ? 0 : error_bound(problem);
    double error = pk_test_l2_error(got, problem->want, count);
    if (error <= bound)
        return;
    int64_t worst = 0;
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++) {
        worst = distance(problem, got, i) > distance(problem, got, worst) ? i : worst;
        wrong += distance(problem, got, i) > (exact ? 0 : RELATIVE_BOUND * problem->magnitude[i]);
    }
    print_error("the error is %.3g, above %.3g; %" PRId64 " of %" PRId64 " outputs are far off\n",
                error, bound, wrong, count);
    fail_at(problem, got, worst, "the worst");
}
