// The WaveNet as audio plugins write it: a column for each frame, and a product for each tap.
#include <Eigen/Dense>

#include "stream/wavenet.h"

namespace {

template <int Rows, int Columns = Eigen::Dynamic> using matrix = Eigen::Matrix<float, Rows, Columns>;

template <int Outputs, int Inputs, int Taps = 1> struct conv {
    matrix<Outputs, Inputs> taps[Taps];
    matrix<Outputs, 1> bias = matrix<Outputs, 1>::Zero();

    void read(const float *&weights, bool has_bias) {
        for (int i = 0; i < Outputs * Inputs * Taps; i++)
            taps[i % Taps](i / Taps / Inputs, i / Taps % Inputs) = *weights++;
        for (int i = 0; has_bias && i < Outputs; i++)
            bias(i) = *weights++;
    }
};

template <int Channels> struct layer {
    conv<Channels, Channels, WAVENET_TAPS> dilated;
    conv<Channels, 1> mixer;
    conv<Channels, Channels> residual;
    matrix<Channels> history;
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

template <int Inputs, int Channels, int Heads> struct stack {
    conv<Channels, Inputs> first;
    layer<Channels> layers[WAVENET_LAYERS];
    conv<Heads, Channels> last;
    matrix<Channels> z, head, output;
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
        layers[0].next(block).noalias() = first.taps[0].lazyProduct(input);
        for (int i = 0; i < WAVENET_LAYERS; i++) {
            layer<Channels> &own = layers[i];
            auto tap = [&](int t) {
                return own.history.middleCols(own.at - own.reach + (t << i), block);
            };
            z = (own.dilated.taps[0].lazyProduct(tap(0)) + own.dilated.taps[1].lazyProduct(tap(1)) +
                 own.dilated.taps[2].lazyProduct(tap(2)) + own.mixer.taps[0].lazyProduct(signal))
                    .colwise() +
                own.dilated.bias;
            z = z.array().tanh();
            head += z;
            auto to = i + 1 < WAVENET_LAYERS ? layers[i + 1].next(block) : output.middleCols(0, block);
            to = (tap(2) + own.residual.taps[0].lazyProduct(z)).colwise() + own.residual.bias;
            own.at += block;
        }
    }
};

} // namespace

struct eigen_wavenet {
    stack<1, WAVENET_WIDE, WAVENET_NARROW> wide;
    stack<WAVENET_WIDE, WAVENET_NARROW, 1> narrow;
};

eigen_wavenet *eigen_wavenet_new(const float *weights, int block) {
    return new eigen_wavenet{{weights, block}, {weights, block}};
}

void eigen_wavenet_run(eigen_wavenet *model, const float *input, float *output) {
    auto &[wide, narrow] = *model;
    Eigen::Map<const matrix<1>> signal(input, wide.block);
    wide.head.setZero();
    wide.run(signal, signal);
    narrow.head = wide.last.taps[0].lazyProduct(wide.head).colwise() + wide.last.bias;
    narrow.run(wide.output, signal);
    Eigen::Map<matrix<1>>(output, wide.block) =
        narrow.last.taps[0].lazyProduct(narrow.head).colwise() + narrow.last.bias;
}

void eigen_wavenet_free(eigen_wavenet *model) {
    delete model;
}
