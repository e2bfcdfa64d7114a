/* The plan that unfolding and folding share: both pair cells of an image with those of patches. */
#ifndef PK_UNFOLD_UNFOLD_H
#define PK_UNFOLD_UNFOLD_H

#include "patchkern/unfold.h"
#include "src/plan/plan.h"

typedef struct pk_unfold {
    pk_plan plan;
    int rank;
    pk_axis axes[PK_MAX_SPATIAL]; /* the first is cut to the descriptor's rows */
    pk_range kernel[PK_MAX_SPATIAL];
    int64_t channels, taps;
    bool is_tap_major, accumulates;
    bool is_tiled;          /* windows abut, and when folding they cover the image */
    bool has_channels_last; /* the patches */
    bool transposes;        /* patches pass through scratch, tap-major, as the image suits that */
    uint64_t pad_value;
    int64_t block[PK_BOX_RANK]; /* of the plan's output, but counting the image's channels */
} pk_unfold;

extern const pk_plan_ops pk_unfold_ops, pk_fold_ops;

/* Patches as a tensor with an axis for each of the kernel's, counted in elements. */
typedef struct pk_patches {
    char *data;
    int64_t offset;
    int64_t strides[PK_BOX_RANK];
    int64_t tap_strides[PK_MAX_SPATIAL];
} pk_patches;

/* The two tensors of a run. */
typedef struct pk_unfolding {
    const pk_unfold *plan;
    const pk_layout *layout; /* the image's */
    char *image;
    int64_t image_offset;
    pk_patches patches;
} pk_unfolding;

/* Some elements of the patches: a box of batch, image channels and outputs, and a box of taps. */
typedef struct pk_slab {
    pk_box box;
    pk_range taps[PK_MAX_SPATIAL];
} pk_slab;

pk_unfolding pk_unfolding_of(const pk_unfold *plan, const pk_pointers *buffers);

/* A slab as strided axes, over both tensors. Axes of one element are left out. */
typedef struct pk_slab_axes {
    int count;
    int64_t dims[PK_BOX_RANK + PK_MAX_SPATIAL];
    int64_t image[PK_BOX_RANK + PK_MAX_SPATIAL], patches[PK_BOX_RANK + PK_MAX_SPATIAL];
    int64_t image_at, patches_at;
} pk_slab_axes;

/* For a non-empty slab. When it is `live`, its channels lie in one block of a blocked image; when
 * it is not, the image's strides are 0. */
void pk_slab_lay(const pk_unfolding *run, const pk_slab *slab, bool live, pk_slab_axes *axes);

/* Copies to the patches from `from`, by the image's strides. */
void pk_slab_copy(const pk_unfolding *run, const pk_slab_axes *axes, const char *from);

/* Copies a live slab from the patches to the image. */
void pk_slab_copy_back(const pk_unfolding *run, const pk_slab *slab);

/* Dense, tap-major patches of a box, for which the plan's scratch has room. */
pk_patches pk_patches_in_scratch(const pk_unfold *plan, const pk_box *box, char *scratch);

/* Copies all the taps of a box. */
void pk_patches_copy(const pk_unfold *plan, const pk_box *box, const pk_patches *to,
                     const pk_patches *from);

/* The outputs whose tap `tap` lies among those cells. */
static inline pk_range pk_outputs_reading(const pk_axis *axis, int64_t tap, pk_range cells) {
    return pk_live_steps(tap * axis->dilation - axis->pad_before - cells.begin, axis->stride,
                         axis->output, pk_range_size(cells));
}

/* The channels from the first of a range that lie at even steps in an image. */
static inline pk_range pk_even_channels(const pk_layout *image, pk_range channels) {
    if (image->channel_block)
        channels.end = pk_min(channels.end, pk_round_up(channels.begin + 1, image->channel_block));
    return channels;
}

#endif
