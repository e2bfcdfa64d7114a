/* A convolution with its data and its right answer, from plain loops in float64. */
#ifndef PK_TEST_CONV_PROBLEM_H
#define PK_TEST_CONV_PROBLEM_H

#include "patchkern/conv.h"
#include "tests/support/random.h"

typedef enum pk_test_data {
    PK_TEST_ZERO_MEAN,
    PK_TEST_NON_NEGATIVE,
    PK_TEST_NEAR_ONE,
    PK_TEST_INTEGERS /* small ones, on which plain sums are exact */
} pk_test_data;

/* Whether the outputs are far smaller than their terms, which decides the bound on their error. */
typedef enum pk_test_cancelling {
    PK_TEST_NO_CANCELLING,
    PK_TEST_CANCELS,
    PK_TEST_MAY_CANCEL
} pk_test_cancelling;

/* How a result was summed. */
typedef enum pk_test_sums {
    PK_TEST_PLAIN,
    PK_TEST_TRANSFORMED,
    PK_TEST_RESTORED /* transformed, and then given the exactness and the sign of a plain sum */
} pk_test_sums;

typedef struct pk_test_problem {
    /* Given. A batch, a group count or a kernel size of 0 means 1. */
    int rank;                       /* spatial */
    int64_t batch, inputs, outputs; /* channels, over all groups */
    int64_t size[PK_MAX_SPATIAL];
    pk_conv_desc desc; /* less its weights, their shape and the bias */
    pk_test_data data;
    bool empty_batch, has_bias, has_residual;
    pk_test_cancelling cancels;

    /* From pk_test_problem_fill. All tensors are dense and row-major. */
    pk_shape input_shape, weight_shape, output_shape;
    int64_t pad_before[PK_MAX_SPATIAL];
    float *input, *weights, *bias, *residual;
    int64_t outlier; /* the index of an input far from the rest, or -1; its equals count too */

    /* From pk_test_problem_solve, one per output. */
    double *want;
    double *sum;       /* before the activation */
    double *magnitude; /* the sum of the terms' absolute values */
    bool *sees_outlier;
    bool *sees_signal;    /* its window is not all zeros */
    double *outlier_size; /* one per channel: the outlier times the norm of its channels' weights */
} pk_test_problem;

/* The same size and kernel on every axis, with same padding. */
pk_test_problem pk_test_cube(int rank, int64_t inputs, int64_t outputs, int64_t size,
                             int64_t kernel);

/* Works out the shapes. False if the output would have no cell on some axis. */
bool pk_test_problem_measure(pk_test_problem *problem);

/* The multiply-adds of a measured problem, dead taps included. */
double pk_test_problem_work(const pk_test_problem *problem);

/* Measures, then draws the data, which the caller may change before solving. With no generator
 * they depend only on the seed. */
void pk_test_problem_fill(pk_test_problem *problem, pk_random *random);
void pk_test_problem_solve(pk_test_problem *problem);
void pk_test_problem_free(pk_test_problem *problem);

/* Frees only what solving made, so that a changed problem can be solved again. */
void pk_test_problem_free_solution(pk_test_problem *problem);

/* Visits each live tap of each cell of a measured problem. `from` and `to` are offsets in channel 0
 * of the input and of the output. */
typedef void pk_test_tap_visitor(void *context, int64_t from, int64_t to, int64_t tap);
void pk_test_each_tap(const pk_test_problem *problem, pk_test_tap_visitor *visit, void *context);

/* Whether its weights are whole numbers, or none is negative. */
bool pk_test_is_hand_made(const pk_test_problem *problem);

/* Fails the test unless `got` keeps the promises of accuracy and of local damage. */
void pk_test_problem_check(const pk_test_problem *problem, const float *got, pk_test_sums sums);

/* A legal, measured problem of at most about `work` multiply-adds. */
pk_test_problem pk_test_random_shapes(pk_random *random, double work);

/* Draws an epilogue, a weight type and data, perhaps with an outlier, and solves. */
void pk_test_random_data(pk_test_problem *problem, pk_random *random);

#endif
