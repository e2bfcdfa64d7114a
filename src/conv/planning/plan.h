/* A conv's plan: the conv lowered to parts, each with its algorithm, and the staging of operands
 * that those algorithms cannot take as they lie. */
#ifndef PK_CONV_PLANNING_PLAN_H
#define PK_CONV_PLANNING_PLAN_H

#include "src/conv/quantized/quantized.h"
#include "src/staging/stage.h"

/* A part is one problem and its share of the output, which is all of it unless the conv is
 * transposed. The problem's outputs are called positions: on each axis, position o is the conv's
 * output origin + o * step. On the last axis, several phases may be merged into the problem's
 * channels, one phase after another. Phase p of a position is then the output that lies p further
 * on. */
typedef struct pk_part {
    pk_problem problem;
    pk_choice choice;
    const pk_patch *patch;
    int64_t origin[PK_MAX_SPATIAL], step[PK_MAX_SPATIAL];
    pk_range phases;
} pk_part;

/* How an operand lies for the algorithms: as the caller has it, or channels-last or channels-first
 * in the scratch. */
typedef enum pk_order { PK_AS_GIVEN, PK_PIXELS, PK_PLANES } pk_order;

/* An operand that is staged is copied to or from the scratch, a block at a time. */
typedef struct pk_staged {
    pk_order order;
    pk_view view; /* its strides there, which suit the largest block */
    size_t bytes;
} pk_staged;

typedef struct pk_staging {
    pk_staged input, output;
    bool only_borders; /* the input is staged only for blocks that reach the halo */
    int64_t block[PK_BOX_RANK];
} pk_staging;

/* A staged block may outgrow the cache up to this size, to reuse large weights or a wide
 * halo. */
enum { PK_MOST_STAGED_BYTES = 10000000 };

/* A widely dilated layer is staged as combs: see combs.c. On an axis whose tooth is 0, the one comb
 * has all the cells. */
typedef struct pk_combs {
    int64_t count; /* 1 if the layer is not cut in this way */
    struct pk_comb_axis {
        int64_t tooth, period; /* a comb has `tooth` neighbouring cells in each `period` */
        int64_t lead;          /* its inputs start this far before its outputs, in their period */
        int64_t count;
    } axes[PK_MAX_SPATIAL];
} pk_combs;

/* Why an algorithm declined, or else what it would cost. */
typedef struct pk_verdict {
    const char *declined;
    double cycles;
} pk_verdict;

typedef struct pk_convolution {
    pk_plan base;
    pk_conv *conv;
    pk_activation activation;
    pk_narrowing narrowing; /* of an 8-bit output */
    /* The caller's strides, as the problems index them. The patch is for blocks that only_borders
     * leaves unstaged. */
    pk_operands operands;
    pk_source source;             /* how the problems' input maps to the caller's */
    int64_t crop[PK_MAX_SPATIAL]; /* a transposed conv's padding */
    pk_source unstepped;          /* the same for the operands' view, which already has the steps */
    bool has_halo;  /* the problems' input has a border that is folded in from the caller's */
    bool has_holes; /* some outputs of a transposed conv get no tap */
    bool has_slack; /* the input is a stream's history, which goes on past its end */
    pk_combs combs;
    int64_t dims[PK_BOX_RANK]; /* of the output, or of one comb of it */
    pk_staging staging;
    pk_verdict verdicts[PK_ALGORITHMS];
    pk_forms own_forms; /* of a plan made only to be measured */
    pk_plan *twin;      /* or NULL; see twin.c */
    pk_plan *last;      /* or NULL; see pk_conv_plan_end_with */
    int64_t part_count;
    pk_part parts[];
} pk_convolution;

/* What a caller forces. */
typedef struct pk_wishes {
    const char *algorithm; /* resolved */
    int tile[PK_MAX_SPATIAL];
    bool cold_weights;
    float zeros;
    bool measures_auto; /* the measuring mode named the algorithm, and not the caller */
    bool is_twin;       /* the plan is another's twin */
    bool runs_once;
    bool estimates;      /* only the plan's cycles are wanted, and it cannot run */
    bool trial;          /* the plan is only to be timed, so the conv gets no new form */
    const pk_axis *axes; /* a stream's, in place of the conv's; the output is then given */
} pk_wishes;

/* The second input may be a zero point instead. */
static inline bool pk_has_residual(const pk_convolution *plan) {
    const pk_quantized *quantized = plan->conv->quantized;
    return plan->base.inputs[PK_RESIDUAL].shape.rank > 0 &&
           !(quantized && quantized->has_open_zero);
}

static inline const pk_source *pk_unfilled_halo(const pk_convolution *plan) {
    return plan->has_halo && plan->staging.input.order == PK_AS_GIVEN ? &plan->unstepped : NULL;
}

