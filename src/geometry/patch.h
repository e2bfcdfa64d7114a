/* What lies behind a pk_patch, for the files that answer questions about it. */
#ifndef PK_GEOMETRY_PATCH_H
#define PK_GEOMETRY_PATCH_H

#include "patchkern/patch.h"
#include "src/geometry/axis.h"

typedef struct pk_patch_store {
    pk_patch patch;
    pk_axis axes[PK_MAX_SPATIAL];
    pk_region regions[]; /* of each axis in turn */
} pk_patch_store;

static inline const pk_axis *pk_patch_axes(const pk_patch *patch) {
    return ((const pk_patch_store *)patch)->axes;
}

/* Completes a zone from its coords. */
void pk_zone_fill(const pk_patch *patch, pk_zone *zone);

/* The numbers of a box of taps, and their offsets plus `center`. Either array may be NULL. */
void pk_patch_list_taps(const pk_patch *patch, const pk_range *box, int64_t center, int64_t *taps,
                        int64_t *offsets);

#endif
