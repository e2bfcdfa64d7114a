#include "tests/support/conv/trial.h"

enum {
    DENSE,
    POINTWISE,
    STEM,
    DEPTHWISE,
    STENCIL,
    GROUPED,
    TRANSPOSED,
    SIGNAL,
    VOLUME,
    REFLECTED,
    BLUR,
    KINDS
};

static pk_test_problem shapes_of(int kind) {
    switch (kind) {
    case POINTWISE:
        return pk_test_cube(2, 96, 80, 21, 1);
    case STEM:
        return pk_test_cube(2, 3, 32, 57, 7);
    case DEPTHWISE:
        return pk_test_cube(2, 48, 48, 41, 5);
    case STENCIL:
        return pk_test_cube(2, 72, 72, 45, 3);
    case TRANSPOSED:
        return pk_test_cube(2, 32, 24, 17, 4);
    case SIGNAL:
        return pk_test_cube(1, 2, 2, 20000, 31);
    case BLUR:
        return pk_test_cube(2, 1, 1, 200, 9);
    case VOLUME:
        return pk_test_cube(3, 16, 32, 8, 3);
    default:
        return pk_test_cube(2, 32, 48, 27, 3);
    }
}

bool pk_test_sample(int index, pk_test_problem *problem) {
    if (index >= KINDS)
        return false;
    *problem = shapes_of(index);
    pk_conv_desc *desc = &problem->desc;
    problem->has_bias = true;
    problem->has_residual = index == DENSE;
    desc->groups =
        index == DEPTHWISE || index == STENCIL ? problem->inputs : 8 * (index == GROUPED);
    desc->transposed = index == TRANSPOSED;
    desc->border = index == REFLECTED ? PK_BORDER_REFLECT : PK_BORDER_ZEROS;
    if (index == STEM || index == TRANSPOSED)
        desc->window.stride[0] = desc->window.stride[1] = 2;
    pk_test_problem_fill(problem, NULL);
    for (int64_t tap = 9; index == BLUR && tap < 81;
         tap++) /* every row is a multiple of the first */
        problem->weights[tap] = problem->weights[tap % 9] / (float)(1 << tap / 9);
    return true;
}
