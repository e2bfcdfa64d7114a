/* The plan that unfolding and folding share: both pair cells of an image with elements of patches.
 */
#ifndef PK_UNFOLD_UNFOLD_H
#define PK_UNFOLD_UNFOLD_H

#include "patchkern/unfold.h"
#include "src/plan/plan.h"
#include "src/shape/loops.h"
#include "src/staging/stage.h"

/* A view of patches has the axes batch, the image's channels, the outputs, and then the taps. */
typedef struct pk_unfold {
    pk_plan plan;
    int rank;
    pk_axis axes[PK_MAX_SPATIAL]; /* the first is cut to the descriptor's rows */
    const pk_patch *patch;        /* its input is the image, in folding too */
    pk_range kernel[PK_MAX_SPATIAL];
    int64_t channels, taps;
    bool folds, is_tap_major, accumulates;
    bool abuts;             /* windows meet without overlap, and in folding they cover the image */
    bool has_channels_last; /* the patches are channels-last */
    bool transposes;        /* patches are staged tap-major, which suits a channels-last image */
    uint64_t pad_value;
    pk_view patches, staged;    /* the caller's, and one block's; neither has data yet */
    int64_t block[PK_BOX_RANK]; /* cuts the plan's output; its channels are the image's */
} pk_unfold;

extern const pk_plan_ops pk_unfold_ops, pk_fold_ops;

/* The two tensors of a run. */
typedef struct pk_unfolding {
    const pk_unfold *plan;
    pk_view image, patches;
} pk_unfolding;

pk_unfolding pk_unfolding_of(const pk_unfold *plan, const pk_pointers *buffers);

/* The same run with its patches in the scratch, which holds those of that box. */
pk_unfolding pk_unfolding_in_scratch(const pk_unfolding *run, const pk_box *box, char *scratch);

/* Copies all the taps of a box between two views of patches. */
void pk_stage_patches(const pk_unfold *plan, const pk_box *box, const pk_view *to,
                      const pk_view *from);

/* A slab is some elements of the patches: a box of batch, image channels and outputs, times a box
 * of taps. It is live if all those taps are live for all those outputs. */
typedef struct pk_slab {
    pk_box box;
    pk_range taps[PK_MAX_SPATIAL];
} pk_slab;

enum { PK_IMAGE, PK_PATCHES };

/* Gives the loops over a non-empty slab, less those of one turn, and returns their number. Their
 * operand 0 is the plan's output, and operand 1 its input. `first` receives the offsets of the
 * first element, by PK_IMAGE and PK_PATCHES. The slab's channels must lie at one step in the image.
 */
int pk_slab_loops(const pk_unfolding *run, const pk_slab *slab, pk_loop *loops, int64_t *first);

/* Copies a live slab in the plan's direction. The slab is left as it was given. */
void pk_slab_copy(const pk_unfolding *run, pk_slab *slab);

/* Sets a slab of the patches to the pad value. */
void pk_slab_pad(const pk_unfolding *run, const pk_slab *slab);

/* The leading channels of a range that lie at one step in an image: those of one channel block. */
static inline pk_range pk_even_channels(const pk_view *image, pk_range channels) {
    if (image->block)
        channels.end = pk_min(channels.end, pk_round_up(channels.begin + 1, image->block));
    return channels;
}

#endif
