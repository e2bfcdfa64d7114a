/* Making, copying, retuning and resetting filters. */
#include "src/fir/filter.h"

#include <string.h>

#include "src/base/error.h"
#include "src/base/memory.h"

/* A silent filter with no taps yet, or NULL. All its pages are touched now, not in a callback. */
static pk_fir *allocate(const pk_fir_design *design) {
    int64_t periods = design->band.periods;
    size_t sizes[] = {sizeof(pk_fir), design->tracks * sizeof(pk_fir_track),
                      (2 * periods + design->inputs) * sizeof(int64_t),
                      design->all_floats * sizeof(float)};
    char *block = pk_alloc_zeroed(sizes[0] + sizes[1] + sizes[2] + sizes[3] + 3 * PK_CACHE_LINE, 1);
    if (!block)
        return NULL;
    pk_fir *fir = pk_carve(&block, sizes[0]);
    fir->tracks = pk_carve(&block, sizes[1]);
    fir->band_rows = pk_carve(&block, sizes[2]);
    fir->left_out = fir->band_rows + 2 * periods;
    fir->data = pk_carve(&block, sizes[3]);
    fir->design = *design;
    for (int64_t p = 0; p < periods; p++) {
        fir->band_rows[p] = p * design->band.inputs * design->width;
        fir->band_rows[periods + p] = p * design->band.outputs * design->width;
    }
    if (pk_fir_design_build(&fir->design) == PK_OK)
        return fir;
    pk_fir_destroy(fir);
    return NULL;
}

pk_status pk_fir_create_for(const pk_fir_desc *desc, bool once, pk_fir **fir) {
    pk_fir_design design;
    PK_TRY(pk_fir_design_init(&design, desc, once));
    uint64_t step = 0;
    if (desc->frequency != 0)
        PK_TRY(pk_tuner_step_of(desc->frequency, design.input_parts == 2, &step));
    pk_fir *made = allocate(&design);
    PK_TRY(pk_check_memory(made));
    made->wanted_step = step;
    if (step || design.iq)
        pk_tuner_set(&made->tuner, design.kernels->lanes, step, 0);
    pk_status status =
        pk_fir_taps_create(&made->design, desc->taps, desc->tap_count, &made->taps[PK_NEW_TAPS]);
    if (status == PK_OK)
        *fir = made;
    else
        pk_fir_destroy(made);
    return status;
}

pk_status pk_fir_create(const pk_fir_desc *desc, pk_fir **fir) {
    PK_REQUIRE(desc, fir);
    return pk_fir_create_for(desc, false, fir);
}

pk_status pk_fir_copy(pk_fir *fir, pk_fir **copy) {
    PK_REQUIRE(fir, copy);
    pk_fir *made = allocate(&fir->design);
    PK_TRY(pk_check_memory(made));
    pk_fir_collect(fir);
    for (int t = 0; t < PK_HELD_TAPS; t++)
        if (fir->taps[t] && !(made->taps[t] = pk_fir_taps_copy(&fir->design, fir->taps[t]))) {
            pk_fir_destroy(made);
            return PK_NO_MEMORY;
        }
    made->clock = fir->clock;
    made->tuner = fir->tuner;
    made->wanted_step = atomic_load(&fir->wanted_step);
    memcpy(made->tracks, fir->tracks, fir->design.tracks * sizeof(pk_fir_track));
    memcpy(made->data, fir->data, fir->design.state_floats * sizeof(float));
    *copy = made;
    return PK_OK;
}

void pk_fir_destroy(pk_fir *fir) {
    if (!fir)
        return;
    pk_fir_collect(fir);
    pk_fir_free_retired(fir);
    for (int t = 0; t < PK_HELD_TAPS; t++)
        pk_free(fir->taps[t]);
    pk_fir_design_release(&fir->design);
    pk_free(fir);
}

const pk_fir_info *pk_fir_get_info(const pk_fir *fir) {
    return fir ? &fir->design.info : NULL;
}

pk_status pk_fir_set_frequency(pk_fir *fir, double frequency) {
    PK_REQUIRE(fir);
    uint64_t step = 0;
    PK_TRY(pk_tuner_step_of(frequency, fir->design.input_parts == 2, &step));
    atomic_store_explicit(&fir->wanted_step, step, memory_order_relaxed);
    return PK_OK;
}

void pk_fir_reset(pk_fir *fir) {
    if (!fir)
        return;
    fir->clock = (pk_fir_clock){0};
    fir->tuner.origin = 0;
    memset(fir->tracks, 0, fir->design.tracks * sizeof(pk_fir_track));
    memset(fir->data, 0, fir->design.state_floats * sizeof(float));
    pk_fir_end_fade(fir);
    pk_fir_collect(fir);
    pk_fir_adopt(fir);
    pk_fir_end_fade(fir);
    pk_fir_silence_segments(&fir->design, fir->taps[PK_NEW_TAPS]);
}
