/* A patch is the geometry of a window that slides over the spatial axes of one plane. It splits
 * the output into zones: boxes whose points all have the same live taps.
 *
 * Taps are numbered row-major over the kernel. A tap is live when it reads inside the input. The
 * center of output o is the input coordinate o * stride. Offsets count elements from coordinate 0.
 */
#ifndef PATCHKERN_PATCH_H
#define PATCHKERN_PATCH_H

#include "window.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The longest kernel on one axis. */
#define PK_PATCH_MAX_KERNEL ((int64_t)1 << 22)

/* Stands for the offset of a tap that is not live. */
#define PK_DEAD_TAP INT64_MIN

/* Zero gives each field's default; a kernel size of 0 means 1. */
typedef struct pk_patch_spec {
    int rank;
    int64_t input_shape[PK_MAX_SPATIAL];
    pk_window window; /* the kernel's shape, strides, dilations and padding */
    /* Between neighbours on the last axis of a dense plane: the channel count if channels-last. */
    int64_t input_inner_stride, output_inner_stride;
    /* In place of an inner stride: one signed stride per axis, for a plane that is not dense. */
    const int64_t *input_storage_strides, *output_storage_strides;
} pk_patch_spec;

/* One axis of a window. Output o and tap k read input o * stride + k * dilation - pad_before. In a
 * plan's patch, a pad may be negative. */
typedef struct pk_axis {
    int64_t input, output;
    int64_t kernel, stride, dilation;
    int64_t pad_before, pad_after;
} pk_axis;

/* On one axis, a maximal run of outputs with the same dead taps at each end of the kernel. */
typedef struct pk_region {
    pk_range outputs, taps;
} pk_region;

/* Read-only. Its size is bounded by the sum of the kernel's sides. The data field and the zones
 * grow with their product, so functions give those. */
typedef struct pk_patch {
    pk_patch_spec spec; /* with its defaults filled in */
    int64_t pad_before[PK_MAX_SPATIAL], pad_after[PK_MAX_SPATIAL];
    bool padded;                          /* some output has a dead tap */
    int64_t output_shape[PK_MAX_SPATIAL]; /* 0 where the window does not fit */
    int64_t output_count, tap_count, zone_count;
    int64_t data_field_min_max[PK_MAX_SPATIAL][2];
    int64_t op_strides_times_input_storage_strides[PK_MAX_SPATIAL];
    pk_range valid_output_zone[PK_MAX_SPATIAL]; /* where every tap is live; may be empty */
    pk_range invalid_output_zones[2 * PK_MAX_SPATIAL][PK_MAX_SPATIAL]; /* a partition of the rest */
    int invalid_output_zone_count;
    int64_t valid_zone_id;                /* -1 if there is none */
    int64_t zone_strides[PK_MAX_SPATIAL]; /* a zone's id is its coords dotted with these */
    int64_t input_storage_strides[PK_MAX_SPATIAL], output_storage_strides[PK_MAX_SPATIAL];
    const pk_region *regions[PK_MAX_SPATIAL]; /* NULL in a plan's patch that has too many */
    int64_t region_counts[PK_MAX_SPATIAL];
    pk_axis axes[PK_MAX_SPATIAL];
    const int64_t
        *tap_offsets; /* the standard layout data field; NULL if there are too many taps */
} pk_patch;

/* One region of each axis. */
typedef struct pk_zone {
    int64_t id, coords[PK_MAX_SPATIAL];
    bool valid;                 /* every tap is live */
    int64_t input_zone_offset;  /* 0, as offsets of centers count from the plane's origin */
    int64_t output_zone_offset; /* of its first point */
    pk_range output_ranges[PK_MAX_SPATIAL];
    int64_t output_shape[PK_MAX_SPATIAL];
    pk_range tap_ranges[PK_MAX_SPATIAL]; /* the live taps, a box of the kernel */
    int64_t tap_count;                   /* how many they are; may be 0 */
} pk_zone;

typedef enum pk_hint {
    PK_HINT_NONE = 0,
    PK_HINT_VALID = 1,  /* the caller knows that every tap is live: none is checked */
    PK_HINT_INVALID = 2 /* every tap is checked */
} pk_hint;

PK_API pk_status pk_patch_create(const pk_patch_spec *spec, const pk_patch **patch);

/* A copy that outlives the original, as a plan's patch does not outlive its plan. */
PK_API pk_status pk_patch_copy(const pk_patch *patch, const pk_patch **copy);

/* Accepts NULL. */
PK_API void pk_patch_destroy(const pk_patch *patch);

PK_API int pk_patch_rank(const pk_patch *patch);

/* Each tap's coordinates from the center: tap_count rows of `rank`. */
PK_API void pk_patch_data_field(const pk_patch *patch, int64_t *coords);

/* Each tap's offset from the center: tap_count of them. */
PK_API void pk_patch_standard_layout_data_field(const pk_patch *patch, int64_t *offsets);

/* Each output's center, in row-major order: output_count offsets. */
PK_API void pk_patch_centers_offsets(const pk_patch *patch, int64_t *offsets);

/* The input offset that each tap of the output at `coords` reads, or PK_DEAD_TAP. */
PK_API pk_status pk_patch_at(const pk_patch *patch, const int64_t *coords, int64_t *offsets);
PK_API pk_status pk_patch_at_hint(const pk_patch *patch, const int64_t *coords, pk_hint hint,
                                  int64_t *offsets);

/* The same for one tap. */
PK_API pk_status pk_patch_global_offset_for(const pk_patch *patch, const int64_t *coords,
                                            int64_t tap, int64_t *offset);

/* Zones are numbered row-major, from 0 to below zone_count. */
PK_API pk_status pk_patch_zone(const pk_patch *patch, int64_t id, pk_zone *zone);

/* Visits the zones that meet a box of outputs, in the order of their ids, each clipped to the box.
 * The box has a range for each axis, and any part of it outside the output is ignored. Both return
 * false when there is no such zone left. */
PK_API bool pk_patch_first_zone(const pk_patch *patch, const pk_range *box, pk_zone *zone);
PK_API bool pk_patch_next_zone(const pk_patch *patch, const pk_range *box, pk_zone *zone);

/* False if no output has all of its taps live. */
PK_API bool pk_patch_valid_zone(const pk_patch *patch, pk_zone *zone);

/* The zone's tap_count live taps: their numbers, and their offsets from the center. Either array
 * may be NULL. */
PK_API void pk_zone_values_offsets(const pk_patch *patch, const pk_zone *zone, int64_t *taps,
                                   int64_t *offsets);

#ifdef __cplusplus
}
#endif
#endif
