/* Packing the weights, less their zero points, into words, with the tables that make up for the
 * input's zero point. */
#include <math.h>
#include <string.h>

#include "src/base/encoding.h"
#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"

/* Words are made for every cell between a folded axis's taps, so those must be close. */
enum { MOST_FOLDED_DILATION = 64 };

/* Words that saturate are faster than words of two while this share of their steps has an excess.
 */
static const double MOST_EXCESS = 0.125;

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

/* Writes `count` weights to every `step`-th slot from `to` on. Short pieces sum in 32 bits, which
 * lets the compiler use vectors. */
static totals pack_slots(const float *restrict from, int64_t stride, int64_t count, int slots,
                         void *restrict to, int64_t first, int64_t step) {
    enum { PIECE = 1 << 16 };
    totals sums = {0};
    for (int64_t done = 0; done < count; done += PIECE) {
        int32_t all = 0;
        int32_t positive = 0;
        for (int64_t i = done, end = pk_min(count, done + PIECE); i < end; i++) {
            int32_t weight = (int32_t)from[i * stride];
            all += weight;
            positive += weight > 0 ? weight : 0;
            if (slots == 4)
                ((int8_t *)to)[first + i * step] = (int8_t)weight;
            else
                ((int16_t *)to)[first + i * step] = (int16_t)weight;
        }
        sums = (totals){sums.all + all, sums.positive + positive};
    }
    return sums;
}

/* Where a tap's weights lie among one output channel's slots, which are [tap][word][slot]. */
typedef struct {
    int64_t number;      /* of the tap among those of the words */
    int64_t first, step; /* the slot of input channel 0, and from one to the next */
} slots_of_tap;

static slots_of_tap find_slots(const pk_word_filter *words, const int64_t *tap) {
    const pk_filter *filter = &words->filter;
    int slots = words->kind->slots;
    int64_t number = 0;
    for (int a = 0; a < filter->rank; a++)
        number = number * filter->kernel[a] + (a == words->folded ? tap[a] / slots : tap[a]);
    int64_t first = number * filter->inputs * slots;
    return words->folded == PK_UNFOLDED
               ? (slots_of_tap){number, first, 1}
               : (slots_of_tap){number, first + tap[words->folded] % slots, slots};
}

/* One output channel's words go to `to`. */
static totals pack_channel(const packer *work, const float *from, int64_t channel, void *to) {
    const pk_filter *filter = work->filter;
    int slots = work->words->kind->slots;
    pk_range taps[PK_MAX_SPATIAL] = {0};
    int64_t tap[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < filter->rank; a++)
        taps[a].end = filter->kernel[a];
    totals sums = {0};
    do {
        slots_of_tap at = find_slots(work->words, tap);
        totals part = pack_slots(from + pk_dot(filter->rank, tap, work->source->taps),
                                 work->source->input, filter->inputs, slots, to, at.first, at.step);
        sums = (totals){sums.all + part.all, sums.positive + part.positive};
        if (work->tap_sums) {
            int32_t *sum = &work->tap_sums[at.number * pk_filter_channels(filter) + channel];
            *sum = (int32_t)(uint32_t)(*sum + part.all);
        }
    } while (pk_next_point(filter->rank, taps, tap));
    return sums;
}

/* The least and the greatest sum that any input gives, without the bias. */
static pk_range sum_range(const pk_quantized *conv, totals sums) {
    int64_t negative = sums.all - sums.positive;
    if (conv->has_open_zero) {
        int64_t most = UINT8_MAX * pk_max(sums.positive, -negative);
        return (pk_range){-most, most};
    }
    int64_t low = pk_lowest_value(conv->input.type) - conv->input.zero_point;
    int64_t high = low + UINT8_MAX;
    return (pk_range){sums.positive * low + negative * high, sums.positive * high + negative * low};
}

/* The sum that lies furthest past int32, or 0 if they all fit. */
static int64_t overflowing_sum(pk_range sums, int64_t bias) {
    return bias + sums.end > INT32_MAX     ? bias + sums.end
           : bias + sums.begin < INT32_MIN ? bias + sums.begin
                                           : 0;
}

