/* A WaveNet amp model: two stacks of residual layers with dilations of 1 to 512, as in
 * examples/wavenet_amp.c, whose order its weights have. */
#ifndef BENCH_STREAM_WAVENET_H
#define BENCH_STREAM_WAVENET_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WAVENET_LAYERS = 10, WAVENET_TAPS = 3, WAVENET_WIDE = 16, WAVENET_NARROW = 8 };

/* Prints a line for each of some lengths of block. */
void time_wavenet(void);

/* eigen.cpp: the same layers on Eigen, with their sizes read from a model as a plugin would,
 * or fixed when compiling. */
typedef struct eigen_wavenet eigen_wavenet;

eigen_wavenet *eigen_wavenet_new(const float *weights, int block, bool is_fixed);
void eigen_wavenet_run(eigen_wavenet *model, const float *input, float *output);
void eigen_wavenet_free(eigen_wavenet *model);

#ifdef __cplusplus
}
#endif
#endif
