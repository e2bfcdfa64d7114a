/* Words of four bytes keep their zero point, and the bias takes it off again for every tap. A zone
 * skips its dead taps, so it needs the bias of its live ones. */
#include <string.h>

#include "src/conv/quantized/quantized.h"

typedef uint32_t quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Adds a multiple of the running sums up to a tap. */
static void add_tap(const pk_filter *filter, int64_t tap, int32_t times, int64_t channel,
                    int64_t width, int32_t *bias) {
    const int32_t *sums = filter->tap_sums + tap * pk_filter_channels(filter) + channel;
    for (int64_t i = 0; i < width; i += 4)
        *(quad *)(bias + i) += *(const quad *)(sums + i) * (uint32_t)times;
}

/* The sum over a box of taps follows from the running sums at its corners. */
const void *pk_live_bias(const pk_filter *filter, const pk_range *taps, int64_t channel,
                         int64_t width, pk_panel_bias buffer) {
    int64_t live = pk_ranges_size(filter->rank, taps);
    if (live == filter->taps || filter->slot_zero == 0)
        return pk_filter_bias(filter, channel);
    memcpy(buffer, pk_filter_bias(filter, channel),
           (size_t)pk_round_up(width, PK_TABLE_SLACK) * sizeof *buffer);
    add_tap(filter, filter->taps - 1, filter->slot_zero, channel, width, buffer);
    for (unsigned corner = 0; live > 0 && corner < 1U << filter->rank; corner++) {
        int64_t tap = 0;
        bool exists = true;
        for (int a = 0; a < filter->rank; a++) {
            int64_t end = corner >> a & 1 ? taps[a].begin : taps[a].end;
            exists &= end > 0;
            tap = tap * filter->kernel[a] + end - 1;
        }
        if (exists)
            add_tap(filter, tap, __builtin_parity(corner) ? filter->slot_zero : -filter->slot_zero,
                    channel, width, buffer);
    }
    return buffer;
}

void pk_set_zero(const pk_word_filter *words, int32_t zero_point, pk_filter *copy, int32_t *table) {
    const pk_filter *filter = &words->filter;
    int64_t channels = pk_filter_channels(filter);
    *copy = *filter;
    copy->slot_zero = pk_slot_zero(words, zero_point);
    copy->bias = memcpy(table, filter->bias, (size_t)(channels + PK_TABLE_SLACK) * sizeof *table);
    add_tap(filter, filter->taps - 1, filter->slot_zero - copy->slot_zero, 0, channels, table);
}