/* Where only the bias takes a sum past int32, and the sum is to be scaled, the filter is wide. */
static pk_status check_range(const pk_conv *conv, int64_t channel, pk_range sums, int64_t bias,
                             const void *plain_bias, pk_word_filter *words) {
    const pk_quantized *quantized = conv->quantized;
    int64_t worst = overflowing_sum(sums, bias);
    bool widens = worst && quantized->output.type != PK_INT32 && !overflowing_sum(sums, 0);
    if (widens)
        words->filter.wide_bias = plain_bias;
    words->largest_sum = pk_max(words->largest_sum, pk_max(-sums.begin, sums.end));
    if (!worst || widens || quantized->may_overflow)
        return PK_OK;
    return pk_fail(PK_TOO_LARGE,
                   "the weights and bias of output channel %" PRId64
                   " could overflow int32: the sum can reach %" PRId64,
                   channel % conv->out_channels, worst);
}

/* Quantizers give a bias near the end of int32 to a channel whose weights have all but vanished.
 * Mostly no input can then change its byte, so it needs no weights, and the filter is not wide. */
static bool is_dead(const pk_quantized *conv, pk_range sums, int64_t bias, float scale) {
    if (!pk_is_8_bit(conv->output.type) || !overflowing_sum(sums, bias) || overflowing_sum(sums, 0))
        return false;
    const double saturated = 2 * UINT8_MAX;
    const double margin = 1e-3; /* for float32's roundings */
    double low = fmax(-saturated, fmin(saturated, (double)(bias + sums.begin) * scale));
    double high = fmax(-saturated, fmin(saturated, (double)(bias + sums.end) * scale));
    return round(low - margin) == round(high + margin);
}

static totals clear_channel(const packer *work, int64_t channel, float *row) {
    const pk_filter *words = &work->words->filter;
    memset(row, 0, (size_t)pk_filter_depth(words) * sizeof *row);
    for (int64_t tap = 0; work->tap_sums && tap < words->taps; tap++)
        work->tap_sums[tap * pk_filter_channels(words) + channel] = 0;
    return (totals){0};
}

