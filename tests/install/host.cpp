// The first example's convolution, from C++.
#include <cstdio>
#include <numeric>
#include <vector>

#include <patchkern/patchkern.h>

int main() {
    std::vector<float> weights(9, 1);
    std::vector<float> x(16);
    std::vector<float> y(4);
    std::iota(x.begin(), x.end(), 1);

    pk_conv_desc desc{};
    desc.weights = weights.data();
    desc.weight_shape = pk_nchw(1, 1, 3, 3);
    pk_conv_plan_desc operands{};
    operands.input.shape = pk_nchw(1, 1, 4, 4);
    pk_buffers buffers{};
    buffers.input = x.data();
    buffers.output = y.data();

    pk_conv *conv = nullptr;
    pk_plan *plan = nullptr;
    if (pk_conv_create(&desc, &conv) || pk_conv_plan(conv, &operands, &plan) ||
        pk_plan_run(plan, &buffers, nullptr)) {
        std::fprintf(stderr, "%s\n", pk_last_error());
        return 1;
    }
    std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
}
