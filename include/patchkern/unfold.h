/* Patch extraction (im2col), and its adjoint (col2im), for runtimes that bring their own GEMM.
 * An image of dims (batch, channels, spatial...) has patches of dims
 * (batch, channels * taps, outputs...), with taps numbered row-major over the kernel. */
#ifndef PATCHKERN_UNFOLD_H
#define PATCHKERN_UNFOLD_H

#include "cpu.h"
#include "plan.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The order of the elements of one patch, along axis 1. */
typedef enum pk_patch_order {
    PK_CHANNEL_MAJOR = 0, /* channel * taps + tap: PyTorch's order, and that of OIHW weights */
    PK_TAP_MAJOR = 1      /* tap * channels + channel: that of OHWI and HWIO weights */
} pk_patch_order;

/* Zero gives each field's default. */
typedef struct pk_unfold_desc {
    pk_window window;
    pk_patch_order order;
    pk_range rows;          /* the outputs to take on the first spatial axis; by default all */
    const void *pad_value;  /* the element that unfolding gives for a dead tap; by default 0 */
    bool accumulate;        /* folding adds to what the image holds */
    const char *isa;        /* see pk_isa_resolve */
    const pk_cpu_info *cpu; /* the caches to plan for; by default those of this CPU */
} pk_unfold_desc;

/* The default, dense layout of that image's patches. They have the image's type, and are
 * channels-last if the image is channels-last or blocked. */
PK_API pk_status pk_unfold_output_layout(const pk_unfold_desc *desc, const pk_layout *image,
                                         pk_layout *patches);

/* A plan from an image of any type to its patches, which have no channel block. `patches` may be
 * NULL, or of rank 0, for pk_unfold_output_layout's. */
PK_API pk_status pk_unfold_plan(const pk_unfold_desc *desc, const pk_layout *image,
                                const pk_layout *patches, pk_plan **plan);

/* A plan from float32 patches to the image: each cell is the sum of the elements that unfolding
 * would copy from it. The arguments are those of pk_unfold_plan. */
PK_API pk_status pk_fold_plan(const pk_unfold_desc *desc, const pk_layout *image,
                              const pk_layout *patches, pk_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