static pk_status pack_channels(const pk_conv *conv, const packer *work, pk_range channels,
                               float *dense) {
    const pk_filter *filter = work->filter;
    const pk_filter_source *source = work->source;
    int64_t per_phase = filter->outputs / source->phases;
    for (int64_t channel = channels.begin; channel < channels.end; channel++) {
        const float *from = source->weights + channel / filter->outputs * source->group +
                            channel % filter->outputs / per_phase * source->phase +
                            channel % per_phase * source->output;
        float *row = dense + channel * pk_filter_depth(&work->words->filter);
        totals sums = pack_channel(work, from, channel, row);
        int32_t bias = 0;
        if (filter->bias)
            memcpy(&bias, pk_filter_bias(filter, channel), sizeof bias);
        if (is_dead(conv->quantized, sum_range(conv->quantized, sums), bias,
                    filter->scales ? filter->scales[channel] : 0))
            sums = clear_channel(work, channel, row);
        PK_TRY(check_range(conv, channel, sum_range(conv->quantized, sums), bias, filter->bias,
                           work->words));
        work->bias[channel] = (int32_t)(uint32_t)(bias - sums.all * work->words->filter.slot_zero);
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
    PK_TRY(pk_filter_pack(filter, &source, &words->conv->of_pairs));
    filter->largest = UINT8_MAX;
    return words->kind->saturates ? pk_move_excess(filter) : PK_OK;
}

/* It has the panels' layout, and no weights of its own. */
static pk_filter as_pairs(const pk_filter *real, const pk_filter *words) {
    pk_filter pairs = size_in_words(real, PK_UNFOLDED, 2);
    pairs.bundle = words->bundle;
    pairs.panel_width = words->panel_width;
    pairs.pitch = words->pitch;
    pairs.panels_per_bundle = words->panels_per_bundle;
    pairs.bytes = words->bytes;
    pairs.wide_bias = words->wide_bias;
    pairs.words = NULL;
    pairs.is_exact = true;
    return pairs;
}

/* Packs a sample of the channels first, and says whether words that saturate pay. */
static pk_status fill_dense(const pk_conv *conv, const packer *work, float *dense, bool *pays) {
    const pk_filter *sizes = &work->words->filter;
    int64_t channels = pk_filter_channels(sizes);
    int64_t sample =
        pk_min(channels, (int64_t)conv->kernels->tile->max_vectors * conv->kernels->lanes);
    PK_TRY(pack_channels(conv, work, (pk_range){0, sample}, dense));
    *pays = !work->words->kind->saturates ||
            pk_excess_share(dense, sample, pk_filter_depth(sizes)) <= MOST_EXCESS;
    return *pays ? pack_channels(conv, work, (pk_range){sample, channels}, dense) : PK_OK;
}

/* Leaves the filter without words if that kind does not pay. */
static pk_status pack_as(const pk_conv *conv, const pk_word_kernels *kind, pk_filter *filter,
                         const pk_filter_source *source) {
    const pk_quantized *quantized = conv->quantized;
    pk_word_filter draft = {quantized, kind, filter->inputs,
                            choose_fold(conv, filter, kind->slots)};
    draft.filter = size_in_words(filter, draft.folded, kind->slots);
    bool bundles = filter->groups > 1 &&
                   2 * pk_max(draft.filter.inputs, filter->outputs) <= conv->kernels->lanes;
    if (bundles && !kind->slide)
        return PK_OK;
    draft.filter.slot_zero = pk_slot_zero(&draft, quantized->input.zero_point);
    bool has_sums = draft.filter.slot_zero || (quantized->has_open_zero && kind->slots == 4);
    int64_t channels = pk_filter_channels(filter);
    size_t table_bytes =
        (size_t)((1 + has_sums * draft.filter.taps) * channels + PK_TABLE_SLACK) * sizeof(int32_t);
    pk_word_filter *words = pk_alloc_zeroed(1, sizeof *words + table_bytes);
    float *dense =
        pk_alloc_zeroed((size_t)(channels * pk_filter_depth(&draft.filter)), sizeof *dense);
    pk_status status = PK_NO_MEMORY;
    bool pays = false;
    if (words && dense) {
        packer work = {filter, source, words, words->tables,
                       has_sums ? words->tables + channels : NULL};
        *words = draft;
        words->filter.bias = work.bias;
        words->filter.tap_sums = work.tap_sums;
        status = fill_dense(conv, &work, dense, &pays);
        if (has_sums)
            accumulate(&words->filter, (uint32_t *)work.tap_sums);
    }
    if (status == PK_OK && pays) {
        status = pack_panels(words, dense);
        words->pairs = as_pairs(filter, &words->filter);
        filter->words = words;
        filter->weights = words->filter.weights;
        filter->bytes = words->filter.bytes + table_bytes;
    } else {
        pk_free(words);
    }
    pk_free(dense);
    return status;
}

pk_status pk_word_filter_pack(const pk_conv *conv, pk_filter *filter,
                              const pk_filter_source *source) {
    const pk_quantized *quantized = conv->quantized;
    if (conv->kernels->quads && quantized->lowest_weight >= INT8_MIN &&
        quantized->highest_weight <= INT8_MAX)
        PK_TRY(pack_as(conv, conv->kernels->quads, filter, source));
    return filter->words ? PK_OK : pack_as(conv, conv->kernels->pairs, filter, source);
}

void pk_read_pairs(const pk_word_filter *words, pk_panel panel, int64_t tap, int64_t pair,
                   int64_t count, uint32_t *restrict to) {
    const pk_filter *filter = &words->filter;
    int slots = words->kind->slots;
    slots_of_tap at = {tap, tap * filter->inputs * slots, 1};
    if (words->folded != PK_UNFOLDED) {
        int64_t point[PK_MAX_SPATIAL];
        for (int a = filter->rank - 1; a >= 0; tap /= words->pairs.kernel[a--])
            point[a] = tap % words->pairs.kernel[a];
        at = find_slots(words, point);
    }
    memset(to, 0, (size_t)count * sizeof *to);
    for (int half = 0; half < 2 && 2 * pair + half < words->inputs; half++) {
        int64_t slot = at.first + (2 * pair + half) * at.step;
        int64_t step = slot >> slots / 2;
        int bits = slots == 2 ? 16 : 8;
        int above = 32 - bits * (int)((slot & (slots - 1)) + 1);
        const float *rows[] = {pk_panel_weights(filter, panel) + step * filter->pitch,
                               pk_excess_at(filter, panel, step)};
        for (int r = 0; r < 2 && rows[r]; r++) /* a weight is in one of them, and 0 in the other */
            for (int64_t i = 0; i < count; i++) {
                uint32_t word = 0;
                memcpy(&word, rows[r] + i, sizeof word);
                to[i] |= (uint32_t)((int32_t)(word << above) >> (32 - bits) & UINT16_MAX)
                         << 16 * half;
            }
    }
}
