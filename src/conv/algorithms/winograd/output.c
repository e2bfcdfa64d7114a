/* The output transform: in place along z and y, then along x into the output, with the epilogue. */
#include <string.h>

#include "kernels/elementwise/activate.h"
#include "src/conv/algorithms/broadcast/broadcast.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/winograd/guard.h"

/* The strip's outputs on an axis that lie in the box. */
static pk_range stored_outputs(const pk_block *block, const pk_strip *strip, int a) {
    int64_t lattices = block->tilings[a].lattices;
    pk_range wanted = {pk_ceil_div(block->box[a].begin - strip->output[a], lattices),
                       pk_ceil_div(block->box[a].end - strip->output[a], lattices)};
    return pk_range_clip(wanted, (pk_range){0, pk_strip_outputs(block, strip, a)});
}

static int64_t offset_of(const pk_lifted *view, const pk_strip *strip) {
    return strip->batch * view->batch + pk_dot(PK_MAX_SPATIAL, strip->output, view->strides);
}

/* Transforms the lines of one outer axis, whose points are `later` points apart. */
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

/* The last pass, for the strip's first row. */
static pk_pass finishing_pass(const pk_block *block, const pk_strip *strip, pk_range channels,
                              const float *products) {
    const pk_tiling *tilings = block->tilings;
    int tile = tilings[PK_X].tile;
    pk_pass pass = {.points = &block->setup->form->points[PK_X],
                    .from = products,
                    .to = pk_view_at(&block->operands->output,
                                     offset_of(&block->output, strip) + channels.begin),
                    .channels = pk_range_size(channels),
                    .live = stored_outputs(block, strip, PK_X),
                    .moves = true,
                    .finishes = true};
    pass.cells = (pk_pass_loop){tile, block->product_point,
                                tilings[PK_X].lattices * block->output.strides[PK_X],
                                tilings[PK_X].lattices * block->residual.strides[PK_X]};
    pass.outer = (pk_pass_loop){strip->tiles, block->product_tile, tile * pass.cells.to,
                                tile * pass.cells.residual};
    pass.inner = (pk_pass_loop){1, tilings[PK_X].points * block->product_point,
                                tilings[PK_Y].lattices * block->output.strides[PK_Y],
                                tilings[PK_Y].lattices * block->residual.strides[PK_Y]};
    pass.epilogue = pk_epilogue_at(block->problem->filter, block->operands, channels.begin,
                                   offset_of(&block->residual, strip) + channels.begin);
    return pass;
}

static void finish_rows(const pk_block *block, pk_pass pass, int64_t z, pk_range rows) {
    const pk_kernels *kernels = block->problem->kernels;
    int64_t depth = z * block->tilings[PK_Z].lattices;
    pass.from += (z * block->tilings[PK_Y].points + rows.begin) * pass.inner.from;
    pass.to += depth * block->output.strides[PK_Z] + rows.begin * pass.inner.to;
    if (pass.epilogue.residual)
        pass.epilogue.residual +=
            depth * block->residual.strides[PK_Z] + rows.begin * pass.inner.residual;
    pass.inner.count = pk_range_size(rows);
    kernels->winograd->inverse(&pass);
    const pk_activation *activation = pass.epilogue.activation;
    for (int64_t i = 0; activation && activation->kind != PK_ACT_CLAMP && i < pass.inner.count; i++)
        kernels->activate->run(activation,
                               pass.to + i * pass.inner.to + pass.live.begin * pass.cells.to, NULL,
                               pass.cells.to, pk_range_size(pass.live), pass.channels);
}

/* The passes along z and y, which touch whole vectors of the products. */
static void transform_outer_axes(const pk_block *block, const pk_strip *strip, int64_t channels,
                                 float *products) {
    int64_t row = block->tilings[PK_X].points;
    int64_t plane = block->tilings[PK_Y].points * row;
    pk_range depths = stored_outputs(block, strip, PK_Z);
    pass_in_place(block, PK_Z, plane, strip->tiles, channels, products);
    for (int64_t z = depths.begin; z < depths.end; z++)
        pass_in_place(block, PK_Y, row, strip->tiles, channels,
                      products + z * plane * block->product_point);
}

