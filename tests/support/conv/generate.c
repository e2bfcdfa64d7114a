/* Random problems, leaning towards the shapes that have paths of their own. */
#include <float.h>

#include "common/integer.h"
#include "tests/support/conv/problem.h"
#include "tests/support/test.h"

static int64_t draw_width(pk_random *random) {
    if (pk_random_chance(random, 40))
        return pk_random_pick(random, 8, 16, 32, 48, 64, 96, 128);
    return pk_random_int(random, 1, pk_random_pick(random, 4, 20, 40, 80, 300));
}

static void draw_channels(pk_random *random, pk_test_problem *problem) {
    enum { DENSE, DEPTHWISE, MULTIPLIER, SMALL_GROUPS, GROUPS };
    int64_t kind = pk_random_pick(random, DENSE, DENSE, DENSE, DENSE, DEPTHWISE, DEPTHWISE,
                                  MULTIPLIER, SMALL_GROUPS, GROUPS);
    int64_t groups = kind == DENSE ? 1 : draw_width(random);
    int64_t inputs = 1;
    int64_t outputs = kind == MULTIPLIER ? pk_random_int(random, 2, 5) : 1;
    if (kind == SMALL_GROUPS) {
        groups = groups % 33 + 2;
        inputs = pk_random_pick(random, 2, 3, 4, 8, 16);
        outputs = pk_random_chance(random, 35) ? pk_random_int(random, 1, 9) : inputs;
    } else if (kind == DENSE || kind == GROUPS) {
        groups = kind == DENSE ? 1 : groups % 3 + 2;
        inputs = draw_width(random);
        outputs = draw_width(random);
    }
    problem->desc.groups = groups;
    problem->inputs = groups * inputs;
    problem->outputs = groups * outputs;
}

/* `wild` is the chance of each rarer choice. */
static void draw_axis(pk_random *random, pk_test_problem *problem, int a, int wild) {
    static const int64_t longest[PK_MAX_SPATIAL] = {400, 48, 16, 8};
    pk_window *window = &problem->desc.window;
    int64_t size = longest[problem->rank - 1];
    problem->size[a] = pk_random_int(random, 1, pk_random_chance(random, 20) ? 5 : size);
    if (a > 0 && !pk_random_chance(random, wild)) {
        window->kernel[a] = window->kernel[0];
        window->stride[a] = window->stride[0];
        window->dilation[a] = window->dilation[0];
        return;
    }
    window->kernel[a] = pk_random_chance(random, wild) ? pk_random_int(random, 1, 3 + size / 6)
                                                       : pk_random_pick(random, 3, 3, 3, 1, 5, 7);
    bool strided = pk_random_chance(random, problem->desc.transposed ? 75 : 30);
    window->stride[a] =
        strided ? pk_random_pick(random, 2, 2, 2, 3, 4, 7) : pk_random_int(random, 0, 1);
    bool dilated = pk_random_chance(random, 10 + wild / 3);
    window->dilation[a] =
        dilated ? pk_random_pick(random, 2, 2, 3, 4, 9) : pk_random_int(random, 0, 1);
}

static void draw_padding(pk_random *random, pk_test_problem *problem, int wild) {
    pk_conv_desc *desc = &problem->desc;
    pk_window *window = &desc->window;
    window->padding = pk_random_pick(random, PK_PAD_EXPLICIT, PK_PAD_EXPLICIT, PK_PAD_EXPLICIT,
                                     PK_PAD_VALID, PK_PAD_SAME_UPPER, PK_PAD_SAME_LOWER);
    bool sized = desc->transposed && pk_random_chance(random, 20);
    for (int a = 0; a < problem->rank; a++) {
        int64_t stride = pk_max(window->stride[a], 1);
        int64_t span = (window->kernel[a] - 1) * pk_max(window->dilation[a], 1) + 1;
        if (window->padding == PK_PAD_EXPLICIT && !sized) {
            bool any = pk_random_chance(random, wild);
            window->pad_before[a] = any ? pk_random_int(random, 0, span + 3) : span / 2;
            window->pad_after[a] = any ? pk_random_int(random, 0, span + 3) : (span - 1) / 2;
        }
        if (desc->transposed && pk_random_chance(random, 40))
            desc->output_padding[a] =
                pk_random_int(random, 0, pk_max(stride, window->dilation[a]) - 1);
        if (sized)
            desc->output_size[a] = pk_max(1, (problem->size[a] - 1) * stride +
                                                 pk_random_int(random, 0, span + stride - 1));
    }
    if (!desc->transposed && pk_random_chance(random, 20))
        desc->border = pk_random_int(random, PK_BORDER_REFLECT, PK_BORDER_SYMMETRIC);
}

