/* A transform spreads the rounding error of the loudest taps over every output. An output near an
 * edge uses only some of the taps, and a loud one outside its sum must not disturb it. Such outputs
 * are computed again as smaller products, which have only the taps that they use. */
#include <float.h>

#include "kernels/signal/peaks.h"
#include "src/base/error.h"
#include "src/convolve/product.h"

/* Loud taps that fill this share of their bounding box are taken to fill it all. That spares the
 * corners of a fading kernel many small products. */
static const double SOLID_SHARE = 0.25;

typedef struct {
    pk_range bounds[PK_PARTS];
    int64_t count; /* from the first loud tap of each row to its last */
} loud_taps;

/* Surveys the taps of a box. With `any`, it stops at the first loud one. */
static loud_taps find_loud(const pk_product *product, const pk_range *box, float limit, bool any) {
    const pk_peaks_kernels *peaks = product->kernels->peaks;
    int64_t parts = product->taps.dims[PK_PARTS];
    int64_t floats = pk_range_size(box[PK_PARTS - 1]) * parts;
    loud_taps found = {0};
    int64_t at[PK_PARTS];
    pk_first_point(PK_PARTS, box, at);
    for (bool more = pk_ranges_size(PK_PARTS, box) > 0; more && !(any && found.count);
         more = pk_next_point(PK_PARTS - 1, box, at)) {
        const float *row = pk_tap_row(&product->taps, at);
        int64_t first = peaks->first_above(row, floats, limit);
        if (first == floats)
            continue;
        pk_range columns = {first / parts, peaks->last_above(row, floats, limit) / parts + 1};
        found.count += pk_range_size(columns);
        for (int a = 0; a < PK_PARTS; a++) {
            pk_range own = a + 1 < PK_PARTS ? (pk_range){0, 1} : columns;
            found.bounds[a] =
                pk_range_hull(found.bounds[a], (pk_range){at[a] + own.begin, at[a] + own.end});
        }
    }
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): see pk_product_run */
static pk_status run_again(const pk_product *product, const pk_range *box) {
    pk_product part = pk_product_part(product, box);
    return pk_product_run(&part);
}

/* Halves a box until each part's outputs all share a loud tap, or have none.
 * NOLINTNEXTLINE(misc-no-recursion): each halves the box */
static pk_status mend_by_halves(const pk_product *product, const pk_range *box, float limit) {
    pk_range used[2][PK_PARTS];
    pk_range half[PK_PARTS];
    int widest = 0;
    int64_t most = 0;
    for (int a = 0; a < PK_PARTS; a++) {
        half[a] = box[a];
        for (int by_all = 0; by_all < 2; by_all++)
            used[by_all][a] = pk_product_taps(product, a, box[a], by_all);
        int64_t unshared = pk_range_size(used[0][a]) - pk_range_size(used[1][a]);
        widest = unshared > most ? a : widest;
        most = pk_max(most, unshared);
    }
    if (find_loud(product, used[1], limit, true).count)
        return PK_OK;
    if (!find_loud(product, used[0], limit, true).count)
        return run_again(product, box);
    half[widest].end -= pk_range_size(box[widest]) / 2;
    PK_TRY(mend_by_halves(product, half, limit));
    half[widest] = (pk_range){half[widest].end, box[widest].end};
    return mend_by_halves(product, half, limit);
}

/* NOLINTNEXTLINE(misc-no-recursion): see pk_product_run */
pk_status pk_mend_edges(const pk_product *product, float limit) {
    pk_range core[PK_PARTS];
    for (int a = 0; a < PK_PARTS; a++)
        core[a] = (pk_range){0, product->taps.dims[a]};
    loud_taps loud = find_loud(product, core, limit, false);
    for (int a = 0; a < PK_PARTS; a++)
        core[a] = product->box[a];
    for (int a = 0; a < PK_PARTS; a++) {
        pk_range all = core[a];
        int64_t reach = product->is_paired[a] ? 0 : product->signal.dims[a] - 1;
        pk_range reached =
            product->has_border[a]
                ? all
                : pk_range_clip((pk_range){loud.bounds[a].begin, loud.bounds[a].end + reach}, all);
        for (int side = 0; side < 2; side++) {
            core[a] =
                side ? (pk_range){reached.end, all.end} : (pk_range){all.begin, reached.begin};
            if (pk_range_size(core[a]) > 0)
                PK_TRY(run_again(product, core));
        }
        core[a] = reached;
    }
    bool is_solid =
        !product->swapped && limit < FLT_MAX &&
        (double)loud.count >= SOLID_SHARE * (double)pk_ranges_size(PK_PARTS, loud.bounds);
    return is_solid ? PK_OK : mend_by_halves(product, core, limit);
}
