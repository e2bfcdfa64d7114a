/* Walking the outputs of a patch, or of one zone. Scanners are plain values that allocate nothing;
 * their patch must outlive them. */
#ifndef PATCHKERN_SCANNER_H
#define PATCHKERN_SCANNER_H

#include "patch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Visits every output in row-major order, from zone to zone. */
typedef struct pk_scanner {
    const pk_patch *patch;
    int64_t output_coords[PK_MAX_SPATIAL], output_offset;
    int64_t input_coords[PK_MAX_SPATIAL], input_center_offset; /* of the center */
    pk_zone zone; /* the current one, with its id, its coords and its count of live taps */
} pk_scanner;

/* Both return false when there is no output to stand on. */
PK_API bool pk_scanner_start(pk_scanner *scanner, const pk_patch *patch);
PK_API bool pk_scanner_next(pk_scanner *scanner);

/* The numbers of the live taps, and the input offsets that they read. Either may be NULL. */
PK_API void pk_scanner_valid_offsets(const pk_scanner *scanner, int64_t *taps, int64_t *offsets);

PK_API void pk_patch_visit_output(const pk_patch *patch,
                                  void (*visit)(void *user, const pk_scanner *scanner), void *user);

/* Visits one zone, a line at a time. Lines run along the axis whose outputs are nearest in memory,
 * of those on which the zone has more than one; the other axes advance in row-major order. */
typedef struct pk_zone_scanner {
    const pk_patch *patch;
    pk_zone zone;
    int inner_loop_axis;
    pk_range inner_loop_output_range;
    int64_t inner_loop_len;
    int64_t inner_loop_output_stride, inner_loop_input_full_stride; /* steps along a line */
    int64_t output_coords[PK_MAX_SPATIAL], output_offset;
    int64_t input_center_offset;
} pk_zone_scanner;

/* Both stand on the zone's first output. */
PK_API void pk_zone_scanner_start(pk_zone_scanner *scanner, const pk_patch *patch,
                                  const pk_zone *zone);
PK_API void pk_zone_scanner_reset(pk_zone_scanner *scanner);

/* To the next output, or the start of the next line. False after the last. */
PK_API bool pk_zone_scanner_next(pk_zone_scanner *scanner);
PK_API bool pk_zone_scanner_next_line(pk_zone_scanner *scanner);

PK_API void pk_zone_visit_output(const pk_patch *patch, const pk_zone *zone,
                                 void (*visit)(void *user, const pk_zone_scanner *scanner),
                                 void *user);

#ifdef __cplusplus
}
#endif
#endif
