/* Prefetching a block's inputs and outputs. The transforms do too little work to hide a trip to L3
 * or memory, so it is done during the GEMMs. */
#include "src/conv/algorithms/winograd/block.h"

/* Adds some rows of a plane, each of `cells` whole pixels, and returns their bytes. */
static int64_t add_rows(pk_block *block, const pk_view *view, int64_t plane, pk_range rows,
                        int64_t row_step, pk_range cells) {
    int64_t bytes = pk_range_size(cells) * view->strides[PK_SPACE + PK_X] * (int64_t)sizeof(float);
    int64_t total = 0;
    for (int64_t row = rows.begin; bytes > 0 && row < rows.end; row += row_step) {
        if (block->wanted_end == block->wanted + PK_MOST_WANTED)
            break;
        const float *first =
            (const float *)view->data + (plane + row * view->strides[PK_SPACE + PK_Y] +
                                         cells.begin * view->strides[PK_SPACE + PK_X]);
        *block->wanted_end++ = (pk_bytes){(const char *)first, bytes};
        total += bytes;
    }
    return total;
}

static pk_range outputs_on(const pk_block *block, const pk_tile_line *line, int a) {
    int64_t last = (pk_line_outputs(block, line, a) - 1) * block->tilings[a].lattices;
    return (pk_range){line->output[a], line->output[a] + last + 1};
}

static int64_t add_outputs(pk_block *block, const pk_tile_line *line, const pk_view *view) {
    pk_range planes = outputs_on(block, line, PK_Z);
    int64_t image = view->offset + line->batch * view->strides[PK_BATCH] +
                    line->output[PK_W] * view->strides[PK_SPACE + PK_W];
    int64_t total = 0;
    for (int64_t z = planes.begin; z < planes.end; z += block->tilings[PK_Z].lattices)
        total += add_rows(block, view, image + z * view->strides[PK_SPACE + PK_Z],
                          outputs_on(block, line, PK_Y), block->tilings[PK_Y].lattices,
                          outputs_on(block, line, PK_X));
    return total;
}

static pk_range inputs_on(const pk_block *block, const pk_tile_line *line, int a) {
    const pk_axis *axis = &block->tilings[a].axis;
    return pk_range_clip(pk_axis_reach(axis, outputs_on(block, line, a)),
                         (pk_range){0, axis->input});
}

static int64_t add_inputs(pk_block *block, const pk_tile_line *line) {
    const pk_view *view = &block->input;
    pk_range planes = inputs_on(block, line, PK_Z);
    int64_t image = view->offset + line->batch * view->strides[PK_BATCH] +
                    inputs_on(block, line, PK_W).begin * view->strides[PK_SPACE + PK_W];
    int64_t total = 0;
    for (int64_t z = planes.begin; z < planes.end; z += block->tilings[PK_Z].lattices)
        total += add_rows(block, view, image + z * view->strides[PK_SPACE + PK_Z],
                          inputs_on(block, line, PK_Y), block->tilings[PK_Y].lattices,
                          inputs_on(block, line, PK_X));
    return total;
}

/* Moves to the line that follows in the box, as it does without dilation. */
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
    bool reads = block->input.strides[PK_SPACE + PK_X] == filter->inputs;
    bool writes = block->output.strides[PK_SPACE + PK_X] == pk_range_size(block->channels);
    for (int64_t i = 0; writes && i < block->line_count; i++)
        total += add_outputs(block, &block->lines[i], &block->output);
    for (int64_t left = block->tiles; reads && left > 0 && advance(block, &line, left);
         left -= line.tiles)
        total += add_inputs(block, &line);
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
