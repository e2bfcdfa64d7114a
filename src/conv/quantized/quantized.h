/* Quantized convolution as a problem over words of 4 bytes, which the float32 algorithms run
 * with integer kernels. A word holds neighbouring channels of one cell. Where a group has too few
 * of those, it holds one channel under neighbouring taps of one axis, which is then called
 * folded. */
#ifndef PK_CONV_QUANTIZED_H
#define PK_CONV_QUANTIZED_H

#include "kernels/broadcast/tile.h"
#include "kernels/quantized/narrowing.h"
#include "kernels/quantized/words.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/plan/plan.h"

typedef struct pk_quantized {
    pk_encoding input, output;
    bool may_overflow;
    const pk_word_kernels *words;
    pk_kernels kernels; /* the conv's, with the tile and sliding kernels of those words */
    uint8_t flip, zero; /* as in a pk_word_job */
    float largest_scale;
    float scales[]; /* of each output channel's sums, unless the output is int32 */
} pk_quantized;

enum { PK_UNFOLDED = -1 };

/* Entries that may be read past the end of a table of channels. */
enum { PK_TABLE_SLACK = 16 };

/* One filter, as words. */
typedef struct pk_word_filter {
    const pk_quantized *conv;
    int folded;       /* an axis, or PK_UNFOLDED */
    bool wide;        /* its bias can take a sum past int32, so wide.c finishes the sums */
    pk_filter filter; /* its bias makes up for the zero point under every tap */
    int32_t tables[]; /* that the filter points to */
} pk_word_filter;

/* What a slot holds where the real input is 0. A word of two slots has room to subtract the zero
 * point, but a word of four keeps it. */
static inline int32_t pk_slot_zero(const pk_quantized *conv) {
    if (conv->words->slots == 2)
        return 0;
    return conv->words->is_signed ? (int8_t)conv->zero : conv->zero;
}

/* read.c: checks the quantization of a conv whose other fields are set, and keeps it there. */
pk_status pk_quantized_read(const pk_conv_desc *desc, pk_conv *conv);

/* Gives row-major weights less their zero points, as floats. Their range decides whether the conv's
 * words hold four bytes or two 16-bit values. */
void pk_centre_weights(const pk_conv_desc *desc, pk_conv *conv, const uint8_t *from, float *to);

/* Checks an epilogue against the output's type, and gives the narrowing where that has 8 bits. */
pk_status pk_quantized_epilogue(const pk_quantized *conv, const pk_activation *activation,
                                bool has_residual, pk_narrowing *narrowing);

/* pack.c: in place of pk_filter_pack. The filter's weights are then those of its `words`. */
pk_status pk_word_filter_pack(const pk_conv *conv, pk_filter *filter,
                              const pk_filter_source *source);

typedef int32_t pk_panel_bias[PK_TILE_MAX_VECTORS * PK_TABLE_SLACK];

/* bias.c: for a filter with tap_sums, the bias of `width` channels for outputs that have only
 * those taps live. It returns either the bias of the filter or `buffer`. */
const void *pk_live_bias(const pk_filter *filter, const pk_range *taps, int64_t channel,
                         int64_t width, pk_panel_bias buffer);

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

/* A view of bytes whose channels and strides are all multiples of 4, as a view of words. */
pk_view pk_bytes_as_words(const pk_view *bytes);

/* Takes the place of the algorithm's `run`. It leaves a wide filter's sums as wrapped int32. */
pk_algorithm_run pk_run_on_words;

enum { PK_WIDE_BYTES = 1 << 17 };

/* wide.c: does the same for a wide filter, and finishes the sums. It needs a channels-last output,
 * and PK_WIDE_BYTES more scratch. */
pk_algorithm_run pk_run_wide;

#endif
