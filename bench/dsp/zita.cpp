#include "zita.h"

#include <algorithm>
#include <memory>

#include <unistd.h>
#include <zita-convolver.h>

void *zita_open(const float *taps, int count, int block, int largest_partition) {
    auto convolver = std::make_unique<Convproc>();
    convolver->set_options(Convproc::OPT_FFTW_MEASURE | Convproc::OPT_VECTOR_MODE);
    if (convolver->configure(1, 1, count, block, block, largest_partition, 0) ||
        convolver->impdata_create(0, 0, 1, const_cast<float *>(taps), 0, count) ||
        convolver->start_process(0, SCHED_OTHER))
        return nullptr;
    usleep(50000); // until its threads run, it does their work in the caller, out of turn
    return convolver.release();
}

void zita_process(void *convolver, const float *input, int block, float *output) {
    auto *self = static_cast<Convproc *>(convolver);
    std::copy_n(input, block, self->inpdata(0));
    self->process(true);
    std::copy_n(self->outdata(0), block, output);
}

void zita_close(void *convolver) {
    delete static_cast<Convproc *>(convolver);
}
