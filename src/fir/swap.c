/* New taps in mid-stream. They reach the filtering thread through one atomic pointer, and go back
 * on a list that is only ever pushed to or emptied whole, so neither side waits for the other. */
#include "src/fir/filter.h"

#include "src/base/error.h"
#include "src/base/memory.h"

static void retire(pk_fir *fir, pk_fir_taps *taps) {
    if (!taps)
        return;
    taps->next = atomic_load(&fir->retired);
    while (!atomic_compare_exchange_weak(&fir->retired, &taps->next, taps))
        continue;
}

void pk_fir_free_retired(pk_fir *fir) {
    for (pk_fir_taps *taps = atomic_exchange(&fir->retired, NULL), *next; taps; taps = next) {
        next = taps->next;
        pk_free(taps);
    }
}

void pk_fir_collect(pk_fir *fir) {
    if (!atomic_load_explicit(&fir->offered, memory_order_relaxed))
        return;
    retire(fir, fir->taps[PK_NEXT_TAPS]);
    fir->taps[PK_NEXT_TAPS] = atomic_exchange(&fir->offered, NULL);
}

void pk_fir_end_fade(pk_fir *fir) {
    retire(fir, fir->taps[PK_OLD_TAPS]);
    fir->taps[PK_OLD_TAPS] = NULL;
    fir->clock.faded = 0;
}

void pk_fir_adopt(pk_fir *fir) {
    pk_fir_taps *next = fir->taps[PK_NEXT_TAPS];
    if (!next || fir->taps[PK_OLD_TAPS])
        return;
    pk_fir_catch_up(fir, next);
    fir->taps[PK_OLD_TAPS] = fir->taps[PK_NEW_TAPS];
    fir->taps[PK_NEW_TAPS] = next;
    fir->taps[PK_NEXT_TAPS] = NULL;
    if (next->crossfade == 0)
        pk_fir_end_fade(fir);
}

pk_status pk_fir_prepare(pk_fir *fir, const float *taps, int64_t count, pk_fir_taps **prepared) {
    PK_REQUIRE(fir, prepared);
    pk_fir_free_retired(fir);
    PK_TRY(pk_fir_taps_create(&fir->design, taps, count, prepared));
    (*prepared)->owner = fir;
    return PK_OK;
}

pk_status pk_fir_swap(pk_fir *fir, pk_fir_taps *prepared, int64_t crossfade) {
    PK_REQUIRE(fir, prepared);
    if (prepared->owner != fir)
        return pk_fail(PK_INVALID, "these taps were prepared for another filter");
    PK_TRY(pk_check_count("crossfade", crossfade, 0, INT64_MAX));
    prepared->crossfade = crossfade;
    retire(fir, atomic_exchange(&fir->offered, prepared));
    return PK_OK;
}

void pk_fir_taps_destroy(pk_fir_taps *prepared) {
    pk_free(prepared);
}
