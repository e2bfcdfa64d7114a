/* Staging is copying a block of an operand between the caller's buffer and the scratch, where it
 * has the layout that a kernel needs. */
#ifndef PK_STAGING_STAGE_H
#define PK_STAGING_STAGE_H

#include "kernels/table.h"
#include "patchkern/conv.h"
#include "src/staging/view.h"

/* The order in memory of a staged block's axes. */
typedef struct pk_axis_order {
    int rank;
    int axes[PK_MAX_RANK]; /* from the innermost outward */
    int pitched; /* so many inner axes make a row, whose size pk_pitch pads; 0 keeps all dense */
} pk_axis_order;

/* For the axes batch, channels and space. The first pads each pixel, and the second each plane. */
pk_axis_order pk_channels_last(int rank);
pk_axis_order pk_channels_first(int rank);

/* Sets the strides of a view whose type is set, for blocks of up to those sizes. Returns the bytes
 * that such a block takes, in a type that cannot overflow; past 2^56, the strides are of no use. */
double pk_lay_out(pk_view *view, const pk_axis_order *order, const int64_t *sizes);

/* Points a view that has been laid out at a buffer, which is to start with the box's first element.
 */
static inline void pk_place(pk_view *view, int rank, const pk_range *box, void *buffer) {
    view->data = buffer;
    view->offset = -pk_corner_at(view, rank, box);
}

/* Copies a box from one view to another of the same type. Either may have channel blocks. */
void pk_stage(const pk_kernels *kernels, int rank, const pk_range *box, const pk_view *to,
              const pk_view *from);

/* Sets a box of a view to the element at `value`. */
void pk_stage_value(const pk_kernels *kernels, int rank, const pk_range *box, const pk_view *to,
                    const void *value);

/* Staged cell u of an axis is cell u * step - halo of the `size` that the source has. With a
 * `tooth` other than 0, the step is 1, and `gap` cells of the source are left out after each so
 * many. */
typedef struct pk_source_axis {
    int64_t size, step, halo;
    int64_t tooth, gap;
} pk_source_axis;

/* How the spatial axes of a staged block map to their source. The border folds cells outside the
 * source back in. With PK_BORDER_ZEROS, such cells are left as they are. */
typedef struct pk_source {
    pk_source_axis axes[PK_MAX_SPATIAL];
    pk_border border;
} pk_source;

/* pk_stage through such a map; the box is of the staged cells. */
void pk_stage_mapped(const pk_kernels *kernels, int rank, const pk_range *box, const pk_view *to,
                     const pk_view *from, const pk_source *source);

/* The opposite copy, for a map with a border of zeros. */
void pk_unstage_mapped(const pk_kernels *kernels, int rank, const pk_range *box,
                       const pk_view *staged, const pk_view *target, const pk_source *map);

/* The cell of the source that a staged one comes from, or -1 if it is in a border of zeros. */
int64_t pk_source_cell(const pk_source *source, int a, int64_t cell);

/* The range of the source that some staged cells of a spatial axis come from. */
pk_range pk_source_range(const pk_source *source, int a, pk_range cells);

#endif
