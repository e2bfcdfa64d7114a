/* Quantized convolution as a problem over words of 4 bytes, which the float32 algorithms run
 * with integer kernels. A word holds neighbouring channels of one cell. Where a group has too few
 * of those, it holds one channel under neighbouring taps of one axis, which is then called
 * folded. */
#ifndef PK_CONV_QUANTIZED_H
#define PK_CONV_QUANTIZED_H

#include <stddef.h>

#include "kernels/broadcast/tile.h"
#include "kernels/quantized/narrowing.h"
#include "kernels/quantized/words.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/plan/plan.h"

typedef struct pk_quantized {
    pk_encoding input, output;
    bool may_overflow;
    bool has_open_zero; /* the input's zero point comes with each run, in place of a residual */
    int32_t lowest_weight, highest_weight; /* less their zero points */
    pk_kernels of_pairs, of_quads;         /* the conv's kernels, with those of a kind of word */
    float largest_scale;
    float scales[]; /* of each output channel's sums, unless the output is int32 */
} pk_quantized;

enum { PK_UNFOLDED = -1 };

/* Entries that may be read past the end of a table of channels. */
enum { PK_TABLE_SLACK = 16 };

/* One filter, as words. */
typedef struct pk_word_filter {
    const pk_quantized *conv;
    const pk_word_kernels *kind;
    int64_t inputs;      /* the real channels of a group */
    int folded;          /* an axis, or PK_UNFOLDED */
    int64_t largest_sum; /* the magnitude that any input can give a sum, without the bias */
    pk_filter filter;    /* its bias makes up for the zero point under every tap */
    pk_filter pairs;     /* for those that read bytes: unfolded words of two, and the plain bias */
    int32_t tables[];    /* that the filter points to */
} pk_word_filter;

/* What gives the input's bytes the sign that a kind of word takes. */
static inline uint8_t pk_flip(const pk_word_kernels *kind, pk_type type) {
    return (type == PK_INT8) == kind->is_signed ? 0 : 0x80;
}

/* What a slot holds where the real input is 0. A word of two slots has room to subtract the zero
 * point, but a word of four keeps it. */
static inline int32_t pk_slot_zero(const pk_word_filter *words, int32_t zero_point) {
    uint8_t zero = (uint8_t)zero_point ^ pk_flip(words->kind, words->conv->input.type);
    return words->kind->slots == 2 ? 0 : words->kind->is_signed ? (int8_t)zero : zero;
}

static inline pk_word_filter *pk_words_of_pairs(const pk_filter *pairs) {
    return (pk_word_filter *)((const char *)pairs - offsetof(pk_word_filter, pairs));
}

/* read.c: checks the quantization of a conv whose other fields are set, and keeps it there. */
pk_status pk_quantized_read(const pk_conv_desc *desc, pk_conv *conv);

/* Gives row-major weights less their zero points, as floats, and notes their range. */
void pk_centre_weights(const pk_conv_desc *desc, pk_conv *conv, const uint8_t *from, float *to);

/* Checks an epilogue against the output's type, and gives the narrowing where that has 8 bits. */
pk_status pk_quantized_epilogue(const pk_quantized *conv, const pk_activation *activation,
                                bool has_residual, pk_narrowing *narrowing);

/* pack.c: in place of pk_filter_pack. The filter's weights are then those of its `words`. */
pk_status pk_word_filter_pack(const pk_conv *conv, pk_filter *filter,
                              const pk_filter_source *source);

/* Gives the weights of one tap and of two input channels, as a word for each of `count` channels of
 * a panel. */
void pk_read_pairs(const pk_word_filter *words, pk_panel panel, int64_t tap, int64_t pair,
                   int64_t count, uint32_t *restrict to);

/* excess.c: where words saturate, the second weight of each pair that could do so is the excess. It
 * moves to a further step of the depth, which follows the panels. */

/* The share of the steps that would have an excess, in a sample of dense words of that depth. */
double pk_excess_share(const void *words, int64_t channels, int64_t depth);

/* Moves the excess out of a packed filter's panels. */
pk_status pk_move_excess(pk_filter *filter);

/* The excess of a panel's step, as a row of `pitch` words, or NULL. */
const float *pk_excess_at(const pk_filter *filter, pk_panel panel, int64_t step);

/* Adds a run for the excess of each step in a job's runs, whose weights start at the panel. The
 * list must have room for the filter's most_excess. */
void pk_add_excess(const pk_filter *filter, pk_panel panel, pk_tile_job *job);

typedef int32_t pk_panel_bias[PK_TILE_MAX_VECTORS * PK_TABLE_SLACK];

/* bias.c: for a filter with tap_sums, the bias of `width` channels for outputs that have only
 * those taps live. It returns either the bias of the filter or `buffer`. */
const void *pk_live_bias(const pk_filter *filter, const pk_range *taps, int64_t channel,
                         int64_t width, pk_panel_bias buffer);

/* Gives a copy of a filter of words the zero point of one run, and a bias in `table`. */
void pk_set_zero(const pk_word_filter *words, int32_t zero_point, pk_filter *copy, int32_t *table);

/* choose.c: takes the place of the `consider` of the choice's algorithm. */
const char *pk_consider_words(const pk_problem *problem, const pk_request *request,
                              pk_choice *choice, pk_work *work);

/* Completes a choice once it is final. It changes the problem's axes and the view of its input to
 * those of the words, which the algorithm's patch is to have. */
pk_status pk_prepare_words(pk_plan *plan, pk_problem *problem, pk_choice *choice, pk_view *input);

/* make_words.c: makes, in the scratch, the words that a block of the output reads. */
pk_view pk_make_words(const pk_problem *problem, const pk_choice *choice,
                      const pk_operands *operands, const pk_box *block, char *scratch);

/* run.c: the problem that an algorithm sees, with those axes. */
pk_problem pk_word_problem(const pk_problem *problem, const pk_axis *axes);

/* The problem that the choice's algorithm keeps its forms in. One that reads the bytes itself sees
 * words of two. */
pk_problem pk_formed_problem(const pk_problem *problem, const pk_choice *choice);

/* A view of bytes whose channels and strides are all multiples of 4, as a view of words. */
pk_view pk_bytes_as_words(const pk_view *bytes);

/* Takes the place of the algorithm's `run`. */
pk_algorithm_run pk_run_on_words;

#endif
