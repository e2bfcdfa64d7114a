#include "src/staging/block.h"

#include <math.h>
#include <string.h>

/* Halving an axis is worth it if the footprint falls to this share. */
static const double WORTHWHILE_SHARE = 0.75;
/* How much the cost of a cut grows with each axis further in, so that a tie goes to an outer one.
 */
static const double INNER_PENALTY = 0.01;

static double pixels_of(const pk_block_rule *rule, const int64_t *sizes) {
    double pixels = 1;
    for (int a = 0; a < rule->rank; a++)
        pixels *= a == PK_CHANNEL ? 1 : (double)sizes[a];
    return pixels;
}

static double footprint_of(const pk_block_rule *rule, const int64_t *sizes) {
    if (rule->footprint)
        return rule->footprint(rule->context, sizes);
    return pixels_of(rule, sizes) * (rule->counts_channels ? (double)sizes[PK_CHANNEL] : 1);
}

static int64_t half_of(const pk_block_rule *rule, int a, int64_t size) {
    return pk_round_up(pk_ceil_div(size, 2), rule->grains[a]);
}

/* The axis that is best halved, or -1 if none should be. */
static int axis_to_halve(const pk_block_rule *rule, int64_t *sizes, double footprint) {
    bool may_stay = footprint < rule->most;
    bool keeps_pixels = may_stay && WORTHWHILE_SHARE * pixels_of(rule, sizes) < rule->least_pixels;
    int best = -1;
    double least = INFINITY;
    for (int a = 0; a < rule->rank && (rule->cycles || best < 0); a++) {
        int64_t size = sizes[a];
        if (!rule->grains[a] || size <= rule->grains[a] || (keeps_pixels && a != PK_CHANNEL))
            continue;
        sizes[a] = half_of(rule, a, size);
        if (footprint_of(rule, sizes) < (may_stay ? WORTHWHILE_SHARE : 1) * footprint) {
            double cycles =
                rule->cycles ? rule->cycles(rule->context, sizes) * (1 + INNER_PENALTY * a) : 0;
            best = cycles < least ? a : best;
            least = fmin(least, cycles);
        }
        sizes[a] = size;
    }
    return best;
}

/* Halving may overshoot. This grows the axis that was cut last, as far as the room allows, and then
 * evens out its pieces. */
static void regrow(const pk_block_rule *rule, int a, int64_t *sizes) {
    int64_t grain = rule->grains[a];
    int64_t fits = sizes[a] / grain;
    for (int64_t too_large = 2 * fits; fits + 1 < too_large;) {
        int64_t middle = (fits + too_large) / 2;
        sizes[a] = middle * grain;
        if (footprint_of(rule, sizes) <= rule->room)
            fits = middle;
        else
            too_large = middle;
    }
    sizes[a] = grain * pk_even_piece(pk_ceil_div(rule->dims[a], grain), fits);
}

void pk_size_block(const pk_block_rule *rule, int64_t *sizes) {
    memcpy(sizes, rule->dims, (size_t)rule->rank * sizeof *sizes);
    double footprint = footprint_of(rule, sizes);
    while (footprint > rule->room) {
        int a = axis_to_halve(rule, sizes, footprint);
        if (a < 0)
            return;
        sizes[a] = half_of(rule, a, sizes[a]);
        footprint = footprint_of(rule, sizes);
        if (footprint <= rule->room)
            regrow(rule, a, sizes);
    }
}
