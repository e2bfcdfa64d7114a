/* zita-convolver, for C: a full matrix, with no latency beyond the block. */
#ifndef BENCH_DSP_ZITA_H
#define BENCH_DSP_ZITA_H

#ifdef __cplusplus
extern "C" {
#endif

/* The taps are [outputs][inputs][count]. NULL if it refuses these sizes. */
void *zita_open(const float *taps, int outputs, int inputs, int count, int block,
                int largest_partition);

/* Waits for its threads where they are late, so that the output is right at any pace. Channels
 * lie `pitch` floats apart. */
void zita_process(void *convolver, const float *input, int block, long pitch, float *output);
void zita_close(void *convolver);

#ifdef __cplusplus
}
#endif
#endif
