/* The zones of a patch that meet a box of outputs, made one at a time and without allocating. */
#ifndef PK_GEOMETRY_OLD_ZONE_H
#define PK_GEOMETRY_OLD_ZONE_H

#include "src/geometry/axis.h"

/* A box of outputs, and the box of taps that are live for all of them. */
typedef struct pk_zone_walk {
    pk_range outputs[PK_MAX_SPATIAL], taps[PK_MAX_SPATIAL];
} pk_zone_walk;

static inline void pk_zone_enter(const pk_axis *axes, const pk_range *box, int a, int64_t output,
                                 pk_zone_walk *zone) {
    pk_region region = pk_axis_region_from(&axes[a], output);
    zone->outputs[a] = (pk_range){output, pk_min(region.outputs.end, box[a].end)};
    zone->taps[a] = region.taps;
}

/* `box` has a non-empty range for each spatial axis. */
static inline void pk_old_first_zone(int rank, const pk_axis *axes, const pk_range *box,
                                     pk_zone_walk *zone) {
    for (int a = 0; a < rank; a++)
        pk_zone_enter(axes, box, a, box[a].begin, zone);
}

/* False after the last zone. */
static inline bool pk_old_next_zone(int rank, const pk_axis *axes, const pk_range *box,
                                    pk_zone_walk *zone) {
    for (int a = rank - 1; a >= 0; a--) {
        bool more = zone->outputs[a].end < box[a].end;
        if (more || (a > 0 && zone->outputs[a].begin > box[a].begin))
            pk_zone_enter(axes, box, a, more ? zone->outputs[a].end : box[a].begin, zone);
        if (more)
            return true;
    }
    return false;
}

#endif
