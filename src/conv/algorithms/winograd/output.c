/* The output transform: in place along z and y, then along x into the output, with the epilogue. */
#include <string.h>

#include "kernels/elementwise/activate.h"
#include "src/conv/algorithms/broadcast/broadcast.h"
#include "src/conv/algorithms/winograd/guard.h"

/* The line's outputs on an axis that lie in the box. */
static pk_range stored_outputs(const pk_block *block, const pk_tile_line *line, int a) {
    int64_t lattices = block->tilings[a].lattices;
    pk_range wanted = {pk_ceil_div(block->box[a].begin - line->output[a], lattices),
                       pk_ceil_div(block->box[a].end - line->output[a], lattices)};
    return pk_range_clip(wanted, (pk_range){0, pk_line_outputs(block, line, a)});
}

static int64_t offset_of(const pk_view *view, const pk_tile_line *line) {
    return line->batch * view->strides[PK_BATCH] +
           pk_dot(PK_MAX_SPATIAL, line->output, view->strides + PK_SPACE);
}

/* Transforms the products along z or y. From one point of that axis to the next, there are
 * `later` points of the tile. */
static void pass_in_place(const pk_block *block, int a, int64_t later, int64_t tiles,
                          int64_t channels, float *products) {
    if (block->tilings[a].points == 1)
        return;
    int64_t step = later * block->product_point;
    block->problem->kernels->winograd->inverse(
        &(pk_pass){.points = &block->setup->form->points[a],
                   .from = products,
                   .to = products,
                   .channels = channels,
                   .outer = {tiles, block->product_tile, block->product_tile},
                   .inner = {later, block->product_point, block->product_point},
                   .cells = {block->tilings[a].tile, step, step}});
}

/* Sets up the pass along x, for the line's first row. */
static pk_pass finishing_pass(const pk_block *block, const pk_tile_line *line, pk_range channels,
                              const float *products) {
    const pk_tiling *tilings = block->tilings;
    int tile = tilings[PK_X].tile;
    pk_pass pass = {
        .points = &block->setup->form->points[PK_X],
        .from = products,
        .to = pk_view_at(&block->output, offset_of(&block->output, line) + channels.begin),
        .channels = pk_range_size(channels),
        .live = stored_outputs(block, line, PK_X),
        .moves = true,
        .finishes = true,
        .reciprocal = block->blank.reciprocal,
        .shift = block->blank.shift};
    pass.cells = (pk_pass_loop){tile, block->product_point,
                                tilings[PK_X].lattices * block->output.strides[PK_SPACE + PK_X],
                                tilings[PK_X].lattices * block->residual.strides[PK_SPACE + PK_X]};
    pass.outer = (pk_pass_loop){line->tiles, block->product_tile, tile * pass.cells.to,
                                tile * pass.cells.residual};
    pass.inner = (pk_pass_loop){1, tilings[PK_X].points * block->product_point,
                                tilings[PK_Y].lattices * block->output.strides[PK_SPACE + PK_Y],
                                tilings[PK_Y].lattices * block->residual.strides[PK_SPACE + PK_Y]};
    pass.epilogue = pk_epilogue_at(block->problem->filter, block->operands, channels.begin,
                                   offset_of(&block->residual, line) + channels.begin);
    return pass;
}

static float *output_after(const pk_block *block, float *first, int64_t elements) {
    return (float *)((char *)first + elements * pk_view_element(&block->output));
}