/* Whether every staged block starts on the cuts' grains, which are then its one part's tiles. */
static inline bool pk_aligns_blocks(const pk_convolution *plan) {
    return !plan->conv->transposed;
}

/* Whether the long rows of an input that is staged channels-first get a pitch of their own. Without
 * taps on the axis before the last, they are better left to merge. */
static inline bool pk_pads_rows(const pk_convolution *plan) {
    const pk_conv *conv = plan->conv;
    return conv->rank > 1 && conv->window.kernel[conv->rank - 2] > 1 && !conv->quantized;
}

/* lower.c */
int64_t pk_most_parts(const pk_conv *conv);
void pk_lower(pk_convolution *plan, const pk_axis *axes);

/* The operands with the strides and offsets that step through a part's positions, in phase 0. */
pk_operands pk_part_operands(const pk_part *part, const pk_operands *operands);

/* A part's positions on axis `a` that give any of those outputs. */
pk_range pk_part_positions(const pk_part *part, int a, pk_range outputs);

/* Gives the phases that a position on the last axis has among those outputs. Returns how many
 * positions from there on have the same ones. */
int64_t pk_part_phases(const pk_part *part, int64_t position, pk_range outputs, pk_range *phases);

/* The problems' input that a box of the output reads. */
pk_box pk_lowered_input_box(const pk_convolution *plan, const pk_box *box);

/* The plan's input_box op. */
pk_box pk_conv_input_box(const pk_plan *base, const pk_box *output);

/* combs.c: the teeth for which the inputs of a few neighbouring outputs fit in that many bytes. The
 * plan is lowered, and has no combs. */
pk_combs pk_find_combs(const pk_convolution *plan, double room);

/* Makes the plan's problem that of one comb. `whole` is the problem without combs. */
void pk_set_combs(pk_convolution *plan, const pk_problem *whole, const pk_combs *combs);

/* One comb's share of a box of the output, and how its cells map to those of the operands. */
typedef struct pk_comb {
    pk_box box; /* may be empty */
    pk_source input, output;
} pk_comb;

pk_comb pk_comb_of(const pk_convolution *plan, int64_t index, const pk_box *box);

/* Convert a range of the output to one that holds each comb's share of it, and a range of a comb's
 * input to one that holds those cells of all the combs. */
pk_range pk_to_combs(const struct pk_comb_axis *axis, pk_range outputs);
pk_range pk_from_combs(const struct pk_comb_axis *axis, pk_range cells);

/* blocking.c: sets the plan's cuts from its parts' choices and its work. */
void pk_set_cuts(pk_convolution *plan);

/* Gives a plan whose choices are made its algorithm's units, if nothing is staged. */
void pk_set_units(pk_convolution *plan);

/* Gives a view the strides of a staged block with those sizes, and returns its bytes. With
 * PK_AS_GIVEN, it leaves the view as it is. */
double pk_lay_out_as(pk_order order, int rank, const int64_t *sizes, pk_view *view);

/* Completes the plan's staging from its orders and the plan's cuts, and counts the copies. */
void pk_size_staging(pk_convolution *plan, pk_work *work);

/* planner.c: chooses the staging and each part's algorithm, under the conv's lock. */
pk_status pk_choose(pk_convolution *plan, const pk_wishes *wishes);

/* plan.c */
pk_status pk_conv_plan_with(pk_conv *conv, const pk_conv_plan_desc *desc, const pk_wishes *wishes,
                            pk_plan **result);

/* twin.c: gives a plan whose choices are made a twin, where that can pay. */
pk_status pk_add_twin(pk_convolution *plan, const pk_conv_plan_desc *desc, pk_wishes wishes);

/* For a plan with a twin, whether a box has enough zeros for that to be faster. */
bool pk_suits_twin(const pk_convolution *plan, const pk_pointers *buffers, const pk_box *box);

/* measure.c: times the candidates, and changes the wishes to force the fastest. */
pk_status pk_measure(pk_conv *conv, const pk_conv_plan_desc *desc, pk_wishes *wishes);

/* execute.c: the plan's ops. */
void pk_conv_run_box(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                     char *scratch);
void pk_conv_run_units(const pk_plan *base, const pk_pointers *buffers, const pk_task *task,
                       char *scratch);

/* holes.c: fills a transposed conv's outputs that no tap reaches, in a channels-last output. */
void pk_fill_holes(const pk_convolution *plan, const pk_operands *operands, const pk_box *box);

/* explain.c */
void pk_conv_explain(const pk_plan *base, pk_text *text);
void pk_conv_trace(const pk_convolution *plan, const pk_axis *axes);

#endif
