/* An algorithm computes boxes of a problem: an ordinary convolution with zero padding, to which
 * every conv is lowered first. */
#ifndef PK_CONV_ALGORITHMS_ALGORITHM_H
#define PK_CONV_ALGORITHMS_ALGORITHM_H

#include "kernels/shared/epilogue.h"
#include "src/base/error.h"
#include "src/conv/conv.h"
#include "src/geometry/patch.h"
#include "src/machine/machine.h"
#include "src/passes/passes.h"
#include "src/staging/view.h"

typedef struct pk_problem {
    const pk_kernels *kernels;
    const pk_machine *machine;
    pk_filter *filter;
    int rank;
    int64_t batch;
    pk_axis axes[PK_MAX_SPATIAL];
} pk_problem;

typedef struct pk_operands {
    pk_view input, output;
    pk_view residual;                     /* without one, the output's strides and no data */
    const pk_activation *activation;      /* or NULL */
    const struct pk_narrowing *narrowing; /* for an 8-bit output */
    int32_t zero_point;                   /* of an 8-bit input */
    /* The problem's zones, and its data field for the input's strides. The planner makes it once
     * the algorithm and the staging are chosen. */
    const pk_patch *patch;
    /* If not empty, the box has every pixel, and only these of the choice's units are computed. */
    pk_range units;
    /* If not NULL, the problem's input has a halo that nothing has filled, and `input` is the
     * caller's. Only an algorithm that copies its input gets this. */
    const pk_source *source;
    struct pk_tape *tape; /* or NULL; only an algorithm that `is_taped` gets one */
} pk_operands;

/* What the planner asks of an algorithm. */
typedef struct pk_request {
    pk_operands operands; /* only their strides are set */
    /* "Rows" says that the last axis has stride 1, and "pixels" that the channels do. The
     * residual counts as part of the output. */
    bool input_rows, output_rows;
    bool input_pixels, output_pixels;
    const int *tile; /* forced sizes of a Winograd tile; 0 leaves an axis free */
    bool forced;     /* the caller asked for this algorithm by name */
    bool cold_weights;
    bool is_staged; /* the input or the output */
    bool is_one_of_parts;
    bool runs_once;          /* so the making of a form counts too */
    bool saves_memory;       /* stored Winograd weights must be clearly faster than unstored ones */
    bool must_not_stall;     /* a large form is made only if one run would pay for that */
    bool for_twin;           /* the choice must skip zeros, and sum in order */
    double density;          /* the share of the inputs that are expected not to be zero */
    size_t scratch_room;     /* the bytes of scratch that staging is likely to leave */
    size_t form_room;        /* the bytes of new transformed weights that are allowed */
    size_t second_form_room; /* the same, once the filter has weights in one Winograd form */
    size_t spectra_room;     /* the same, for an FFT */
    bool input_has_slack;    /* a whole vector may be read from any element of the input */
} pk_request;

/* The sizes of broadcast's nested loops, which docs/architecture.md draws. */
typedef struct pk_broadcast_setup {
    int64_t chunk; /* steps of the depth in one partial sum: a GEMM's KC */
    int64_t span;  /* output channels whose weights stay in L2 together: its NC */
    int64_t piece; /* pixels in one call of the kernel */
    int64_t block[PK_BOX_RANK];
    int64_t block_pixels;
    bool by_taps;     /* the loop over the taps is outside that over the pixels */
    bool from_memory; /* the tensors are dense, and too large for the caches */
    bool in_order;    /* no steps are paired, and the depth is one chunk */
    /* A block whose density is below this skips its zeros, with a span and a piece of its own. */
    float most_density;
    int64_t skipping_span, skipping_piece;
    int64_t slice; /* steps of the depth whose weights then stay in L1 */
} pk_broadcast_setup;

typedef struct pk_row_setup {
    int64_t block[PK_BOX_RANK];
    int64_t phases, pitch; /* a row of the buffer holds that many phases, `pitch` floats apart */
    bool flat;             /* the layer is pointwise, so that its rows merge into long lines */
    bool reads_in_place;   /* a block of whole vectors needs no buffer */
    bool has_slack;        /* nor does any other block, since the input may be read past its end */
} pk_row_setup;

typedef struct pk_stencil_setup {
    bool along_row; /* vectors run along the row; otherwise they hold channels */
    bool across;    /* a tile then goes across the channels, rather than down the rows */
} pk_stencil_setup;