/* The pass along x. With a verdict, the strip is one tile. */
static void finish_tiles(const pk_block *block, const pk_strip *strip, pk_range channels,
                         const float *products, const pk_tile_verdict *verdict) {
    pk_range depths = stored_outputs(block, strip, PK_Z);
    pk_range rows = stored_outputs(block, strip, PK_Y);
    pk_pass pass = finishing_pass(block, strip, channels, products);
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

/* Tiles that passed the screen, in parts whose products stay in L1 between the passes. */
static void finish_clean(const pk_block *block, const pk_strip *strip, pk_range channels) {
    int64_t points = block->setup->form->point_count;
    int64_t lanes = block->problem->kernels->lanes;
    int64_t room = pk_l1_floats() / 2 / points;
    int64_t width = pk_range_size(channels);
    int64_t together = lanes * pk_even_piece(pk_ceil_div(width, lanes), pk_max(1, room / lanes));
    int64_t tiles = pk_even_piece(strip->tiles, pk_max(1, room / together));
    for (int64_t tile = 0; tile < strip->tiles; tile += tiles) {
        pk_strip part = pk_strip_part(block, strip, tile, tiles);
        for (int64_t done = 0; done < width; done += together) {
            pk_range some = {channels.begin + done,
                             channels.begin + pk_min(width, done + together)};
            float *products = block->products + part.slot * block->product_tile + done;
            transform_outer_axes(block, &part, pk_range_size(some), products);
            finish_tiles(block, &part, some, products, NULL);
        }
    }
}

/* A strip's lattice is a problem of its own, with the dilation as a stride. */
void pk_run_directly(const pk_block *block, const pk_strip *strip, pk_range channels) {
    pk_problem problem = *block->problem;
    pk_operands operands = *block->operands;
    pk_box box = {{{strip->batch, strip->batch + 1}, channels}};
    for (int given = 0, a = PK_MAX_SPATIAL - problem.rank; given < problem.rank; given++, a++) {
        pk_axis *axis = &problem.axes[given];
        int64_t lattices = block->tilings[a].lattices;
        axis->pad_before -= strip->output[a] * axis->stride;
        axis->stride *= lattices;
        axis->output = pk_strip_outputs(block, strip, a);
        box.axes[PK_SPACE + given] = stored_outputs(block, strip, a);
        operands.output.offset += strip->output[a] * block->output.strides[a];
        operands.residual.offset += strip->output[a] * block->residual.strides[a];
        operands.output.strides[PK_SPACE + given] *= lattices;
        operands.residual.strides[PK_SPACE + given] *= lattices;
    }
    pk_broadcast_run(&problem, &block->setup->fallback, &operands, &box, block->fallback);
}

static pk_tile_verdict verdict_of(const pk_block *block, const pk_strip *tile,
                                  const pk_channel_set *set) {
    bool doubted = block->doubts[tile->slot] & pk_doubt_bit(set->index);
    return doubted ? pk_judge(block, tile, set) : (pk_tile_verdict){0};
}

/* Finishes one tile, taking together the sets that have the same verdict. If all of them are unsafe
 * it does nothing, and returns false. */
static bool finish_doubted(const pk_block *block, const pk_strip *tile, pk_range channels) {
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

void pk_finish_strip(const pk_block *block, const pk_strip *strip, pk_range channels) {
    const uint64_t *doubts = block->doubts + strip->slot;
    int64_t first = 0;
    while (first < strip->tiles) {
        int64_t end = first;
        while (end < strip->tiles && !doubts[end])
            end++;
        pk_strip part = pk_strip_part(block, strip, first, end - first);
        if (end > first)
            finish_clean(block, &part, channels);
        /* Neighbours that are wholly unsafe are computed together. */
        bool finished = false;
        for (first = end; !finished && end < strip->tiles && doubts[end]; end++) {
            part = pk_strip_part(block, strip, end, 1);
            finished = finish_doubted(block, &part, channels);
        }
        part = pk_strip_part(block, strip, first, end - finished - first);
        if (part.tiles > 0)
            pk_run_directly(block, &part, channels);
        first = end;
    }
}
