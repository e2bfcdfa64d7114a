/* Each ISA's activations against libm in double. */
#include <float.h>

#include "kernels/elementwise/activate.h"
#include "src/base/isa.h"
#include "tests/support/test.h"

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double silu(double x) {
    return x == -INFINITY ? 0 : x * sigmoid(x);
}

static double hard_swish(double x) {
    return x <= -3 ? 0 : x * fmin(x + 3, 6) / 6;
}

static double gelu(double x) {
    return x == -INFINITY ? 0 : x * erfc(-x * M_SQRT1_2) / 2;
}

static double leaky(double x) {
    return x < 0 ? x / 4 : x;
}

static double relu(double x) {
    return x < 0 ? 0 : x;
}

static const struct {
    pk_activation activation;
    double (*exact)(double);
    double ulps;
} functions[] = {
    {{PK_ACT_SIGMOID}, sigmoid, 3},
    {{PK_ACT_TANH}, tanh, 3},
    {{PK_ACT_SILU}, silu, 4},
    {{PK_ACT_HARD_SWISH}, hard_swish, 3},
    {{PK_ACT_GELU}, gelu, 8},
    {{PK_ACT_LEAKY_RELU, .slope = 0.25F}, leaky, 0.5},
    {{PK_ACT_LEAKY_RELU, .slope = 0}, relu, 0},
    {{PK_ACT_CLAMP, .max = INFINITY}, relu, 0},
};

static const pk_activate_kernels *kernels_of(const char *isa) {
    const pk_kernels *kernels = NULL;
    assert_ok(pk_kernels_for(isa, &kernels));
    return kernels->activate;
}

static double ulps_apart(float got, double want) {
    if (!isfinite(want))
        return got == want || (isnan(got) && isnan(want)) ? 0 : INFINITY;
    return fabs(got - want) / ldexp(1, ilogb(fmax(fabs(want), FLT_MIN)) - 23);
}

static void check(const float *x, int64_t count) {
    float *y = pk_test_calloc(count, sizeof *y);
    for (int f = 0; f < PK_COUNT(functions); f++) {
        for_each_isa(isa) {
            memcpy(y, x, (size_t)count * sizeof *y);
            kernels_of(isa)->run(&functions[f].activation, y, NULL, 0, 1, count);
            for (int64_t i = 0; i < count; i++)
                if (!(ulps_apart(y[i], functions[f].exact(x[i])) <= functions[f].ulps))
                    pk_test_fail("%s: function %d of %.9g is %.9g, not %.9g", isa, f, x[i], y[i],
                                 functions[f].exact(x[i]));
        }
    }
    free(y);
}

static void values_are_within_a_few_ulps(void **state) {
    (void)state;
    int64_t count = 3 * pk_test_cases(100000).end;
    pk_random random = pk_random_for_case(0);
    float *x = pk_test_calloc(count, sizeof *x);
    for (int64_t i = 0; i < count; i += 3) {
        uint32_t bits = (uint32_t)pk_random_bits(&random);
        memcpy(&x[i], &bits, sizeof bits);
        x[i + 1] = pk_random_float(&random, -15, 6);
        x[i + 2] = pk_random_float(&random, -1, 1) * (i % 2 ? 120 : 1);
    }
    check(x, count);
    free(x);
}

static void infinities_give_the_limits_and_nan_stays(void **state) {
    (void)state;
    const float x[] = {INFINITY, -INFINITY, NAN,     -NAN,          0, -0.0F,
                       FLT_MAX,  -FLT_MAX,  FLT_MIN, -FLT_TRUE_MIN, 3, -3};
    check(x, PK_COUNT(x));
}

static void only_the_rows_are_touched(void **state) {
    (void)state;
    for_each_isa(isa) {
        for (int64_t width = 1; width <= 33; width++) {
            int64_t step = width + width % 3;
            const int64_t row_at[] = {step, 0};
            float *x = pk_guard_alloc((size_t)(step + width) * sizeof *x, PK_GUARD_AFTER);
            memset(x, 0, (size_t)(step + width) * sizeof *x);
            kernels_of(isa)->run(&functions[0].activation, x, width % 2 ? row_at : NULL, step, 2,
                                 width);
            for (int64_t i = 0; i < step + width; i++)
                assert_true(x[i] == (i % step < width ? 0.5F : 0));
            pk_guard_free(x);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_within_a_few_ulps),
        cmocka_unit_test(infinities_give_the_limits_and_nan_stays),
        cmocka_unit_test(only_the_rows_are_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