static void draw_epilogue(pk_random *random, pk_test_problem *problem) {
    problem->has_bias = pk_random_chance(random, 60);
    problem->has_residual = pk_random_chance(random, 30);
    pk_activation *activation = &problem->desc.activation;
    if (pk_random_chance(random, 50))
        activation->kind = pk_random_chance(random, 30)
                               ? pk_random_int(random, PK_ACT_SIGMOID, PK_ACT_GELU)
                               : pk_random_int(random, PK_ACT_RELU, PK_ACT_LEAKY_RELU);
    if (activation->kind == PK_ACT_CLAMP) {
        activation->min = (float)pk_random_int(random, -4, 1);
        activation->max = activation->min + (float)pk_random_int(random, 1, 8);
    }
    if (activation->kind == PK_ACT_LEAKY_RELU)
        activation->slope = (float)pk_random_pick(random, 1, 2, -4, 12) / 8;
}

static pk_test_problem draw_shapes(pk_random *random) {
    pk_test_problem problem = {.rank = (int)pk_random_pick(random, 2, 2, 2, 2, 2, 1, 1, 3, 3, 4)};
    int wild = (int)pk_random_pick(random, 5, 30, 80);
    problem.batch = pk_random_pick(random, 1, 1, 1, 2, 3, 5);
    problem.empty_batch = pk_random_chance(random, 1);
    problem.desc.transposed = pk_random_chance(random, 20);
    draw_channels(random, &problem);
    for (int a = 0; a < problem.rank; a++)
        draw_axis(random, &problem, a, wild);
    draw_padding(random, &problem, wild);
    return problem;
}

/* Moving an element in and out of a layout costs a test as much as many multiply-adds. */
static double effort(const pk_test_problem *problem) {
    double elements = (double)pk_shape_size(&problem->input_shape) +
                      (double)pk_shape_size(&problem->output_shape) +
                      (double)pk_shape_size(&problem->weight_shape);
    double cells =
        (double)problem->input_shape.strides[1] + (double)problem->output_shape.strides[1];
    return pk_test_problem_work(problem) + 30 * elements + 60 * cells;
}

static void plant_outlier(pk_random *random, pk_test_problem *problem) {
    const float kinds[] = {NAN, INFINITY, FLT_MAX, ldexpf(1, (int)pk_random_int(random, 3, 127))};
    float value = kinds[pk_random_int(random, 0, PK_COUNT(kinds) - 1)];
    problem->outlier = pk_random_int(random, 0, pk_shape_size(&problem->input_shape) - 1);
    problem->input[problem->outlier] = pk_random_chance(random, 50) ? -value : value;
}

pk_test_problem pk_test_random_shapes(pk_random *random, double work) {
    pk_test_problem problem = draw_shapes(random);
    while (!pk_test_problem_measure(&problem) || effort(&problem) > work)
        problem = draw_shapes(random);
    return problem;
}

void pk_test_random_data(pk_test_problem *problem, pk_random *random) {
    draw_epilogue(random, problem);
    problem->desc.weight_type =
        pk_random_pick(random, PK_FLOAT32, PK_FLOAT32, PK_FLOAT32, PK_FLOAT16, PK_BFLOAT16);
    problem->data = pk_random_int(random, PK_TEST_ZERO_MEAN, PK_TEST_INTEGERS);
    pk_test_problem_fill(problem, random);
    if (problem->data == PK_TEST_NEAR_ONE && !problem->empty_batch)
        plant_outlier(random, problem);
    pk_test_problem_solve(problem);
}
