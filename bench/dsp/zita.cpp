#include "zita.h"

#include <algorithm>
#include <memory>

#include <unistd.h>
#include <zita-convolver.h>

namespace {
struct Matrix {
    Convproc convolver;
    int outputs, inputs;
};
} // namespace

void *zita_open(const float *taps, int outputs, int inputs, int count, int block,
                int largest_partition) {
    auto self = std::make_unique<Matrix>();
    self->outputs = outputs;
    self->inputs = inputs;
    Convproc &convolver = self->convolver;
    convolver.set_options(Convproc::OPT_FFTW_MEASURE | Convproc::OPT_VECTOR_MODE);
    if (convolver.configure(inputs, outputs, count, block, block, largest_partition, 1))
        return nullptr;
    for (int entry = 0; entry < outputs * inputs; entry++, taps += count)
        if (convolver.impdata_create(entry % inputs, entry / inputs, 1, const_cast<float *>(taps),
                                     0, count))
            return nullptr;
    if (convolver.start_process(0, SCHED_OTHER))
        return nullptr;
    usleep(50000); // until its threads run, it does their work in the caller, out of turn
    return self.release();
}

void zita_process(void *convolver, const float *input, int block, long pitch, float *output) {
    auto *self = static_cast<Matrix *>(convolver);
    for (int i = 0; i < self->inputs; i++)
        std::copy_n(input + i * pitch, block, self->convolver.inpdata(i));
    self->convolver.process(true);
    for (int i = 0; i < self->outputs; i++)
        std::copy_n(self->convolver.outdata(i), block, output + i * pitch);
}

void zita_close(void *convolver) {
    delete static_cast<Matrix *>(convolver);
}
