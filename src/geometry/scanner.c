#include "patchkern/scanner.h"

#include "src/geometry/patch.h"

bool pk_scanner_start(pk_scanner *scanner, const pk_patch *patch) {
    *scanner = (pk_scanner){.patch = patch};
    if (patch->zone_count > 0)
        pk_zone_fill(patch, &scanner->zone);
    return patch->zone_count > 0;
}

static void step(pk_scanner *scanner, int a, int64_t by) {
    const pk_patch *patch = scanner->patch;
    scanner->output_coords[a] += by;
    scanner->input_coords[a] += by * patch->spec.window.stride[a];
    scanner->output_offset += by * patch->output_storage_strides[a];
    scanner->input_center_offset += by * patch->op_strides_times_input_storage_strides[a];
}

bool pk_scanner_next(pk_scanner *scanner) {
    const pk_patch *patch = scanner->patch;
    pk_zone *zone = &scanner->zone;
    int last = patch->spec.rank - 1;
    int a = last;
    while (a >= 0 && scanner->output_coords[a] + 1 >= patch->output_shape[a])
        a--;
    if (a < 0 || patch->zone_count == 0)
        return false;
    step(scanner, a, 1);
    bool leaves = scanner->output_coords[a] == zone->output_ranges[a].end;
    zone->coords[a] += leaves;
    for (int later = a + 1; later <= last; later++) {
        step(scanner, later, -scanner->output_coords[later]);
        zone->coords[later] = 0;
    }
    if (leaves || a < last)
        pk_zone_fill(patch, zone);
    return true;
}

void pk_scanner_valid_offsets(const pk_scanner *scanner, int64_t *taps, int64_t *offsets) {
    pk_patch_list_taps(scanner->patch, scanner->zone.tap_ranges, scanner->input_center_offset, taps,
                       offsets);
}

void pk_patch_visit_output(const pk_patch *patch, void (*visit)(void *, const pk_scanner *),
                           void *user) {
    pk_scanner scanner;
    for (bool more = pk_scanner_start(&scanner, patch); more; more = pk_scanner_next(&scanner))
        visit(user, &scanner);
}

static int inner_axis(const pk_patch *patch, const pk_zone *zone) {
    const int64_t *strides = patch->output_storage_strides;
    int best = patch->spec.rank - 1;
    for (int a = best - 1; a >= 0; a--)
        if (zone->output_shape[a] > 1 &&
            (zone->output_shape[best] == 1 || pk_abs(strides[a]) < pk_abs(strides[best])))
            best = a;
    return best;
}

static void locate(pk_zone_scanner *scanner) {
    const pk_patch *patch = scanner->patch;
    int rank = patch->spec.rank;
    scanner->output_offset = pk_dot(rank, scanner->output_coords, patch->output_storage_strides);
    scanner->input_center_offset = pk_center(patch, rank, scanner->output_coords);
}

void pk_zone_scanner_start(pk_zone_scanner *scanner, const pk_patch *patch, const pk_zone *zone) {
    int a = inner_axis(patch, zone);
    *scanner = (pk_zone_scanner){
        .patch = patch,
        .zone = *zone,
        .inner_loop_axis = a,
        .inner_loop_output_range = zone->output_ranges[a],
        .inner_loop_len = zone->output_shape[a],
        .inner_loop_output_stride = patch->output_storage_strides[a],
        .inner_loop_input_full_stride = patch->op_strides_times_input_storage_strides[a],
    };
    pk_zone_scanner_reset(scanner);
}

void pk_zone_scanner_reset(pk_zone_scanner *scanner) {
    pk_first_point(scanner->patch->spec.rank, scanner->zone.output_ranges, scanner->output_coords);
    locate(scanner);
}

bool pk_zone_scanner_next_line(pk_zone_scanner *scanner) {
    pk_zone starts = scanner->zone;
    pk_range *line = &starts.output_ranges[scanner->inner_loop_axis];
    line->end = line->begin + 1;
    scanner->output_coords[scanner->inner_loop_axis] = line->begin;
    bool more =
        pk_next_point(scanner->patch->spec.rank, starts.output_ranges, scanner->output_coords);
    locate(scanner);
    return more;
}

bool pk_zone_scanner_next(pk_zone_scanner *scanner) {
    if (++scanner->output_coords[scanner->inner_loop_axis] == scanner->inner_loop_output_range.end)
        return pk_zone_scanner_next_line(scanner);
    scanner->output_offset += scanner->inner_loop_output_stride;
    scanner->input_center_offset += scanner->inner_loop_input_full_stride;
    return true;
}

void pk_zone_visit_output(const pk_patch *patch, const pk_zone *zone,
                          void (*visit)(void *, const pk_zone_scanner *), void *user) {
    pk_zone_scanner scanner;
    pk_zone_scanner_start(&scanner, patch, zone);
    do
        visit(user, &scanner);
    while (pk_zone_scanner_next(&scanner));
}