typedef struct pk_winograd_setup {
    struct pk_winograd_axis {
        int points, taps; /* of the transform; 1 and 1 where there is none */
        pk_range live;    /* the kernel's taps that some output uses */
    } axes[PK_MAX_SPATIAL];
    int64_t tiles;      /* Winograd tiles in a block */
    int64_t panels;     /* panels whose products are held at once */
    int64_t bundle;     /* groups that are transformed together */
    int64_t chunk;      /* steps of the depth in one partial sum */
    int64_t chain;      /* as in a pk_tile_job */
    bool is_unstored;   /* the weights are transformed in the cache, `chunk` inputs at a time */
    bool in_place;      /* each point's products overwrite the previous point's inputs */
    float risk;         /* the guard's factor from a tile's energy to its squared error */
    float most_density; /* tiles whose density is below this are computed directly */
    bool prefetches;    /* the weights do not stay in L2, and so are prefetched */
    const struct pk_form *form;
    pk_broadcast_setup fallback;
} pk_winograd_setup;

/* What an FFT's spectra depend on. */
typedef struct pk_fft_layout {
    int64_t floats;                /* in the window; a power of two */
    int64_t cells[PK_MAX_SPATIAL]; /* the window's sizes; that of the first axis is left at 0 */
    pk_range taps[PK_MAX_SPATIAL]; /* those that some output uses */
    int64_t dilations[PK_MAX_SPATIAL];
} pk_fft_layout;

/* Whole weights, as `count` digits of so many bits; or with a count of 0, as they are. */
typedef struct pk_fft_digits {
    int count, bits;
    double gain; /* a bound on the sum of one digit's magnitudes, over an input channel's taps */
} pk_fft_digits;

typedef struct pk_fft_setup {
    pk_fft_layout layout;
    pk_fft_digits digits;
    const struct pk_spectra *spectra;
} pk_fft_setup;

typedef struct pk_scatter_setup {
    int64_t block[PK_BOX_RANK];
    int64_t pixels;      /* of the input, whose products are held at once */
    const float *matrix; /* the form; see scatter.h */
} pk_scatter_setup;

/* How a quantized input becomes words. If `block` is all zeros, its bytes serve as words where
 * they lie. */
typedef struct pk_word_setup {
    int64_t block[PK_BOX_RANK];
    pk_view buffer; /* holds a block's words */
    size_t buffer_bytes;
    size_t bias_bytes;     /* of the bias for a zero point that comes with the run */
    bool halo;             /* the buffer holds the padding too */
    const pk_patch *maker; /* the window that gathers each word's bytes */
} pk_word_setup;

/* An algorithm's answer to a request. */
typedef struct pk_choice {
    const struct pk_algorithm *algorithm;
    double cycles; /* set by the planner, from the work that the algorithm counted */
    size_t scratch_bytes;
    bool needs_scratch;    /* that follows from the kernel's size, and may pass the usual limit */
    bool wrong_layout;     /* it declined because of a layout, which staging may cure */
    size_t form_bytes;     /* that `prepare` will allocate */
    int64_t least_pixels;  /* a box needs so many to pay for loading the weights */
    int64_t channel_grain; /* boxes run best when their channels start on its multiples */
    int tile[PK_MAX_SPATIAL];    /* a box reads the inputs of whole tiles; 0 means 1 */
    double row_cut, channel_cut; /* the cycles that cutting the output in two duplicates */
    int64_t units; /* the pixels or tiles, if it can compute any range of them; see pk_plan */
    /* Each sum is one chain, from the bias through the taps and the channels in their order. */
    bool sums_in_order;
    float most_density; /* it skips the zeros of inputs whose density is below this */
    /* If an algorithm copies its input into a buffer of its own, its patch has these strides. */
    bool has_buffer;
    pk_view buffer;
    pk_word_setup words;
    union {
        pk_broadcast_setup broadcast;
        pk_row_setup row;
        pk_stencil_setup stencil;
        pk_winograd_setup winograd;
        pk_fft_setup fft;
        pk_passes separable;
        pk_scatter_setup scatter;
    };
} pk_choice;

static inline const char *pk_decline_layout(pk_choice *choice, const char *reason) {
    choice->wrong_layout = true;
    return reason;
}

/* Computes any non-empty box, with bits that do not depend on the box. */
typedef void pk_algorithm_run(const pk_problem *problem, const pk_choice *choice,
                              const pk_operands *operands, const pk_box *box, char *scratch);

typedef struct pk_algorithm {
    const char *name;
    /* Fills a zeroed choice and counts its work, or returns why it declines. */
    const char *(*consider)(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work);
    pk_algorithm_run *run;
    /* Optional: finds or makes the choice's form of the weights, among `forms`. */
    pk_status (*prepare)(const pk_problem *problem, pk_choice *choice, pk_forms *forms);
    /* Optional: adds a line about the choice to a plan's explanation. */
    void (*explain)(const pk_problem *problem, const pk_choice *choice, pk_text *text);
    int most_tile; /* outputs on one axis of a Winograd tile, whose outputs lie a dilation apart */
    bool is_indirect; /* it does not sum the products of the weights and the inputs themselves */
    /* It copies its input, and can fill a halo as it does so. It is too slow to start for a stream.
     */
    bool copies_input;
    bool is_taped;    /* it adds its jobs to a tape, or else spoils that */
    bool takes_words; /* it can run quantized problems */
    bool reads_bytes; /* it then makes its own words, and sees the word filter's `pairs` */
} pk_algorithm;

