/* Changing a signal's sample rate by any ratio, and designing low-pass filters.
 *
 * Samples, frames, layouts and strides are those of fir.h. The ratio is out_rate / in_rate: the
 * outputs for each input. One thread at a time uses a resampler. Only pk_resampler_create,
 * pk_resampler_destroy and the two calls on whole signals use the allocator. Nothing here takes a
 * lock or wakes a thread, and a call that fails leaves the resampler as it was. */
#ifndef PATCHKERN_RESAMPLER_H
#define PATCHKERN_RESAMPLER_H

#include "fir.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PK_RESAMPLER_MAX_RATIO 1048576.0 /* for the ratio, and for its inverse */

typedef struct pk_resampler pk_resampler;

/* Zero gives the default of each field but the rates. */
typedef struct pk_resampler_desc {
    double in_rate, out_rate; /* in any one unit */
    const char *quality;      /* "low", "medium", "high" (the default) or "best" */
    int64_t channels;
    int64_t block; /* the usual input frames per call, only a hint; 0 plans for long chunks */
    /* The lowest ratio that will be set, from 1/256 of the first ratio up to that ratio. The filter
     * is designed for it. By default it is designed for the first ratio, which may fall by 10%. */
    double min_ratio;
    bool complex_samples;
    bool interleaved;    /* frames are dense; otherwise channels are (planar) */
    bool keep_denormals; /* by default they are flushed to zero during a call */
    const char *isa;     /* see pk_isa_resolve */
} pk_resampler_desc;

typedef struct pk_resampler_info {
    const char *isa, *quality;
    double passband, stopband;   /* the edges of the two bands, in the rates' unit */
    double attenuation;          /* of aliases, images and noise, in dB */
    double ratio;                /* the one in use */
    double min_ratio, max_ratio; /* what pk_resampler_set_ratio takes */
    double latency;              /* the signal's delay in input frames, which never changes */
    /* The same in output frames: exact at the first ratio, and rounded at any other. */
    int64_t delay;
} pk_resampler_info;

PK_API pk_status pk_resampler_create(const pk_resampler_desc *desc, pk_resampler **resampler);

/* Accepts NULL. */
PK_API void pk_resampler_destroy(pk_resampler *resampler);

/* The record lives as long as the resampler, and follows its ratio. */
PK_API const pk_resampler_info *pk_resampler_get_info(const pk_resampler *resampler);

/* The frames that the next `frames` of input will give: at the first ratio, n inputs in all have
 * given ceil(n * ratio). -1 if `frames` is negative or too large. */
PK_API int64_t pk_resampler_output_frames(const pk_resampler *resampler, int64_t frames);

/* The frames that a flush would give now: the delay, or 0 before any input. */
PK_API int64_t pk_resampler_flush_frames(const pk_resampler *resampler);

/* Resamples `frames` frames, any number from 0. The arguments are pk_fir_process's, except that the
 * output may never share a sample with the input. */
PK_API pk_status pk_resampler_process(pk_resampler *resampler, const float *input, int64_t frames,
                                      float *output, int64_t capacity, int64_t *written);
PK_API pk_status pk_resampler_process_strided(pk_resampler *resampler, const pk_fir_chunk *chunk,
                                              int64_t *written);

/* Writes the outputs that the delay has held back, as if zeros followed, and then resets. The
 * strided form ignores the chunk's input. */
PK_API pk_status pk_resampler_flush(pk_resampler *resampler, float *output, int64_t capacity,
                                    int64_t *written);
PK_API pk_status pk_resampler_flush_strided(pk_resampler *resampler, const pk_fir_chunk *chunk,
                                            int64_t *written);

/* Forgets the signal, and keeps the ratio. */
PK_API void pk_resampler_reset(pk_resampler *resampler);

/* The next output keeps its time, and later ones follow it 1 / ratio input frames apart. */
PK_API pk_status pk_resampler_set_ratio(pk_resampler *resampler, double ratio);

/* Whole signals have no delay: output i lies at input frame i / ratio, with zeros around the
 * signal. They have ceil(frames * ratio) outputs. Equal rates give a copy. The descriptor's `block`
 * and `min_ratio` are ignored. */
PK_API pk_status pk_resample_frames(const pk_resampler_desc *desc, int64_t frames,
                                    int64_t *outputs);
PK_API pk_status pk_resample(const pk_resampler_desc *desc, const float *input, int64_t frames,
                             float *output, int64_t capacity, int64_t *written);
PK_API pk_status pk_resample_strided(const pk_resampler_desc *desc, const pk_fir_chunk *chunk,
                                     int64_t *written);

/* A linear-phase low-pass filter. Zero gives the default of the last three fields. */
typedef struct pk_lowpass_desc {
    double passband, stopband; /* the edges: 0 <= passband < stopband <= rate / 2 */
    double rate;               /* the filter's sample rate; by default 1 */
    double attenuation;        /* in dB, from 20 to 140; by default 120. It bounds ripple too */
    double gain;               /* in the pass band; by default 1 */
} pk_lowpass_desc;

/* Designs a sinc under a Kaiser window. `*count` is odd, and at most PK_FIR_MAX_TAPS. With NULL for
 * `taps` it only counts them; otherwise `taps` has room for `capacity`. */
PK_API pk_status pk_lowpass(const pk_lowpass_desc *desc, float *taps, int64_t capacity,
                            int64_t *count);

#ifdef __cplusplus
}
#endif
#endif