static void finish_rows(const pk_block *block, pk_pass pass, int64_t z, pk_range rows) {
    const pk_kernels *kernels = block->problem->kernels;
    int64_t depth = z * block->tilings[PK_Z].lattices;
    pass.from += (z * block->tilings[PK_Y].points + rows.begin) * pass.inner.from;
    pass.to =
        output_after(block, pass.to,
                     depth * block->output.strides[PK_SPACE + PK_Z] + rows.begin * pass.inner.to);
    if (pass.epilogue.residual)
        pass.epilogue.residual +=
            depth * block->residual.strides[PK_SPACE + PK_Z] + rows.begin * pass.inner.residual;
    pass.inner.count = pk_range_size(rows);
    kernels->winograd->inverse(&pass);
    const pk_activation *activation = pass.epilogue.activation;
    for (int64_t i = 0; activation && activation->kind != PK_ACT_CLAMP && i < pass.inner.count; i++)
        kernels->activate->run(activation,
                               pass.to + i * pass.inner.to + pass.live.begin * pass.cells.to, NULL,
                               pass.cells.to, pk_range_size(pass.live), pass.channels);
}

/* The passes along z and y, which touch whole vectors of the products. */
static void transform_outer_axes(const pk_block *block, const pk_tile_line *line, int64_t channels,
                                 float *products) {
    int64_t row = block->tilings[PK_X].points;
    int64_t plane = block->tilings[PK_Y].points * row;
    pk_range depths = stored_outputs(block, line, PK_Z);
    pass_in_place(block, PK_Z, plane, line->tiles, channels, products);
    for (int64_t z = depths.begin; z < depths.end; z++)
        pass_in_place(block, PK_Y, row, line->tiles, channels,
                      products + z * plane * block->product_point);
}

/* The pass along x. With a verdict, the line is one tile. */
static void finish_tiles(const pk_block *block, const pk_tile_line *line, pk_range channels,
                         const float *products, const pk_tile_verdict *verdict) {
    pk_range depths = stored_outputs(block, line, PK_Z);
    pk_range rows = stored_outputs(block, line, PK_Y);
    pk_pass pass = finishing_pass(block, line, channels, products);
    for (int64_t z = depths.begin; z < depths.end; z++)
        for (int64_t y = rows.begin, end = rows.end; y < rows.end; y = end) {
            if (verdict) {
                const uint8_t *silent = verdict->silent + z * block->tilings[PK_Y].tile;
                pass.silent = silent[y];
                for (end = y + 1; end < rows.end && silent[end] == silent[y];)
                    end++;
            }
            finish_rows(block, pass, z, (pk_range){y, end});
        }
}

/* Finishes tiles that passed the screen, in parts whose products stay in L1 between the
 * passes. */
static void finish_clean(const pk_block *block, const pk_tile_line *line, pk_range channels) {
    int64_t points = block->setup->form->point_count;
    int64_t lanes = block->problem->kernels->lanes;
    int64_t room = pk_l1_floats(block->problem) / 2 / points;
    int64_t width = pk_range_size(channels);
    int64_t together = lanes * pk_even_piece(pk_ceil_div(width, lanes), pk_max(1, room / lanes));
    int64_t tiles = pk_even_piece(line->tiles, pk_max(1, room / together));
    for (int64_t tile = 0; tile < line->tiles; tile += tiles) {
        pk_tile_line part = pk_line_part(block, line, tile, tiles);
        for (int64_t done = 0; done < width; done += together) {
            pk_range some = {channels.begin + done,
                             channels.begin + pk_min(width, done + together)};
            float *products = block->products + part.slot * block->product_tile + done;
            transform_outer_axes(block, &part, pk_range_size(some), products);
            finish_tiles(block, &part, some, products, NULL);
        }
    }
}

/* Finds a line's outputs that are to be stored, and returns false if there are none. */
static bool find_outputs(const pk_block *block, const pk_tile_line *line, pk_range channels,
                         pk_box *box, pk_pixels *pixels) {
    int rank = block->problem->rank;
    *box = (pk_box){{{line->batch, line->batch + 1}, channels}};
    for (int given = 0, a = PK_MAX_SPATIAL - rank; given < rank; given++, a++) {
        pk_range stored = stored_outputs(block, line, a);
        int64_t step = pixels->lattices[given] = block->tilings[a].lattices;
        if (pk_range_size(stored) == 0)
            return false;
        box->axes[PK_SPACE + given] = (pk_range){line->output[a] + stored.begin * step,
                                                 line->output[a] + (stored.end - 1) * step + 1};
    }
    return true;
}

