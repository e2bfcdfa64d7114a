/* The input transform: a pass per axis, through buffers that stay in L1. Neighbouring tiles of a
 * line share the passes before the last. */
#include "src/conv/algorithms/winograd/block.h"

/* The cells of one segment of a line. */
typedef struct {
    const char *first; /* cell 0 of every axis, live or not */
    int64_t size;      /* the bytes in an element, which the steps count */
    int64_t steps[PK_MAX_SPATIAL];
    pk_range live[PK_MAX_SPATIAL];
    bool empty;
    bool is_short; /* along x: it has a tap fewer than the transform */
} cells;

static cells find_cells(const pk_block *block, const pk_tile_line *line, const int64_t *segment) {
    cells found = {.live = {{0, 1}, {0, 1}, {0, 1}}};
    int64_t first = pk_line_input(block, line);
    for (int a = PK_MAX_SPATIAL - block->problem->rank; a < PK_MAX_SPATIAL; a++) {
        const pk_tiling *tiling = &block->tilings[a];
        const pk_axis *axis = &tiling->axis;
        int given = a - (PK_MAX_SPATIAL - block->problem->rank);
        pk_segment taps = pk_segment_at(tiling, segment[a]);
        int64_t start = pk_axis_start(axis, line->output[a]) + taps.first * axis->dilation;
        int64_t count = pk_line_outputs(block, line, a) + taps.taps - 1;
        found.live[a] = pk_live_cells(block->operands->patch, given, line->output[a],
                                      tiling->first_tap + taps.first, tiling->cell_step, count);
        found.empty |= pk_range_size(found.live[a]) == 0;
        found.is_short = taps.taps < tiling->taps;
        first += start * block->input.strides[PK_SPACE + a];
        found.steps[a] = tiling->cell_step * block->input.strides[PK_SPACE + a];
    }
    found.size = pk_view_element(&block->input);
    found.first = (const char *)block->input.data + (found.empty ? 0 : first) * found.size;
    return found;
}

/* Transforms the z or the y axis into `buffer`, for the live cells of the other axes, and then
 * points `from` at the result. */
static void outer_pass(const pk_block *block, int a, pk_pass *pass, cells *from, float *buffer) {
    const pk_tiling *tilings = block->tilings;
    int other = PK_Z + PK_Y - a;
    int64_t steps[PK_MAX_SPATIAL] = {[PK_X] = pk_round_up(pass->channels, PK_MAX_LANES)};
    steps[PK_Y] = (block->pass_tiles * tilings[PK_X].tile + tilings[PK_X].taps - 1) * steps[PK_X];
    steps[PK_Z] = tilings[PK_Y].points * steps[PK_Y];
    int64_t row = from->live[other].begin;
    int64_t column = from->live[PK_X].begin;
    pass->points = &block->setup->form->points[a];
    pass->from =
        (const float *)(from->first +
                        (row * from->steps[other] + column * from->steps[PK_X]) * from->size);
    pass->to = buffer + row * steps[other] + column * steps[PK_X];
    pass->outer =
        (pk_pass_loop){pk_range_size(from->live[other]), from->steps[other], steps[other]};
    pass->inner = (pk_pass_loop){pk_range_size(from->live[PK_X]), from->steps[PK_X], steps[PK_X]};
    pass->cells = (pk_pass_loop){0, from->steps[a], steps[a]};
    pass->live = from->live[a];
    block->problem->kernels->winograd->forward(pass);
    pass->widens = pass->is_odd = false;
    from->first = (const char *)buffer;
    from->size = sizeof *buffer;
    from->live[a] = (pk_range){0, tilings[a].points};
    for (int b = PK_Z; b <= PK_X; b++)
        from->steps[b] = steps[b];
}

/* Where the results go: a tile of the block, and an offset within each of its points. */
typedef struct {
    int64_t slot, offset;
    int64_t long_end; /* the offset at which short segments begin */
} target;

