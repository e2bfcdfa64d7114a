/* A filter's state, and the parts of a call. */
#ifndef PK_FIR_FILTER_H
#define PK_FIR_FILTER_H

#include <stdatomic.h>

#include "src/fft/guard.h"
#include "src/fir/taps.h"
#include "src/fir/tuner.h"

/* Times count the frames since the signal's start. */
typedef struct pk_fir_track {
    int64_t clean_from; /* the time after the latest NaN or infinity; 0 if there has been none */
    /* Times from which no sample has been negative, and from which all have been small whole
     * numbers. Unless the taps are whole, no sample counts as one. */
    int64_t non_negative_from, whole_from;
    /* A group keeps these in its first track. */
    int64_t analysed; /* the latest period whose spectrum a joined job has made ahead of its turn */
    int64_t steps[PK_MAX_SEGMENTS]; /* how many steps of its current job each segment has run */
} pk_fir_track;

typedef struct pk_fir_clock {
    int64_t time;       /* the frames taken so far */
    int64_t phase;      /* the next output lies phase / up frames after `time` */
    int64_t fill;       /* the frames that follow the history in each plane of `samples` */
    int64_t clean_from; /* the latest clean_from of any track */
    int64_t faded;      /* the outputs given so far in a crossfade */
} pk_fir_clock;

/* How the head filters a piece of some length. */
typedef struct pk_fir_choice {
    int64_t frames;
    const pk_fir_size *size; /* NULL to filter directly */
    int64_t padding;         /* the frames of zeros that fill up the last block */
} pk_fir_choice;

/* The versions of the taps: the one in use, any that is fading out, and any that waits for the fade
 * to end. */
enum { PK_NEW_TAPS, PK_OLD_TAPS, PK_NEXT_TAPS, PK_HELD_TAPS };

struct pk_fir {
    pk_fir_design design;
    pk_fir_clock clock;
    pk_fir_choice chosen; /* kept from the last piece, since the next usually has the same length */
    float *data;          /* the design's all_floats */
    pk_fir_track *tracks;
    int64_t *band_rows; /* the offsets of each period's inputs, and then of its outputs */
    int64_t *left_out;  /* scratch for the pk_fft_inputs of a matrix */
    pk_fir_taps *taps[PK_HELD_TAPS];
    _Atomic(pk_fir_taps *) offered, retired; /* shared with the thread that swaps */
    _Atomic uint64_t wanted_step;            /* the tuner's, from the next call on */
    pk_tuner tuner;
};

/* One piece of one group, which starts at `track`. Each input's history lies just before it. */
typedef struct pk_fir_piece {
    int64_t track;
    pk_planes input;
    int64_t frames, outputs;
    bool borrowed;       /* the input is the caller's, so a NaN in it cannot be zeroed */
    bool skipped;        /* the outputs are not wanted */
    bool adds;           /* a column adds to the outputs; see pk_fir_adds_in_kernel */
    int versions;        /* how many versions of the taps apply: 1, or 2 in a crossfade */
    pk_planes output[2]; /* for each version, a plane for each output, or at the input's rate for
                            each row */
} pk_fir_piece;

/* A call filters the chunk's frames and then `zeros` frames of zeros. It drops the first `skip`
 * outputs, which needs up and down to be 1, and writes at most the chunk's capacity. */
typedef struct pk_fir_call {
    pk_fir_chunk chunk;
    int64_t zeros, skip;
} pk_fir_call;

/* fir.c */
pk_status pk_fir_create_for(const pk_fir_desc *desc, bool once, pk_fir **fir);

/* swap.c */
void pk_fir_collect(pk_fir *fir); /* makes offered taps the next ones, which changes no output */
void pk_fir_adopt(pk_fir *fir);   /* starts the next taps unless a fade is under way */
void pk_fir_end_fade(pk_fir *fir);
void pk_fir_free_retired(pk_fir *fir);

/* pieces.c: these run a call whose arguments have been checked. The second takes any offered taps.
 */
void pk_fir_run(pk_fir *fir, const pk_fir_call *call);
void pk_fir_run_chunk(pk_fir *fir, const pk_fir_chunk *chunk, bool in_place);

/* render.c: computes the outputs of one group's piece. Returns false when pk_fir_head does. */
bool pk_fir_render(pk_fir *fir, const pk_fir_piece *piece);

/* Computes a column: what a piece's first input alone gives, in the rows that it is linked to. */
typedef void pk_fir_column(const pk_fir *fir, const pk_fir_piece *piece, int version);

/* matrix.c: sets a matrix's outputs to the sum of its columns. With `wanted`, it instead adds the
 * columns of those inputs for which that is not 0. */
void pk_fir_sum_columns(const pk_fir *fir, const pk_fir_piece *piece, int version,
                        pk_fir_column *column, const int64_t *wanted);

static inline void pk_fir_run_columns(const pk_fir *fir, const pk_fir_piece *piece, int version,
                                      pk_fir_column *column) {
    if (fir->design.is_matrix)
        pk_fir_sum_columns(fir, piece, version, column, NULL);
    else
        column(fir, piece, version);
}

/* direct/run.c: the first two apply a column's head at the input's rate, for one row or for all.
 * The third applies all its taps at the output's rate. */
void pk_fir_direct_row(const pk_fir *fir, const pk_fir_piece *piece, int version, int64_t row);
pk_fir_column pk_fir_direct_rows, pk_fir_direct_resample;

/* overlap_save/run.c: applies the head of every row, by overlap-save where that is cheaper.
 * Returns false when a transform would meet a NaN or an infinity. */
bool pk_fir_head(pk_fir *fir, const pk_fir_piece *piece, int version);

/* partitioned/run.c: the first stores a piece's samples, and returns whether the first segment can
 * join the head to its job. The second then writes the outputs if so, and else adds to them. */
bool pk_fir_feed_segments(pk_fir *fir, const pk_fir_piece *piece);
void pk_fir_add_segments(pk_fir *fir, const pk_fir_piece *piece, bool joined);
/* Computes the pending outputs that new taps would have, had they been in use all along. */
void pk_fir_catch_up(pk_fir *fir, pk_fir_taps *taps);
void pk_fir_silence_segments(const pk_fir_design *design, pk_fir_taps *taps);

/* exact.c: notes which samples are non-negative or whole, and then removes the rounding errors that
 * a direct sum of such samples would not have. */
void pk_fir_note_samples(pk_fir *fir, const pk_fir_piece *piece);
void pk_fir_restore(const pk_fir *fir, const pk_fir_piece *piece, int version);

/* The FFT guard's spread, for a track under those taps. */
static inline float pk_fir_spread(const pk_fir *fir, const pk_fir_taps *taps, int64_t track) {
    int64_t from = fir->tracks[track].non_negative_from;
    bool one_sign = taps->traits.sign && (from == 0 || from < fir->clock.time - fir->design.span);
    return one_sign ? pk_fft_spread(1) : taps->spread;
}

static inline int64_t pk_fir_phase_of(const pk_fir_design *design, int64_t row) {
    return row < design->phases ? row : row % design->phases;
}

static inline int64_t pk_fir_outputs_of(const pk_fir *fir, int64_t frames) {
    return pk_ceil_div(frames * fir->design.up - fir->clock.phase, fir->design.down);
}

#endif
