/* A convolution, or a graph, that takes its input in chunks along time, the last axis. A frame is
 * the slice of a tensor at one time step. However the signal is cut, the outputs of its chunks and
 * of a last flush together are the output for the whole signal.
 *
 * One thread at a time uses a stream. Only making and destroying it use the allocator or take a
 * lock, and nothing wakes a thread. */
#ifndef PATCHKERN_STREAM_H
#define PATCHKERN_STREAM_H

#include "graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In time, the limit of a window's span, of each pad, and of a transposed conv's stride. */
#define PK_STREAM_MAX_REACH ((int64_t)1 << 24)

typedef struct pk_stream pk_stream;

/* Zero gives each other field's default. */
typedef struct pk_stream_desc {
    /* A usual chunk. Its last dim is only a hint, and may be 0. Its strides only tell whether
     * chunks are channels-last or channels-first. */
    pk_shape chunk;
    const char *algorithm; /* overrides the conv's; "direct" rounds alike in any chunks */
    bool keep_denormals;   /* by default they are flushed to zero during a call */
} pk_stream_desc;

/* Zero gives each field's default, but for the outputs. */
typedef struct pk_graph_stream_desc {
    const pk_node *outputs; /* time must be the last axis of each */
    int output_count;
    /* A usual chunk for each input, as in pk_stream_desc. The first gives the length and the order.
     * By default, they have the dims that the inputs were made with, of which the last may be -1.
     */
    const pk_shape *chunks;
    const char *algorithm; /* for every conv */
    const char *isa;       /* as in pk_compile_desc */
    bool keep_denormals;
} pk_graph_stream_desc;

/* The buffers of one call. Strides are one per axis, with any sign; NULL means dense, in the order
 * of the descriptor's chunk, with `frames` or `capacity` frames. The two share no element. */
typedef struct pk_stream_chunk {
    const float *input;
    int64_t frames;
    const int64_t *input_strides;
    float *output;
    int64_t capacity; /* the frames that `output` has room for */
    const int64_t *output_strides;
} pk_stream_chunk;

typedef struct pk_stream_info {
    pk_shape input, output; /* one frame of the first of each, dense */
    bool channels_last;
    int64_t delay;       /* the input frames by which the slowest output lags; 0 if all is causal */
    const pk_plan *plan; /* the stream's costliest, for pk_plan_explain */
    int input_count, output_count;
    const pk_shape *inputs, *outputs; /* one frame of each */
} pk_stream_info;

/* The delay that a stream of this conv has. It refuses padding in time that depends on the signal's
 * length: circular, same with a stride, or from an output_size. */
PK_API pk_status pk_stream_delay(const pk_conv *conv, int64_t *delay);

/* Takes a float32 conv that pk_stream_delay accepts. The conv may then be destroyed. */
PK_API pk_status pk_stream_create(pk_conv *conv, const pk_stream_desc *desc, pk_stream **stream);

/* Streams a graph whose inputs are float32 signals of one rate. A node that cannot stream is
 * refused by name. The graph may then be destroyed. */
PK_API pk_status pk_graph_stream(const pk_graph *graph, const pk_graph_stream_desc *desc,
                                 pk_stream **stream);

/* Accepts NULL. */
PK_API void pk_stream_destroy(pk_stream *stream);

PK_API const pk_stream_info *pk_stream_get_info(const pk_stream *stream);

/* Writes a line per plan, as pk_program_explain does. */
PK_API size_t pk_stream_explain(const pk_stream *stream, char *text, size_t size);

/* The frames that the next `frames` of input will give; -1 if that is negative or too large. The
 * first form is for output 0. */
PK_API int64_t pk_stream_output_frames(const pk_stream *stream, int64_t frames);
PK_API int64_t pk_stream_output_frames_at(const pk_stream *stream, int output, int64_t frames);

/* The frames that a flush would give now: none, if no input has come. */
PK_API int64_t pk_stream_flush_frames(const pk_stream *stream);
PK_API int64_t pk_stream_flush_frames_at(const pk_stream *stream, int output);

/* Takes any number of frames, from 0. `*written`, unless NULL, is how many the output got. A call
 * that fails leaves the stream as it was.
 *
 * For several inputs or outputs, `chunk` is an array whose entry i holds input i and output i, as
 * far as those exist, and `written` has an entry for each output. All inputs have the same frames.
 */
PK_API pk_status pk_stream_process(pk_stream *stream, const pk_stream_chunk *chunk,
                                   int64_t *written);

/* Ends the signal, writes the outputs that remain, and resets. It ignores the chunk's input. */
PK_API pk_status pk_stream_flush(pk_stream *stream, const pk_stream_chunk *chunk, int64_t *written);

/* Forgets the signal so far. */
PK_API void pk_stream_reset(pk_stream *stream);

#ifdef __cplusplus
}
#endif
#endif
