/* Sums a matrix's columns sample by sample, where they are not summed in the spectrum. */
#include "src/fir/filter.h"

#include <string.h>

#include "kernels/signal/fir.h"

/* The planes that a column fills: rows at the input's rate, or outputs at their own. */
typedef struct {
    int64_t count, floats;
    int64_t rows_each; /* the rows of taps that one plane stands for */
} extent;

static extent extent_of(const pk_fir_design *design, const pk_fir_piece *piece) {
    if (pk_fir_transforms(design))
        return (extent){pk_fir_rows(design), piece->frames * design->width, 1};
    return (extent){design->outputs, piece->outputs * design->width, design->phases};
}

static void clear(pk_planes planes, extent size) {
    for (int64_t p = 0; p < size.count; p++)
        memset(pk_plane(planes, p), 0, size.floats * sizeof(float));
}

/* `links` is NULL to add every plane. */
static void add(const pk_fir_design *design, pk_planes to, pk_planes from, extent size,
                const bool *links) {
    for (int64_t p = 0; p < size.count; p++)
        if (!links || links[p * size.rows_each])
            design->kernels->fir->add(pk_plane(to, p), pk_plane(from, p), size.floats);
}

void pk_fir_sum_columns(const pk_fir *fir, const pk_fir_piece *piece, int version,
                        pk_fir_column *column, const int64_t *wanted) {
    const pk_fir_design *design = &fir->design;
    extent size = extent_of(design, piece);
    pk_fir_piece alone = *piece;
    alone.adds = pk_fir_adds_in_kernel(design);
    for (int64_t first = 0; first < design->inputs; first += PK_FIR_CHAINED_INPUTS) {
        pk_planes sum =
            first ? pk_area_planes(fir->data, design->columns, 0) : piece->output[version];
        if (first || !wanted)
            clear(sum, size);
        alone.output[version] = alone.adds ? sum : pk_area_planes(fir->data, design->column, 0);
        int64_t end = pk_min(design->inputs, first + PK_FIR_CHAINED_INPUTS);
        for (alone.track = first; alone.track < end; alone.track++) {
            if (wanted && !wanted[alone.track])
                continue;
            alone.input.data = pk_plane(piece->input, alone.track);
            column(fir, &alone, version);
            if (!alone.adds)
                add(design, sum, alone.output[version], size,
                    pk_fir_links_of(design, fir->taps[version], alone.track));
        }
        if (first)
            add(design, piece->output[version], sum, size, NULL);
    }
}
