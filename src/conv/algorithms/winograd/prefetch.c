/* Prefetching a block's inputs and outputs. The transforms do too little work to hide a trip to L3
 * or memory, so it is done during the GEMMs. */
#include "src/conv/algorithms/winograd/block.h"

/* Lists the rows of the input that a line reads, or those of the output that it writes. Returns
 * their bytes. */
static int64_t add_rows(pk_block *block, const pk_tile_line *line, const pk_view *view) {
    const pk_tiling *tilings = block->tilings;
    pk_range cells[PK_MAX_SPATIAL];
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        int64_t last = (pk_line_outputs(block, line, a) - 1) * tilings[a].lattices;
        cells[a] = (pk_range){line->output[a], line->output[a] + last + 1};
        if (view == &block->input)
            cells[a] = pk_axis_inputs(&tilings[a].axis, cells[a]);
    }
    const int64_t *strides = view->strides + PK_SPACE;
    int64_t corner = line->batch * view->strides[PK_BATCH] + cells[PK_W].begin * strides[PK_W] +
                     cells[PK_X].begin * strides[PK_X];
    int64_t bytes = pk_range_size(cells[PK_X]) * strides[PK_X] * pk_view_element(view);
    const pk_bytes *start = block->wanted_end;
    const pk_bytes *limit = bytes > 0 ? block->wanted + PK_MOST_WANTED : start;
    for (int64_t z = cells[PK_Z].begin; z < cells[PK_Z].end; z += tilings[PK_Z].lattices)
        for (int64_t y = cells[PK_Y].begin; y < cells[PK_Y].end; y += tilings[PK_Y].lattices) {
            int64_t row = corner + z * strides[PK_Z] + y * strides[PK_Y];
            if (block->wanted_end < limit)
                *block->wanted_end++ = (pk_bytes){pk_view_at(view, row), bytes};
        }
    return (block->wanted_end - start) * bytes;
}

/* Moves to the next line of the box, of at most `most` tiles, in the order that undilated tiles
 * are taken in. Returns false after the last. */
static bool advance(const pk_block *block, pk_tile_line *line, int64_t most) {
    const pk_tiling *tilings = block->tilings;
    int a = PK_X;
    line->output[PK_X] += line->tiles * tilings[PK_X].tile;
    for (; a > PK_W && line->output[a] >= block->box[a].end; a--) {
        line->output[a] = pk_round_down(block->box[a].begin, tilings[a].tile);
        line->output[a - 1] += tilings[a - 1].tile;
    }
    line->tiles =
        pk_min(most, pk_ceil_div(block->box[PK_X].end - line->output[PK_X], tilings[PK_X].tile));
    return line->output[a] < block->box[a].end;
}

void pk_list_wanted(pk_block *block, int64_t calls) {
    const pk_filter *filter = block->problem->filter;
    int64_t total = 0;
    block->wanted_next = block->wanted_end = block->wanted;
    if (filter->groups > 1 || block->tilings[PK_X].lattices > 1)
        return;
    pk_tile_line line = block->lines[block->line_count - 1];
    bool reads =
        block->input.strides[PK_SPACE + PK_X] == filter->inputs * pk_channel_elements(block);
    bool writes = block->output.strides[PK_SPACE + PK_X] == pk_range_size(block->channels);
    for (int64_t i = 0; writes && i < block->line_count; i++)
        total += add_rows(block, &block->lines[i], &block->output);
    for (int64_t left = block->tiles; reads && left > 0 && advance(block, &line, left);
         left -= line.tiles)
        total += add_rows(block, &line, &block->input);
    block->burst_bytes =
        total / pk_max(1, calls - (block->wanted_end - block->wanted) / 2) + PK_CACHE_LINE;
}

pk_bytes pk_next_burst(pk_block *block) {
    if (block->wanted_next == block->wanted_end)
        return (pk_bytes){0};
    pk_bytes *rest = block->wanted_next;
    pk_bytes burst = {rest->first, pk_min(rest->count, block->burst_bytes)};
    *rest = (pk_bytes){rest->first + burst.count, rest->count - burst.count};
    block->wanted_next += rest->count == 0;
    return burst;
}
