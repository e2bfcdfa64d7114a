#include "output/zones.h"

#include <stdio.h>
#include <stdlib.h>

#include "output/grid.h"

enum { MOST_LISTED = 27, MOST_COLUMNS = 34, MOST_ROWS = 14, MOST_TAPS = 1 << 20 };

static text join(int count, const int64_t *values) {
    text made = {0};
    for (int i = 0; i < count; i++)
        append(&made, "%s%" PRId64, i ? ", " : "", values[i]);
    return made;
}

static text join_ranges(int count, const pk_range *ranges) {
    text made = {0};
    for (int i = 0; i < count; i++)
        append(&made, "%s%" PRId64 "..%" PRId64, i ? " x " : "", ranges[i].begin, ranges[i].end);
    return made;
}

static void print_rest(int64_t count, const char *what) {
    if (count > MOST_LISTED)
        printf("and %" PRId64 " more %s\n", count - MOST_LISTED, what);
}

static void print_data_field(const pk_patch *patch) {
    int rank = pk_patch_rank(patch);
    if (patch->tap_count > MOST_TAPS)
        return;
    int64_t *coords = allocate((size_t)patch->tap_count * (size_t)rank, sizeof *coords);
    int64_t *offsets = allocate((size_t)patch->tap_count, sizeof *offsets);
    pk_patch_data_field(patch, coords);
    pk_patch_standard_layout_data_field(patch, offsets);
    grid table = new_grid("Data field: each tap from the center", 0, "tap\tcoordinates\toffset");
    for (int tap = 0; tap < patch->tap_count && tap < MOST_LISTED; tap++) {
        add_cell(&table, text_of("%d", tap));
        add_cell(&table, join(rank, coords + tap * rank));
        add_cell(&table, join(1, offsets + tap));
    }
    print_grid(table);
    print_rest(patch->tap_count, "taps");
    free(coords);
    free(offsets);
}

static char mark_of(const pk_patch *patch, int64_t zone) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return zone == patch->valid_zone_id ? '.' : letters[zone % (COUNT_OF(letters) - 1)];
}

static void print_zones(const pk_patch *patch) {
    int rank = pk_patch_rank(patch);
    grid table = new_grid("Zones: boxes of outputs that share their live taps", 4,
                          "zone\tmark\toutputs\tlive taps\ttaps\tpoints");
    for (int id = 0; id < patch->zone_count && id < MOST_LISTED; id++) {
        pk_zone zone;
        require(pk_patch_zone(patch, id, &zone));
        int64_t points = 1;
        for (int a = 0; a < rank; a++)
            points *= zone.output_shape[a];
        add_cell(&table, text_of("%d%s", id, zone.valid ? " valid" : ""));
        add_cell(&table, text_of("%c", mark_of(patch, id)));
        add_cell(&table, join_ranges(rank, zone.output_ranges));
        add_cell(&table, join_ranges(rank, zone.tap_ranges));
        add_cell(&table, join(1, &zone.tap_count));
        add_cell(&table, join(1, &points));
    }
    print_grid(table);
    print_rest(patch->zone_count, "zones");
}

static int64_t cells_of(const pk_region *region, int64_t cap) {
    int64_t size = region->outputs.end - region->outputs.begin;
    return size < cap ? size : cap;
}

/* The most cells that one region may take, for an axis to fit `room`. */
static int64_t cap_for(const pk_patch *patch, int axis, int64_t room) {
    for (int64_t cap = room; cap > 1; cap--) {
        int64_t cells = 0;
        for (int64_t r = 0; r < patch->region_counts[axis]; r++)
            cells += cells_of(&patch->regions[axis][r], cap);
        if (cells <= room)
            return cap;
    }
    return 1;
}

/* One row of the output, whose first zone is `first`. */
static void draw_row(const pk_patch *patch, int64_t first) {
    int axis = pk_patch_rank(patch) - 1;
    int64_t cap = cap_for(patch, axis, MOST_COLUMNS);
    for (int64_t r = 0; r < patch->region_counts[axis] && r < MOST_COLUMNS; r++)
        for (int64_t cell = cells_of(&patch->regions[axis][r], cap); cell > 0; cell--)
            printf(" %c", mark_of(patch, first + r));
    puts(patch->region_counts[axis] > MOST_COLUMNS ? " >" : "");
}

static void draw_zones(const pk_patch *patch) {
    int rank = pk_patch_rank(patch);
    int64_t plane = 0;
    for (int a = 0; a < rank - 2; a++)
        plane += patch->region_counts[a] / 2 * patch->zone_strides[a];
    printf("\n%s, with long regions shortened; dots need no checks\n",
           rank > 2 ? "An inner plane of the output" : "The output");
    if (rank == 1) {
        draw_row(patch, 0);
        return;
    }
    int axis = rank - 2;
    int64_t cap = cap_for(patch, axis, MOST_ROWS);
    for (int64_t r = 0; r < patch->region_counts[axis] && r < MOST_COLUMNS; r++) {
        const pk_region *region = &patch->regions[axis][r];
        for (int64_t cell = 0; cell < cells_of(region, cap); cell++) {
            printf("%6s", cell ? "" : join(1, &region->outputs.begin).chars);
            draw_row(patch, plane + r * patch->zone_strides[axis]);
        }
    }
    if (patch->region_counts[axis] > MOST_COLUMNS)
        puts("       v");
}

void print_patch(const pk_patch *patch) {
    int rank = pk_patch_rank(patch);
    printf("padding         before %s; after %s\n", join(rank, patch->pad_before).chars,
           join(rank, patch->pad_after).chars);
    printf("input strides   %s\n", join(rank, patch->input_storage_strides).chars);
    printf("output strides  %s\n", join(rank, patch->output_storage_strides).chars);
    printf("center steps    %s\n", join(rank, patch->op_strides_times_input_storage_strides).chars);
    printf("zones           %s\n", join_sizes(rank, patch->region_counts).chars);
    printf("zone strides    %s\n", join(rank, patch->zone_strides).chars);
    printf("valid zone      %s\n",
           patch->valid_zone_id < 0 ? "none" : join_ranges(rank, patch->valid_output_zone).chars);
    print_data_field(patch);
    print_zones(patch);
    draw_zones(patch);
}
