/* A stream is a program whose buffers hold only the latest frames of their tensors. In each turn it
 * takes at most a block of input, works out how far each layer can then go, and runs the layers in
 * order, each on a box of its plan. */
#ifndef PK_STREAM_STREAM_H
#define PK_STREAM_STREAM_H

#include "patchkern/stream.h"
#include "src/graph/program.h"
#include "src/stream/timeline.h"

/* How far a tensor has come, in frames from its start. */
typedef struct pk_progress {
    int64_t due;  /* those that can be computed */
    int64_t sure; /* those that there would be in all, if the signal ended here */
} pk_progress;

/* A buffer with time, as [row][time][frame]: the axes outside time make the rows. It is linear, and
 * when it is full, the frames that are still needed move back to its start. A constant has a frame
 * of 0. */
typedef struct pk_history {
    float *data;
    int64_t rows, pitch, frame; /* the last two in floats */
    int64_t first, end;         /* the frames at its start, and after the furthest one written */
    int64_t memory, room;       /* how many frames it must keep, and how many it can hold */
    pk_progress progress;       /* of its slowest writer */
    int64_t next_end;           /* what is due from the fastest */
    int64_t total;              /* its length, once the signal has ended; until then INT64_MAX */
    pk_pads pads;               /* for all of its readers */
    bool has_lead, has_trail;   /* whether those have been written */
    bool is_borrowed;           /* for this call, `data` is the caller's output */
} pk_history;

/* What a stream adds to a layer of its program. */
typedef struct pk_timed_layer {
    const pk_plan *plan;
    pk_history *writes, *reads[PK_MOST_INPUTS];
    int read_count;
    pk_timeline time; /* for the first input; the others go frame by frame with the output */
    bool has_clock;   /* it reads a signal; otherwise it keeps up with the output's other writers */
    bool is_first_writer; /* among those that have a clock */
    int axis;             /* of time, in the output */
    int64_t groups;       /* that the plan computes */
    pk_box box;           /* whole frames; each run sets the range in time */
    pk_tape *tape;        /* or NULL: for the plan's first `taped` frames, the usual count */
    int64_t taped;
    int64_t given, due; /* frames of output */
    /* An average that leaves out its padding has a plan that scales the frames at the ends. */
    pk_plan *rescale;
    pk_axis window;
} pk_timed_layer;

/* An input or an output. A call that repeats the last one's buffer needs no new check. */
typedef struct pk_port {
    pk_history *history;
    pk_shape nominal;      /* the tensor in its history, with the nominal length */
    float *own_data;       /* the history's */
    int64_t given, copied; /* an output's frames: those of earlier calls, and of earlier turns */

    int64_t frames, capacity; /* -1 before the first call */
    bool is_dense;            /* the caller gave no strides */
    int64_t pitch;            /* 0, unless the buffer is a history but for its pitch */
    pk_layout layout;
    pk_range bytes;
    float *data;
} pk_port;

struct pk_stream {
    pk_stream_info info;
    pk_program *program;
    const pk_kernels *kernels;
    pk_history *histories; /* by buffer */
    pk_timed_layer *layers;
    int layer_count;
    pk_port *inputs, *outputs; /* one allocation */
    pk_shape *frames;          /* for the info */
    char *memory, *scratch;
    size_t memory_bytes;
    bool keeps_denormals;
    bool is_empty;       /* the batch is, and the stream only counts frames */
    bool has_tiles;      /* a plan may read frames that have not come */
    double cycles;       /* for a block */
    int64_t block;       /* the most frames in a turn */
    int64_t most_frames; /* the longest signal */
    int64_t taken;       /* the frames of input so far */
    int64_t forecast;    /* the frames of input that all progress is for */
};

/* While a graph is compiled, each tensor's time axis has this length, which marks it. It is a
 * prime, and more than the floats in any frame. */
#define PK_NOMINAL_FRAMES ((int64_t)268435399)

/* -1 if there is none. */
static inline int pk_time_axis(const pk_shape *shape) {
    for (int a = 0; a < shape->rank; a++)
        if (shape->dims[a] == PK_NOMINAL_FRAMES)
            return a;
    return -1;
}

static inline bool pk_plan_has_tiles(const pk_plan *plan) {
    bool any = false;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        any |= plan->info.tile[a] > 1;
    return any;
}

/* A dense shape of that many frames, with the other dims of `frame`. */
pk_shape pk_stream_shape(const pk_shape *frame, int64_t frames, bool channels_last);

/* history.c */

/* So many frames of a nominal view of a history, as they would lie if it had that pitch. */
pk_shape pk_real_shape(const pk_shape *nominal, const pk_history *history, int64_t pitch,
                       int64_t frames);

/* Moves the history's end on to what is due, and makes room for that. */
void pk_history_extend(const pk_kernels *kernels, pk_history *history);

/* Writes the padding that the frames so far have made known. */
void pk_history_pad(const pk_kernels *kernels, pk_history *history);

/* Copies some frames between a port's history and the caller's buffer, whose first is `origin`. */
void pk_port_copy(const pk_kernels *kernels, const pk_port *port, pk_range frames, int64_t origin,
                  bool is_output);

/* turn.c */

/* Sets each layer's and each history's progress for a signal of that many frames. */
void pk_forecast(pk_stream *stream, int64_t frames);

/* Gives each layer a tape, if its plan can have one, and takes what that saves off the stream's
 * cycles. This leaves the stream to be reset. */
pk_status pk_record_layers(pk_stream *stream);

/* Computes all that is due. The inputs' histories hold their frames. */
void pk_run_layers(pk_stream *stream);

/* filters.c: forgets the signal, if the plan is one that holds filters. */
void pk_reset_filters(const pk_plan *base);

#endif