enum { PK_ALGORITHMS = 9 };

extern const pk_algorithm pk_broadcast, pk_lanewise, pk_planar, pk_row, pk_stencil, pk_winograd,
    pk_fft, pk_separable, pk_scatter;
pk_algorithm_run pk_lanewise_run, pk_planar_run, pk_row_run, pk_stencil_run, pk_winograd_run,
    pk_fft_run, pk_separable_run, pk_scatter_run;
extern const pk_algorithm *const pk_algorithms[PK_ALGORITHMS];

/* Checks a caller's name, and gives the library's copy of it. NULL is "auto". */
pk_status pk_algorithm_resolve(const char *given, const char **name);

/* Whether a resolved name allows an algorithm. */
bool pk_algorithm_allowed(const char *name, const pk_algorithm *algorithm);

static inline int64_t pk_problem_pixels(const pk_problem *problem) {
    int64_t pixels = problem->batch;
    for (int a = 0; a < problem->rank; a++)
        pixels *= problem->axes[a].output;
    return pixels;
}

/* Whether some window reaches into the padding. */
static inline bool pk_reads_padding(const pk_problem *problem) {
    for (int a = 0; a < problem->rank; a++) {
        pk_range reach = pk_axis_reach(&problem->axes[a], (pk_range){0, problem->axes[a].output});
        if (reach.begin < 0 || reach.end > problem->axes[a].input)
            return true;
    }
    return false;
}

/* The outputs that one tile spans on an axis. */
static inline int64_t pk_choice_grain(const pk_problem *problem, const pk_choice *choice, int a) {
    return choice->tile[a] > 1
               ? choice->tile[a] * (choice->algorithm->most_tile ? problem->axes[a].dilation : 1)
               : 1;
}

static inline int64_t pk_l1_floats(const pk_problem *problem) {
    return problem->machine->l1 / (int64_t)sizeof(float);
}

static inline int64_t pk_l2_floats(const pk_problem *problem) {
    return problem->machine->l2 / (int64_t)sizeof(float);
}

/* The dims of a problem's output. */
static inline void pk_problem_dims(const pk_problem *problem, int64_t *dims) {
    dims[PK_BATCH] = problem->batch;
    dims[PK_CHANNEL] = pk_filter_channels(problem->filter);
    for (int a = 0; a < problem->rank; a++)
        dims[PK_SPACE + a] = problem->axes[a].output;
}

/* The inputs that a box of the outputs reads, in whole groups. */
static inline pk_box pk_problem_inputs(const pk_problem *problem, const pk_box *box) {
    int64_t inputs = problem->filter->inputs;
    pk_range groups = pk_groups_of(problem->filter, box->axes[PK_CHANNEL], 1);
    pk_box cells = {{box->axes[PK_BATCH], {groups.begin * inputs, groups.end * inputs}}};
    for (int a = 0; a < problem->rank; a++)
        cells.axes[PK_SPACE + a] = pk_axis_inputs(&problem->axes[a], box->axes[PK_SPACE + a]);
    return cells;
}

/* The epilogue of the outputs from `channel` on, whose residual is at that offset. */
static inline pk_epilogue pk_epilogue_at(const pk_filter *filter, const pk_operands *operands,
                                         int64_t channel, int64_t residual) {
    const float *from = operands->residual.data ? pk_view_at(&operands->residual, residual) : NULL;
    return (pk_epilogue){pk_filter_bias(filter, channel),
                         from,
                         operands->activation,
                         filter->scales ? filter->scales + channel : NULL,
                         operands->narrowing,
                         filter->wide_bias ? filter->wide_bias + channel : NULL};
}

/* Returns the address of the output at a point, and gives the epilogue from there on. */
static inline void *pk_output_at(const pk_problem *problem, const pk_operands *operands,
                                 const int64_t *at, pk_epilogue *epilogue) {
    int rank = PK_SPACE + problem->rank;
    int64_t residual = operands->residual.data ? pk_point_at(&operands->residual, rank, at) : 0;
    *epilogue = pk_epilogue_at(problem->filter, operands, at[PK_CHANNEL], residual);
    return pk_view_at(&operands->output, pk_point_at(&operands->output, rank, at));
}

#endif
