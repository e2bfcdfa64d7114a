// The WaveNet as audio plugins write it: a column for each frame, and a product for each tap.
#include <Eigen/Dense>

#include "stream/wavenet.h"

struct eigen_wavenet {
    virtual ~eigen_wavenet() = default;
    virtual void run(const float *input, float *output) = 0;
};

namespace {

template <bool Fixed, int Rows, int Columns = Eigen::Dynamic>
using matrix =
    Eigen::Matrix<float, Fixed ? Rows : Eigen::Dynamic, Fixed ? Columns : Eigen::Dynamic>;

template <bool Fixed, int Outputs, int Inputs, int Taps = 1> struct conv {
    matrix<Fixed, Outputs, Inputs> taps[Taps];
    Eigen::Matrix<float, Fixed ? Outputs : Eigen::Dynamic, 1> bias;

    void read(const float *&weights, bool has_bias) {
        for (auto &tap : taps)
            tap.resize(Outputs, Inputs);
        for (int i = 0; i < Outputs * Inputs * Taps; i++)
            taps[i % Taps](i / Taps / Inputs, i / Taps % Inputs) = *weights++;
        bias.setZero(Outputs);
        for (int i = 0; has_bias && i < Outputs; i++)
            bias(i) = *weights++;
    }

    // Fixed sizes are quickest without Eigen's GEMM, and the others with it.
    template <class Input> auto times(const Input &x, int tap = 0) const {
        if constexpr (Fixed)
            return taps[tap].lazyProduct(x);
        else
            return taps[tap] * x;
    }

    template <class Output, class Sum> void store(Output &to, const Sum &sum) const {
        if constexpr (Fixed) {
            to = sum.colwise() + bias;
        } else {
            to.noalias() = sum;
            to.colwise() += bias;
        }
    }
};

template <bool Fixed, int Channels> struct layer {
    conv<Fixed, Channels, Channels, WAVENET_TAPS> dilated;
    conv<Fixed, Channels, 1> mixer;
    conv<Fixed, Channels, Channels> residual;
    matrix<Fixed, Channels> history;
    int reach = 0, at = 0;

    // The columns for the next block, after those that the taps still need.
    auto next(int block) {
        if (at + block > history.cols()) {
            history.leftCols(reach) = history.middleCols(at - reach, reach);
            at = reach;
        }
        return history.middleCols(at, block);
    }
};

template <bool Fixed, int Inputs, int Channels, int Heads> struct stack {
    conv<Fixed, Channels, Inputs> first;
    layer<Fixed, Channels> layers[WAVENET_LAYERS];
    conv<Fixed, Heads, Channels> last;
    matrix<Fixed, Channels> z, head, output;
    int block;

    stack(const float *&weights, int frames)
        : z(Channels, frames), head(Channels, frames), output(Channels, frames), block(frames) {
        first.read(weights, false);
        for (int i = 0; i < WAVENET_LAYERS; i++) {
            layers[i].dilated.read(weights, true);
            layers[i].mixer.read(weights, false);
            layers[i].residual.read(weights, true);
            layers[i].at = layers[i].reach = (WAVENET_TAPS - 1) << i;
            layers[i].history.setZero(Channels, 2 * layers[i].reach + 4 * block);
        }
        last.read(weights, true);
    }

    template <class Input, class Signal> void run(const Input &input, const Signal &signal) {
        layers[0].next(block).noalias() = first.times(input);
        for (int i = 0; i < WAVENET_LAYERS; i++) {
            auto &own = layers[i];
            auto tap = [&](int t) {
                return own.history.middleCols(own.at - own.reach + (t << i), block);
            };
            own.dilated.store(z, own.dilated.times(tap(0)) + own.dilated.times(tap(1), 1) +
                                     own.dilated.times(tap(2), 2) + own.mixer.times(signal));
            z = z.array().tanh();
            head += z;
            auto to =
                i + 1 < WAVENET_LAYERS ? layers[i + 1].next(block) : output.middleCols(0, block);
            own.residual.store(to, tap(2) + own.residual.times(z));
            own.at += block;
        }
    }
};

template <bool Fixed> struct model : eigen_wavenet {
    stack<Fixed, 1, WAVENET_WIDE, WAVENET_NARROW> wide;
    stack<Fixed, WAVENET_WIDE, WAVENET_NARROW, 1> narrow;

    model(const float *weights, int block) : wide(weights, block), narrow(weights, block) {
    }

    void run(const float *input, float *output) override {
        Eigen::Map<const matrix<Fixed, 1>> signal(input, 1, wide.block);
        Eigen::Map<matrix<Fixed, 1>> result(output, 1, wide.block);
        wide.head.setZero();
        wide.run(signal, signal);
        wide.last.store(narrow.head, wide.last.times(wide.head));
        narrow.run(wide.output, signal);
        narrow.last.store(result, narrow.last.times(narrow.head));
    }
};

} // namespace

eigen_wavenet *eigen_wavenet_new(const float *weights, int block, bool is_fixed) {
    if (is_fixed)
        return new model<true>(weights, block);
    return new model<false>(weights, block);
}

void eigen_wavenet_run(eigen_wavenet *model, const float *input, float *output) {
    model->run(input, output);
}

void eigen_wavenet_free(eigen_wavenet *model) {
    delete model;
}