static void transform_cells(const pk_block *block, cells from, int64_t tiles, int64_t channels,
                            bool ends, target to) {
    const pk_tiling *tilings = block->tilings;
    pk_pass pass = block->blank;
    pass.channels = channels;
    pass.widens = from.size == 1;
    pass.is_odd &= ends;
    for (int a = PK_Z; a < PK_X; a++)
        if (tilings[a].points > 1 && !from.empty)
            outer_pass(block, a, &pass, &from, block->halfway[a - PK_Z]);
    int tile = tilings[PK_X].tile;
    pass.points = &block->setup->form->points[PK_X];
    pass.from = (const float *)from.first;
    pass.to = block->inputs + to.slot * block->input_tile + to.offset;
    pass.energies =
        block->energies ? block->energies + to.slot * block->input_point + to.offset : NULL;
    pass.energy_step = block->input_point;
    pass.long_channels = to.long_end - to.offset;
    pass.line_gains = block->setup->form->line_gains;
    pass.outer = (pk_pass_loop){tiles, tile * from.steps[PK_X], block->input_tile};
    pass.inner = (pk_pass_loop){(int64_t)tilings[PK_Z].points * tilings[PK_Y].points,
                                from.steps[tilings[PK_Y].points > 1 ? PK_Y : PK_Z],
                                tilings[PK_X].points * block->input_point};
    pass.cells = (pk_pass_loop){tile, from.steps[PK_X], block->input_point};
    pass.live = from.empty ? (pk_range){0, 0} : from.live[PK_X];
    pass.moves = true;
    block->problem->kernels->winograd->forward(&pass);
}

/* The cells of `tiles` tiles of a line, from that one on. */
static cells piece_of(const pk_block *block, const cells *whole, int64_t tile, int64_t tiles) {
    const pk_tiling *row = &block->tilings[PK_X];
    int64_t skipped = tile * row->tile;
    cells piece = *whole;
    piece.first += skipped * piece.steps[PK_X] * piece.size;
    piece.live[PK_X] = pk_range_clip(
        (pk_range){whole->live[PK_X].begin - skipped, whole->live[PK_X].end - skipped},
        (pk_range){0, tiles * row->tile + row->taps - 1});
    piece.empty |= pk_range_size(piece.live[PK_X]) == 0;
    return piece;
}

static void transform_piece(const pk_block *block, cells piece, int64_t tiles, int64_t channels,
                            target to) {
    for (int64_t channel = 0; channel < channels; channel += block->pass_channels) {
        transform_cells(block, piece, tiles, pk_min(block->pass_channels, channels - channel),
                        channel + block->pass_channels >= channels,
                        (target){to.slot, to.offset + channel, to.long_end});
        piece.first += block->pass_channels * pk_channel_elements(block) * piece.size;
    }
}

/* Transforms segments that are neighbours in the input. Where their live cells are the same, one
 * pass takes them all, as if they were more channels. */
static void transform_segments(const pk_block *block, const pk_tile_line *line, const cells *wholes,
                               int64_t count, target to) {
    int64_t channels = pk_range_size(block->groups) * block->problem->filter->inputs;
    to.long_end = INT32_MAX;
    for (int64_t i = count - 1; i >= 0 && wholes[i].is_short; i--)
        to.long_end = to.offset + i * block->segment_pitch;
    int64_t together = pk_even_piece(line->tiles, block->pass_tiles);
    for (int64_t tile = 0; tile < line->tiles; tile += together, to.slot += together) {
        int64_t tiles = pk_min(together, line->tiles - tile);
        cells first = piece_of(block, wholes, tile, tiles);
        pk_range live = first.live[PK_X];
        pk_range last =
            count > 1 ? piece_of(block, &wholes[count - 1], tile, tiles).live[PK_X] : live;
        bool alike = last.begin == live.begin && last.end == live.end;
        transform_piece(block, first, tiles, alike ? count * channels : channels, to);
        for (int64_t i = 1; !alike && i < count; i++)
            transform_piece(block, piece_of(block, &wholes[i], tile, tiles), tiles, channels,
                            (target){to.slot, to.offset + i * block->segment_pitch, to.long_end});
    }
}

void pk_transform_input(const pk_block *block, const pk_tile_line *line) {
    const pk_tiling *row = &block->tilings[PK_X];
    bool dense = block->input.strides[PK_SPACE + PK_X] ==
                     block->segment_pitch * pk_channel_elements(block) &&
                 !block->blank.is_odd;
    int64_t joined = dense ? pk_joined_phases(block->problem, row->phases, row->pieces) : 1;
    pk_range all[PK_MAX_SPATIAL];
    int64_t segment[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        all[a] = (pk_range){0, pk_segments(&block->tilings[a])};
    target to = {line->slot, 0};
    do {
        cells wholes[PK_MOST_JOINED];
        wholes[0] = find_cells(block, line, segment);
        for (int64_t i = 1; i < joined; i++) {
            segment[PK_X]++;
            wholes[i] = find_cells(block, line, segment);
        }
        transform_segments(block, line, wholes, joined, to);
        to.offset += joined * block->segment_pitch;
    } while (pk_next_point(PK_MAX_SPATIAL, all, segment));
}
