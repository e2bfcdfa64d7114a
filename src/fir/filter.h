/* A filter's state, and the parts of a call. */
#ifndef PK_FIR_FILTER_H
#define PK_FIR_FILTER_H

#include <stdatomic.h>

#include "src/fir/taps.h"

typedef struct pk_fir_track {
    int64_t clean_from; /* the time after its latest NaN or infinity; 0 for none */
    /* Times from which no sample has been negative, and from which all have been small whole
     * numbers. Unless the taps are whole, no sample counts as one. */
    int64_t non_negative_from, whole_from;
    int64_t steps[PK_MAX_STAGES]; /* that each stage's job has done */
} pk_fir_track;

typedef struct pk_fir_clock {
    int64_t time;       /* frames so far */
    int64_t phase;      /* of the next output, in 1 / up of a frame after `time` */
    int64_t fill;       /* frames that follow the history in each plane */
    int64_t clean_from; /* the latest of any track */
    int64_t faded;      /* outputs so far, in a crossfade */
} pk_fir_clock;

/* How the head filters a piece of some length. */
typedef struct pk_fir_choice {
    int64_t frames;
    const pk_fir_size *size; /* NULL for directly */
    int64_t padding;         /* the frames that fill up its last block */
} pk_fir_choice;

enum { PK_NEW_TAPS, PK_OLD_TAPS, PK_NEXT_TAPS, PK_HELD_TAPS };

struct pk_fir {
    pk_fir_design design;
    pk_fir_info info;
    pk_fir_clock clock;
    pk_fir_choice chosen; /* for the last piece, since the next is mostly as long */
    float *data;          /* the design's all_floats */
    pk_fir_track *tracks;
    int64_t *band_rows; /* the offsets of each period's inputs, and then of its outputs */

    /* Those in use; those fading out, if any; and those waiting for that to end, if any. */
    pk_fir_taps *taps[PK_HELD_TAPS];
    _Atomic(pk_fir_taps *) offered, retired; /* shared with the thread that swaps */
};

/* One piece of one track. The design's history lies before its input. */
typedef struct pk_fir_piece {
    int64_t track;
    float *input;
    int64_t frames, outputs;
    bool borrowed;       /* the input is the caller's, so it cannot be cleaned */
    bool skipped;        /* the outputs are not wanted */
    int voices;          /* the sets of taps that sound: 2 in a crossfade */
    pk_planes output[2]; /* one plane, or where a function says so one for each phase */
} pk_fir_piece;

/* Frames of input and then of zeros, and which of their outputs to keep. */
typedef struct pk_fir_call {
    pk_fir_chunk chunk; /* its capacity is the outputs to keep */
    int64_t zeros;
    int64_t skip; /* outputs before those; only where the rate is kept */
    bool in_place;
} pk_fir_call;

/* fir.c */
pk_status pk_fir_create_for(const pk_fir_desc *desc, bool once, pk_fir **fir);

/* swap.c */
void pk_fir_collect(pk_fir *fir); /* makes offered taps the next ones, which changes no output */
void pk_fir_adopt(pk_fir *fir);   /* starts the next taps unless a fade is under way */
void pk_fir_end_fade(pk_fir *fir);
void pk_fir_free_retired(pk_fir *fir);

/* pieces.c: a call whose arguments have been checked. */
void pk_fir_run(pk_fir *fir, const pk_fir_call *call);

/* render.c: all that a track's piece needs. Returns false as pk_fir_head does. */
bool pk_fir_render(pk_fir *fir, const pk_fir_piece *piece);

/* direct.c: the head of every phase at the input's rate, or the whole filter at the output's. */
void pk_fir_direct_phase(const pk_fir *fir, const pk_fir_piece *piece, int voice, int64_t phase);
void pk_fir_direct_phases(const pk_fir *fir, const pk_fir_piece *piece, int voice);
void pk_fir_direct_resample(const pk_fir *fir, const pk_fir_piece *piece, int voice);

/* overlap.c: the head of every phase, by overlap-save where that is cheaper. Returns false when
 * a transform would meet a NaN or an infinity. */
bool pk_fir_head(pk_fir *fir, const pk_fir_piece *piece, int voice);

/* plain.c: what a plain sum would keep, and a transform must be given back: the sign of outputs
 * whose terms share one, and whole outputs from whole terms. */
void pk_fir_note_samples(pk_fir *fir, const pk_fir_piece *piece);
void pk_fir_restore(const pk_fir *fir, const pk_fir_piece *piece, int voice);
float pk_fir_spread(const pk_fir *fir, const pk_fir_taps *taps, int64_t track);

/* stages.c */
void pk_fir_add_stages(pk_fir *fir, const pk_fir_piece *piece);
/* Gives new taps the outputs that they would have had on their way. */
void pk_fir_catch_up(pk_fir *fir, pk_fir_taps *taps);
void pk_fir_silence_stages(const pk_fir_design *design, pk_fir_taps *taps);

static inline int64_t pk_fir_outputs_of(const pk_fir *fir, int64_t frames) {
    return pk_ceil_div(frames * fir->design.up - fir->clock.phase, fir->design.down);
}

#endif
