/* Packing the weights, less their zero points, into words, with the tables that make up for the
 * input's zero point. */
#include <string.h>

#include "src/base/encoding.h"
#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"

/* Words are made for every cell between a folded axis's taps, so those must be close. */
enum { MOST_FOLDED_DILATION = 64 };

/* Returns the axis to fold, or PK_UNFOLDED, whichever gives the fewest words. A tie goes to the
 * words that are quickest to make: folded ones, and on an axis other than the last. */
static int choose_fold(const pk_conv *conv, const pk_filter *filter, int64_t slots) {
    int best = PK_UNFOLDED;
    int64_t least = filter->taps * pk_ceil_div(filter->inputs, slots);
    for (int a = 0; filter->inputs % slots && a < filter->rank; a++) {
        int64_t kernel = filter->kernel[a];
        int64_t words = filter->taps / kernel * pk_ceil_div(kernel, slots) * filter->inputs;
        bool wins_ties = best == PK_UNFOLDED || a < filter->rank - 1;
        if (conv->window.dilation[a] <= MOST_FOLDED_DILATION && words < least + wins_ties) {
            best = a;
            least = words;
        }
    }
    return best;
}

static pk_filter size_in_words(const pk_filter *filter, int folded, int64_t slots) {
    pk_filter words = *filter;
    if (folded == PK_UNFOLDED) {
        words.inputs = pk_ceil_div(filter->inputs, slots);
    } else {
        words.kernel[folded] = pk_ceil_div(filter->kernel[folded], slots);
        words.taps = filter->taps / filter->kernel[folded] * words.kernel[folded];
    }
    return words;
}

typedef struct {
    const pk_filter *filter;
    const pk_filter_source *source;
    pk_word_filter *words;
    int32_t *bias, *tap_sums;
} packer;

/* The sums of some weights, by sign. */
typedef struct {
    int64_t all, positive;
} totals;

/* Writes `count` weights to every `step`-th slot from `to` on. */
static totals pack_slots(const float *from, int64_t stride, int64_t count, int slots, void *to,
                         int64_t first, int64_t step) {
    totals sums = {0};
    for (int64_t i = 0; i < count; i++) {
        int32_t weight = (int32_t)from[i * stride];
        sums.all += weight;
        sums.positive += weight > 0 ? weight : 0;
        if (slots == 4)
            ((int8_t *)to)[first + i * step] = (int8_t)weight;
        else
            ((int16_t *)to)[first + i * step] = (int16_t)weight;
    }
    return sums;
}

/* One output channel's words go to `to`, as [tap][word]. */
static totals pack_channel(const packer *work, const float *from, int64_t channel, void *to) {
    const pk_filter *filter = work->filter;
    const pk_filter *words = &work->words->filter;
    int folded = work->words->folded;
    int slots = work->words->conv->words->slots;
    pk_range taps[PK_MAX_SPATIAL] = {0};
    int64_t tap[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < filter->rank; a++)
        taps[a].end = filter->kernel[a];
    totals sums = {0};
    do {
        int64_t number = 0;
        for (int a = 0; a < filter->rank; a++)
            number = number * words->kernel[a] + (a == folded ? tap[a] / slots : tap[a]);
        int64_t first = number * words->inputs * slots;
        totals part = pack_slots(from + pk_dot(filter->rank, tap, work->source->taps),
                                 work->source->input, filter->inputs, slots, to,
                                 folded == PK_UNFOLDED ? first : first + tap[folded] % slots,
                                 folded == PK_UNFOLDED ? 1 : slots);
        sums = (totals){sums.all + part.all, sums.positive + part.positive};
        if (work->tap_sums) {
            int32_t *sum = &work->tap_sums[number * pk_filter_channels(filter) + channel];
            *sum = (int32_t)(uint32_t)(*sum - part.all * pk_slot_zero(work->words->conv));
        }
    } while (pk_next_point(filter->rank, taps, tap));
    return sums;
}

/* The sum that lies furthest past int32 for any input, or 0 if they all fit. */
static int64_t overflowing_sum(const pk_encoding *input, totals sums, int64_t bias) {
    int64_t low = pk_lowest_value(input->type) - input->zero_point;
    int64_t high = low + UINT8_MAX;
    int64_t negative = sums.all - sums.positive;
    int64_t most = bias + sums.positive * high + negative * low;
    int64_t least = bias + sums.positive * low + negative * high;
    return most > INT32_MAX ? most : least < INT32_MIN ? least : 0;
}

