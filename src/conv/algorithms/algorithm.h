/* An algorithm computes boxes of a problem: an ordinary convolution with zero padding, to which
 * every conv is lowered first. */
#ifndef PK_CONV_ALGORITHMS_ALGORITHM_H
#define PK_CONV_ALGORITHMS_ALGORITHM_H

#include "kernels/shared/epilogue.h"
#include "src/conv/conv.h"
#include "src/staging/view.h"

typedef struct pk_problem {
    const pk_kernels *kernels;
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
} pk_operands;

/* What the planner asks of an algorithm. */
typedef struct pk_request {
    pk_operands operands;             /* only their strides */
    bool input_rows, output_rows;     /* the last axis has stride 1 (in the residual too) */
    bool input_pixels, output_pixels; /* the channels have */
    const int *tile;                  /* forced sizes; 0 leaves an axis free */
    bool forced;                      /* the caller asked for this algorithm by name */
    bool cold_weights;
    size_t scratch_room;  /* bytes that staging is likely to leave */
    size_t form_room;     /* bytes of new transformed weights that are allowed */
    bool input_has_slack; /* a vector may be read from any element */
} pk_request;

typedef struct pk_broadcast_setup {
    int64_t chunk; /* of the depth, in one partial sum */
    int64_t span;  /* output channels whose weights stay in L2 together */
    int64_t piece; /* pixels per kernel call */
    int64_t block[PK_BOX_RANK];
    int64_t block_pixels;
    bool by_taps;     /* a chunk is one tap, or a part of one, and goes over all its outputs */
    bool from_memory; /* the tensors are dense, and too large for the caches */
} pk_broadcast_setup;

typedef struct pk_row_setup {
    int64_t block[PK_BOX_RANK];
    int64_t phases, pitch;
    int64_t strides[PK_MAX_SPATIAL], channel_stride; /* of the staged input */
    bool flat;                                       /* pointwise, so that its rows join */
    bool reads_lines; /* whole vectors of the input are read where they lie */
    bool has_slack;   /* and so may a last part of one be, which leaves no use for a strip */
} pk_row_setup;

typedef struct pk_stencil_setup {
    bool along_row; /* its vectors run; otherwise they hold channels */
} pk_stencil_setup;

typedef struct pk_winograd_setup {
    struct pk_winograd_axis {
        int points, taps; /* of the transform; 1 and 1 where there is none */
        pk_range live;    /* the kernel's taps that some output uses */
    } axes[PK_MAX_SPATIAL];
    int64_t tiles;  /* in a block */
    int64_t panels; /* whose products are held at once */
    int64_t bundle; /* groups transformed together */
    int64_t chunk;  /* of the depth, in one partial sum */
    int64_t chain;  /* of the tile kernel's job */
    bool in_place;  /* all the panels' products go where the previous point's inputs were */
    float risk;     /* the guard's bound on a squared error, over its promise, per unit of energy */
    bool avoids_sparse; /* tiles that are mostly zeros are computed directly */
    bool prefetches;    /* the weights, which do not stay in L2 */
    const struct pk_form *form;
    pk_broadcast_setup fallback;
} pk_winograd_setup;

/* How a quantized input becomes words; with no block, it is words already. */
typedef struct pk_word_setup {
    int64_t block[PK_BOX_RANK];
    size_t strip_bytes;
    bool halo; /* the strip holds the padding */
} pk_word_setup;

/* An algorithm's answer to a request. */
typedef struct pk_choice {
    const struct pk_algorithm *algorithm;
    double cycles;
    size_t scratch_bytes;
    bool wrong_layout;           /* is why it declined, which staging may cure */
    size_t form_bytes;           /* that `prepare` will allocate */
    int64_t least_pixels;        /* smaller boxes waste the weights' traffic */
    int64_t channel_grain;       /* boxes run best on its multiples */
    int tile[PK_MAX_SPATIAL];    /* a box reads the inputs of whole tiles; 0 means 1 */
    double row_cut, channel_cut; /* cycles that cutting the output in two repeats */
    pk_word_setup words;
    union {
        pk_broadcast_setup broadcast;
        pk_row_setup row;
        pk_stencil_setup stencil;
        pk_winograd_setup winograd;
    };
} pk_choice;

static inline const char *pk_decline_layout(pk_choice *choice, const char *reason) {
    choice->wrong_layout = true;
    return reason;
}

typedef struct pk_algorithm {
    const char *name;
    bool is_direct; /* uses no transform */
    /* Fills a zeroed choice, or returns why it declines. */
    const char *(*consider)(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice);
    /* Optional: finds or makes the choice's form of the weights, in the list at `forms`. */
    pk_status (*prepare)(const pk_problem *problem, pk_choice *choice, struct pk_form **forms);
    /* Any non-empty box, with bits that do not depend on the box. */
    void (*run)(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch);
} pk_algorithm;

enum { PK_ALGORITHMS = 6 };

extern const pk_algorithm pk_broadcast, pk_lanewise, pk_planar, pk_row, pk_stencil, pk_winograd;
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

/* The span of one tile of a choice, whose outputs are a dilation apart. */
static inline int64_t pk_choice_grain(const pk_problem *problem, const pk_choice *choice, int a) {
    return choice->tile[a] > 1 ? choice->tile[a] * problem->axes[a].dilation : 1;
}

/* The epilogue of the outputs from `channel` on, whose residual is at that offset. */
static inline pk_epilogue pk_epilogue_at(const pk_filter *filter, const pk_operands *operands,
                                         int64_t channel, int64_t residual) {
    const float *from = operands->residual.data ? pk_view_at(&operands->residual, residual) : NULL;
    return (pk_epilogue){pk_filter_bias(filter, channel), from, operands->activation,
                         filter->scales ? filter->scales + channel : NULL, operands->narrowing};
}

#endif
