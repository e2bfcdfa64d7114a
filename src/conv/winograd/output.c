/* The output transform: in place along z and y, then along x into the output, with the epilogue. */
#include "kernels/activate.h"
#include "src/conv/algorithms/broadcast/broadcast.h"
#include "src/conv/cost.h"
#include "src/conv/winograd/block.h"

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

/* With a verdict, the strip is one tile. */
static void transform_tiles(const pk_block *block, const pk_strip *strip, pk_range channels,
                            float *products, const pk_tile_verdict *verdict) {
    const pk_tiling *tilings = block->tilings;
    int64_t row = tilings[PK_X].points;
    int64_t plane = tilings[PK_Y].points * row;
    pk_range depths = stored_outputs(block, strip, PK_Z);
    pk_range rows = stored_outputs(block, strip, PK_Y);
    pk_pass pass = finishing_pass(block, strip, channels, products);
    pass_in_place(block, PK_Z, plane, strip->tiles, pass.channels, products);
    for (int64_t z = depths.begin; z < depths.end; z++) {
        pass_in_place(block, PK_Y, row, strip->tiles, pass.channels,
                      products + z * plane * block->product_point);
        if (!verdict)
            finish_rows(block, pass, z, rows);
        for (int64_t y = rows.begin; verdict && y < rows.end; y++) {
            pass.silent = verdict->silent[z * tilings[PK_Y].tile + y];
            finish_rows(block, pass, z, (pk_range){y, y + 1});
        }
    }
}

void pk_transform_output(const pk_block *block, const pk_strip *strip, pk_range channels) {
    int64_t points = block->setup->form->point_count;
    int64_t lanes = block->problem->kernels->lanes;
    int64_t room = pk_l1_floats() / 2 / points;
    int64_t width = pk_range_size(channels);
    int64_t together = lanes * pk_even_piece(pk_ceil_div(width, lanes), pk_max(1, room / lanes));
    int64_t tiles = strip->doubtful ? 1 : pk_even_piece(strip->tiles, pk_max(1, room / together));
    for (int64_t tile = 0; tile < strip->tiles; tile += tiles) {
        pk_strip part = pk_strip_part(block, strip, tile, tiles);
        const pk_tile_verdict *verdict = strip->doubtful ? &block->verdicts[part.slot] : NULL;
        for (int64_t done = 0; done < width && !(verdict && verdict->unsafe); done += together) {
            int64_t first = channels.begin + done;
            transform_tiles(block, &part, (pk_range){first, pk_min(channels.end, first + together)},
                            block->products + part.slot * block->product_tile + done, verdict);
        }
    }
}

/* A strip's lattice is a problem of its own, with the dilation as a stride. */
static void run_directly(const pk_block *block, const pk_strip *strip) {
    pk_problem problem = *block->problem;
    pk_operands operands = *block->operands;
    pk_box box = {{{strip->batch, strip->batch + 1}, block->channels}};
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

void pk_redo_unsafe(const pk_block *block, const pk_strip *strip) {
    const pk_tile_verdict *verdicts = block->verdicts + strip->slot;
    for (int64_t first = 0; strip->doubtful && first < strip->tiles; first++) {
        int64_t count = 0;
        while (first + count < strip->tiles && verdicts[first + count].unsafe)
            count++;
        pk_strip unsafe = pk_strip_part(block, strip, first, count);
        if (count > 0)
            run_directly(block, &unsafe);
        first += count;
    }
}
