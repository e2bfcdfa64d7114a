/* Stateful FIR filters, with polyphase resampling. However a signal is cut into chunks, their
 * outputs together are scipy.signal.upfirdn(taps, signal, up, down), with no added latency.
 *
 * Samples and taps are float32. A complex one is two floats, the real part first, and counts as one
 * sample. The output is complex when the samples or the taps are. A frame is one sample of each
 * channel.
 *
 * One thread at a time uses a filter; pk_fir_prepare, pk_fir_swap and pk_fir_set_frequency may run
 * beside it. Only pk_fir_create, pk_fir_copy, pk_fir_prepare and the two destroy calls use the
 * allocator. Nothing here takes a lock or wakes a thread. */
#ifndef PATCHKERN_FIR_H
#define PATCHKERN_FIR_H

#include "cpu.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PK_FIR_MAX_TAPS ((int64_t)1 << 26)
#define PK_FIR_MAX_RATE ((int64_t)1 << 20)     /* for up and for down */
#define PK_FIR_MAX_CHANNELS ((int64_t)1 << 20) /* and the most entries in a matrix */

typedef struct pk_fir pk_fir;

/* Taps made ready for one filter. */
typedef struct pk_fir_taps pk_fir_taps;

/* A radio's samples: pairs of integers, I and then Q, in the CPU's byte order. SigMF's names. */
typedef enum pk_iq_type {
    PK_IQ_NONE = 0,
    PK_IQ_CI16 = 1, /* int16_t, divided by 32768 */
    PK_IQ_CI8 = 2,  /* int8_t, divided by 128 */
    PK_IQ_CU8 = 3   /* uint8_t, less 127.5, divided by 128 */
} pk_iq_type;

/* Zero gives each field's default. Nothing that it points to is needed after pk_fir_create. */
typedef struct pk_fir_desc {
    const float *taps; /* all finite; taps[0] weighs the newest sample */
    int64_t tap_count;
    int64_t max_taps; /* the most that pk_fir_prepare will be given; by default tap_count */
    int64_t channels;
    int64_t up, down;
    int64_t block; /* the usual frames per call, only a hint; 0 plans for long chunks */
    bool complex_samples, complex_taps;
    bool separate_taps;     /* `taps` holds tap_count for each channel, one channel after another */
    bool interleaved;       /* frames are dense; otherwise channels are (planar) */
    bool keep_denormals;    /* by default they are flushed to zero during a call */
    const char *algorithm;  /* "auto", "direct", "fft" or "partitioned" */
    const char *isa;        /* see pk_isa_resolve */
    const pk_cpu_info *cpu; /* plan for these cache sizes; NULL is this CPU */
    /* Unless this is 0, the filter is a matrix: `taps` is [outputs][channels][tap_count], and each
     * output is the sum of all the channels, filtered by its row. An entry whose taps are all zero
     * passes nothing on, not even a NaN. */
    int64_t outputs;
    pk_iq_type iq; /* the samples are complex, and of this type instead of float32 */
    /* Tunes complex samples: input i is multiplied by exp(-2 pi j frequency i) before the filter.
     * It counts cycles per input sample, from -1 to 1. */
    double frequency;
} pk_fir_desc;

/* Sample f of channel c lies f * frame + c * channel samples from a buffer's pointer. */
typedef struct pk_fir_strides {
    int64_t frame, channel;
} pk_fir_strides;

/* The buffers of one call, with strides of any sign. */
typedef struct pk_fir_chunk {
    const float *input;
    int64_t frames;
    pk_fir_strides input_strides;
    float *output;
    int64_t capacity; /* the frames that `output` has room for */
    pk_fir_strides output_strides;
    const void *iq; /* takes the place of `input`, for a filter with an `iq` type */
} pk_fir_chunk;

typedef struct pk_fir_info {
    const char *isa;
    const char *algorithm;
    int64_t transform; /* the points of the largest FFT; 0 for none */
} pk_fir_info;

PK_API pk_status pk_fir_create(const pk_fir_desc *desc, pk_fir **fir);

/* An independent filter with the same taps, history and phase. */
PK_API pk_status pk_fir_copy(pk_fir *fir, pk_fir **copy);

/* Accepts NULL. */
PK_API void pk_fir_destroy(pk_fir *fir);

PK_API const pk_fir_info *pk_fir_get_info(const pk_fir *fir);

/* The frames that the next `frames` of input will give: n inputs in all have given
 * ceil(n * up / down). -1 if `frames` is negative or too large. */
PK_API int64_t pk_fir_output_frames(const pk_fir *fir, int64_t frames);

/* The frames that a flush would give now. A swap may change it. */
PK_API int64_t pk_fir_flush_frames(pk_fir *fir);

/* Filters `frames` frames, any number from 0. `output` has room for `capacity` frames, and
 * `*written` (unless NULL) is how many it got. Planar channels lie `frames` samples apart in the
 * input and `capacity` apart in the output. The output may be the input itself when up and down are
 * 1 and the two have the same type and channels; otherwise they share no sample. A call that fails
 * leaves the filter as it was. */
PK_API pk_status pk_fir_process(pk_fir *fir, const float *input, int64_t frames, float *output,
                                int64_t capacity, int64_t *written);
PK_API pk_status pk_fir_process_strided(pk_fir *fir, const pk_fir_chunk *chunk, int64_t *written);

/* pk_fir_process for a filter with an `iq` type. */
PK_API pk_status pk_fir_process_iq(pk_fir *fir, const void *iq, int64_t frames, float *output,
                                   int64_t capacity, int64_t *written);

/* Retunes a filter of complex samples from its next call on. The oscillator goes on from the phase
 * that it has reached, and that phase does not drift. */
PK_API pk_status pk_fir_set_frequency(pk_fir *fir, double frequency);

/* Writes what remains of upfirdn's length, as if zeros followed, and then resets. The strided form
 * ignores the chunk's input. */
PK_API pk_status pk_fir_flush(pk_fir *fir, float *output, int64_t capacity, int64_t *written);
PK_API pk_status pk_fir_flush_strided(pk_fir *fir, const pk_fir_chunk *chunk, int64_t *written);

/* Forgets the history and the phases, and keeps the newest taps and frequency. */
PK_API void pk_fir_reset(pk_fir *fir);

/* Makes new taps ready, laid out as the descriptor's were; `count` is at most its max_taps. It also
 * frees the taps that the filter has finished with. */
PK_API pk_status pk_fir_prepare(pk_fir *fir, const float *taps, int64_t count,
                                pk_fir_taps **prepared);

/* Hands prepared taps to their filter, which owns them if this succeeds. From its next call on,
 * it gives what the new taps would give for the whole signal so far, fading in linearly over
 * `crossfade` output frames. Taps that arrive during a fade wait for the first call after it, and
 * only the newest are kept. */
PK_API pk_status pk_fir_swap(pk_fir *fir, pk_fir_taps *prepared, int64_t crossfade);

/* For taps that were never handed over. Accepts NULL. */
PK_API void pk_fir_taps_destroy(pk_fir_taps *prepared);

#ifdef __cplusplus
}
#endif
#endif