/* Where only the bias takes a sum past int32, and the sum is to be scaled, the filter is wide. */
static pk_status check_range(const pk_conv *conv, int64_t channel, totals sums, int64_t bias,
                             bool *wide) {
    const pk_quantized *quantized = conv->quantized;
    int64_t worst = overflowing_sum(&quantized->input, sums, bias);
    bool widens =
        worst && quantized->output.type != PK_INT32 && !overflowing_sum(&quantized->input, sums, 0);
    *wide |= widens;
    if (!worst || widens || quantized->may_overflow)
        return PK_OK;
    return pk_fail(PK_TOO_LARGE,
                   "the weights and bias of output channel %" PRId64
                   " could overflow int32: the sum can reach %" PRId64,
                   channel % conv->out_channels, worst);
}

static pk_status pack_channels(const pk_conv *conv, const packer *work, float *dense) {
    const pk_filter *filter = work->filter;
    const pk_filter_source *source = work->source;
    int64_t per_phase = filter->outputs / source->phases;
    for (int64_t channel = 0; channel < pk_filter_channels(filter); channel++) {
        const float *from = source->weights + channel / filter->outputs * source->group +
                            channel % filter->outputs / per_phase * source->phase +
                            channel % per_phase * source->output;
        totals sums = pack_channel(work, from, channel,
                                   dense + channel * pk_filter_depth(&work->words->filter));
        int32_t bias = 0;
        if (filter->bias)
            memcpy(&bias, pk_filter_bias(filter, channel), sizeof bias);
        PK_TRY(check_range(conv, channel, sums, bias, &work->words->wide));
        work->bias[channel] = (int32_t)(uint32_t)(bias - sums.all * pk_slot_zero(conv->quantized));
    }
    return PK_OK;
}

/* Makes each tap's entry the sum over the box of taps that ends with it. */
static void accumulate(const pk_filter *filter, uint32_t *sums) {
    int64_t count = filter->taps * pk_filter_channels(filter);
    int64_t span = count;
    for (int a = 0; a < filter->rank; a++) {
        int64_t stride = span / filter->kernel[a];
        for (int64_t first = 0; first < count; first += span)
            for (int64_t i = first + stride; i < first + span; i++)
                sums[i] += sums[i - stride];
        span = stride;
    }
}

/* Packs the words into panels, as if each were a float. */
static pk_status pack_panels(pk_word_filter *words, const float *dense) {
    pk_filter *filter = &words->filter;
    pk_filter_source source = {.weights = dense, .input = 1, .output = filter->inputs, .phases = 1};
    for (int a = filter->rank - 1; a >= 0; a--) {
        source.taps[a] = source.output;
        source.output *= filter->kernel[a];
    }
    source.group = filter->outputs * source.output;
    PK_TRY(pk_filter_pack(filter, &source, &words->conv->kernels));
    filter->largest = UINT8_MAX;
    filter->traits = (pk_traits){0};
    filter->skips = false;
    return PK_OK;
}

pk_status pk_word_filter_pack(const pk_conv *conv, pk_filter *filter,
                              const pk_filter_source *source) {
    const pk_quantized *quantized = conv->quantized;
    int folded = choose_fold(conv, filter, quantized->words->slots);
    pk_filter sizes = size_in_words(filter, folded, quantized->words->slots);
    int64_t channels = pk_filter_channels(filter);
    int64_t rows = pk_slot_zero(quantized) ? 1 + sizes.taps : 1;
    size_t table_bytes = (size_t)(rows * channels + PK_TABLE_SLACK) * sizeof(int32_t);
    pk_word_filter *words = filter->words = pk_alloc_zeroed(1, sizeof *words + table_bytes);
    float *dense = pk_alloc_zeroed((size_t)(channels * pk_filter_depth(&sizes)), sizeof *dense);
    pk_status status = PK_NO_MEMORY;
    if (words && dense) {
        packer work = {filter, source, words, words->tables,
                       rows > 1 ? words->tables + channels : NULL};
        words->conv = quantized;
        words->folded = folded;
        words->filter = sizes;
        words->filter.bias = work.bias;
        words->filter.tap_sums = work.tap_sums;
        status = pack_channels(conv, &work, dense);
        if (words->wide)
            words->filter.scales = NULL;
        if (work.tap_sums)
            accumulate(&sizes, (uint32_t *)work.tap_sums);
    }
    if (status == PK_OK && (status = pack_panels(words, dense)) == PK_OK) {
        filter->weights = words->filter.weights;
        filter->bytes = words->filter.bytes + table_bytes;
    }
    pk_free(dense);
    return status;
}