void pk_run_directly(const pk_block *block, const pk_tile_line *line, pk_range channels) {
    pk_box box;
    pk_pixels pixels = {0};
    if (find_outputs(block, line, channels, &box, &pixels))
        pk_broadcast_run(block->problem, &block->setup->fallback, block->operands, &box, &pixels,
                         block->fallback);
}

void pk_run_sparse(pk_block *block) {
    if (block->sparse_count == 0)
        return;
    pk_pixels pixels = {{1, 1, 1, 1}, block->sparse, block->sparse_count, .are_sparse = true};
    pk_box box = pk_bounding_box(PK_SPACE + block->problem->rank, pixels.boxes, pixels.box_count);
    pk_broadcast_run(block->problem, &block->setup->fallback, block->operands, &box, &pixels,
                     block->fallback);
    block->sparse_count = 0;
}

void pk_add_sparse(pk_block *block, const pk_tile_line *line) {
    bool is_dilated = false;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        is_dilated |= block->tilings[a].lattices > 1;
    if (is_dilated || block->setup->fallback.most_density == 0) {
        pk_run_directly(block, line, block->channels);
        return;
    }
    block->sparse_count += find_outputs(block, line, block->channels,
                                        &block->sparse[block->sparse_count], &(pk_pixels){0});
    if (block->sparse_count == PK_MOST_SPARSE)
        pk_run_sparse(block);
}

static pk_tile_verdict verdict_of(const pk_block *block, const pk_tile_line *tile,
                                  const pk_channel_set *set) {
    bool doubted = block->doubts[tile->slot] & pk_doubt_bit(set->index);
    return doubted ? pk_judge(block, tile, set) : (pk_tile_verdict){0};
}

/* Finishes one tile, taking together the sets that have the same verdict. If all of them are unsafe
 * it does nothing, and returns false. */
static bool finish_doubted(const pk_block *block, const pk_tile_line *tile, pk_range channels) {
    float *products = block->products + tile->slot * block->product_tile;
    const pk_channel_set *set = block->sets;
    pk_tile_verdict next = verdict_of(block, tile, set);
    for (pk_range some = {channels.begin, channels.begin}; some.end < channels.end;
         some.begin = some.end) {
        pk_tile_verdict verdict = next;
        do {
            some.end = pk_min(set->channels.end, channels.end);
            if (some.end < channels.end)
                next = verdict_of(block, tile, ++set);
        } while (some.end < channels.end && memcmp(&next, &verdict, sizeof next) == 0);
        if (verdict.unsafe && pk_range_size(some) == pk_range_size(channels))
            return false;
        if (some.begin == channels.begin)
            transform_outer_axes(block, tile, pk_range_size(channels), products);
        if (verdict.unsafe)
            pk_run_directly(block, tile, some);
        else
            finish_tiles(block, tile, some, products + some.begin - channels.begin, &verdict);
    }
    return true;
}

void pk_finish_line(const pk_block *block, const pk_tile_line *line, pk_range channels) {
    if (!block->doubts) {
        finish_clean(block, line, channels);
        return;
    }
    const uint64_t *doubts = block->doubts + line->slot;
    int64_t first = 0;
    while (first < line->tiles) {
        int64_t end = first;
        while (end < line->tiles && !doubts[end])
            end++;
        pk_tile_line part = pk_line_part(block, line, first, end - first);
        if (end > first)
            finish_clean(block, &part, channels);
        /* Neighbours that are wholly unsafe are computed together. */
        bool finished = false;
        for (first = end; !finished && end < line->tiles && doubts[end]; end++) {
            part = pk_line_part(block, line, end, 1);
            finished = finish_doubted(block, &part, channels);
        }
        part = pk_line_part(block, line, first, end - finished - first);
        if (part.tiles > 0)
            pk_run_directly(block, &part, channels);
        first = end;
    }
}
