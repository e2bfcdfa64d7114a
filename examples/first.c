#include <patchkern/patchkern.h>
#include <stdio.h>

int main(void) {
    float weights[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, y[4];
    float x[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    pk_conv_desc desc = {.weights = weights, .weight_shape = pk_nchw(1, 1, 3, 3)};
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    if (pk_conv_create(&desc, &conv) ||
        pk_conv_plan(conv, &(pk_conv_plan_desc){.input.shape = pk_nchw(1, 1, 4, 4)}, &plan) ||
        pk_plan_run(plan, &(pk_buffers){.input = x, .output = y}, NULL))
        return fprintf(stderr, "%s\n", pk_last_error()), 1;
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]); /* 54 63 90 99 */
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
}
