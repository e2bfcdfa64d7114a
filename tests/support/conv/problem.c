/* A problem's shapes and data. The geometry restates ONNX, and shares nothing with src/. */
#include "tests/support/conv/problem.h"

#include "common/integer.h"
#include "tests/support/test.h"

pk_test_problem pk_test_cube(int rank, int64_t inputs, int64_t outputs, int64_t size,
                             int64_t kernel) {
    pk_test_problem problem = {.rank = rank, .inputs = inputs, .outputs = outputs};
    problem.desc.window.padding = PK_PAD_SAME_UPPER;
    for (int a = 0; a < rank; a++) {
        problem.size[a] = size;
        problem.desc.window.kernel[a] = kernel;
    }
    return problem;
}

static int64_t span_of(const pk_window *window, int a) {
    return (pk_max(window->kernel[a], 1) - 1) * pk_max(window->dilation[a], 1) + 1;
}

static bool pads_to_same(const pk_window *window) {
    return window->padding == PK_PAD_SAME_UPPER || window->padding == PK_PAD_SAME_LOWER;
}

static int64_t share_before(const pk_window *window, int64_t total) {
    return pk_max(0, window->padding == PK_PAD_SAME_UPPER ? total / 2 : total - total / 2);
}

static int64_t forward_size(pk_test_problem *problem, int a) {
    const pk_window *window = &problem->desc.window;
    int64_t stride = pk_max(window->stride[a], 1);
    int64_t input = problem->size[a];
    if (pads_to_same(window)) {
        int64_t size = (input + stride - 1) / stride;
        problem->pad_before[a] =
            share_before(window, (size - 1) * stride + span_of(window, a) - input);
        return size;
    }
    int64_t room = input + window->pad_before[a] + window->pad_after[a] - span_of(window, a);
    return room < 0 ? 0 : room / stride + 1;
}

static int64_t transposed_size(pk_test_problem *problem, int a) {
    const pk_conv_desc *desc = &problem->desc;
    const pk_window *window = &desc->window;
    int64_t stride = pk_max(window->stride[a], 1);
    int64_t full = (problem->size[a] - 1) * stride + span_of(window, a) + desc->output_padding[a];
    if (!desc->output_size[a] && !pads_to_same(window))
        return full - window->pad_before[a] - window->pad_after[a];
    int64_t size = desc->output_size[a] ? desc->output_size[a] : problem->size[a] * stride;
    problem->pad_before[a] = share_before(window, full - size);
    return size;
}

bool pk_test_problem_measure(pk_test_problem *problem) {
    const pk_conv_desc *desc = &problem->desc;
    int64_t batch = problem->empty_batch ? 0 : pk_max(problem->batch, 1);
    int64_t groups = pk_max(desc->groups, 1);
    int64_t input[PK_MAX_RANK] = {batch, problem->inputs};
    int64_t output[PK_MAX_RANK] = {batch, problem->outputs};
    int64_t weights[PK_MAX_RANK] = {desc->transposed ? problem->inputs : problem->outputs,
                                    (desc->transposed ? problem->outputs : problem->inputs) /
                                        groups};
    for (int a = 0; a < problem->rank; a++) {
        problem->pad_before[a] = desc->window.pad_before[a];
        input[2 + a] = problem->size[a];
        weights[2 + a] = pk_max(desc->window.kernel[a], 1);
        output[2 + a] = desc->transposed ? transposed_size(problem, a) : forward_size(problem, a);
        if (output[2 + a] < 1)
            return false;
    }
    problem->input_shape = pk_shape_new(2 + problem->rank, input);
    problem->weight_shape = pk_shape_new(2 + problem->rank, weights);
    problem->output_shape = pk_shape_new(2 + problem->rank, output);
    return true;
}

double pk_test_problem_work(const pk_test_problem *problem) {
    const pk_shape *walked =
        problem->desc.transposed ? &problem->input_shape : &problem->output_shape;
    return (double)pk_shape_size(&problem->weight_shape) * (double)walked->strides[1] *
           (double)pk_max(walked->dims[0], 1);
}

static float *draw(pk_random *random, int64_t count, pk_test_data data) {
    float *values = pk_test_calloc(count, sizeof *values);
    if (data == PK_TEST_INTEGERS)
        pk_random_fill_integers(random, values, count, -7, 7);
    else if (data == PK_TEST_NEAR_ONE)
        pk_random_fill(random, values, count, 0.5F, 1.5F);
    else
        pk_random_fill(random, values, count, data == PK_TEST_ZERO_MEAN ? -1 : 0, 1);
    return values;
}

void pk_test_problem_fill(pk_test_problem *problem, pk_random *random) {
    pk_random fixed = pk_random_for_case(0);
    random = random ? random : &fixed;
    if (!pk_test_problem_measure(problem))
        pk_test_fail("the problem has no output");
    pk_test_data others = problem->data == PK_TEST_INTEGERS ? PK_TEST_INTEGERS : PK_TEST_ZERO_MEAN;
    int64_t weights = pk_shape_size(&problem->weight_shape);
    problem->outlier = -1;
    problem->input = draw(random, pk_shape_size(&problem->input_shape), problem->data);
    problem->weights = draw(random, weights, others);
    /* Multiples of 2^-8 below 1 are exact in both 16-bit types. */
    for (int64_t i = 0; problem->desc.weight_type != PK_FLOAT32 && i < weights; i++)
        problem->weights[i] = truncf(problem->weights[i] * 256) / 256;
    if (problem->has_bias)
        problem->bias = draw(random, problem->outputs, others);
    if (problem->has_residual)
        problem->residual = draw(random, pk_shape_size(&problem->output_shape), others);
}

void pk_test_problem_free(pk_test_problem *problem) {
    free(problem->input);
    free(problem->weights);
    free(problem->bias);
    free(problem->residual);
    pk_test_problem_free_solution(problem);
    *problem = (pk_test_problem){0};
}

void pk_test_problem_free_solution(pk_test_problem *problem) {
    free(problem->want);
    free(problem->sum);
    free(problem->magnitude);
    free(problem->sees_outlier);
    free(problem->sees_signal);
    free(problem->outlier_size);
}
