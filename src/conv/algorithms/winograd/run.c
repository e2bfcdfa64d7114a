/* Running Winograd on a box: its tiles are gathered into blocks, and each block goes
 * through all three steps while it is in the cache. */
#include "src/base/memory.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/winograd/guard.h"

/* Sizes the passes of the input transform to fit L1, for tiles of that many rows of points.
 * Returns the floats in a buffer between two passes. */
static int64_t size_passes(pk_block *block, int64_t rows) {
    const pk_tiling *row = &block->tilings[PK_X];
    int64_t room = pk_l1_floats(block->problem) * 2 / 5 / rows;
    int64_t lines = pk_ceil_div(block->segment_pitch, PK_LINE_FLOATS);
    if (rows == 1) {
        block->pass_channels = block->segment_pitch;
        block->pass_tiles = block->setup->tiles;
        return 0;
    }
    block->pass_channels =
        PK_LINE_FLOATS * pk_even_piece(lines, pk_clamp(room / row->points / PK_LINE_FLOATS, 1, 4));
    block->pass_tiles = pk_max(1, (room / block->pass_channels - row->taps + 1) / row->tile);
    return rows * (block->pass_tiles * row->tile + row->taps - 1) * block->pass_channels;
}

static void carve_guard(pk_block *block, char **cursor) {
    const pk_winograd_setup *setup = block->setup;
    int64_t inputs = block->problem->filter->inputs;
    size_t tiles = (size_t)setup->tiles;
    /* A panel meets two sets at most, and a box may cut through a panel at each end. */
    size_t sets = 2 * (size_t)setup->panels + 2;
    size_t row = (size_t)block->tilings[PK_X].tile;
    block->energies = pk_carve(cursor, (tiles + 1) * (size_t)block->input_point * sizeof(float));
    block->peaks = pk_carve(cursor, (size_t)(setup->bundle * inputs) * sizeof(float));
    block->sets = pk_carve(cursor, sets * sizeof(pk_channel_set));
    block->least = pk_carve(cursor, sets * (size_t)pk_set_pitch(block->problem) * sizeof(float));
    block->witnesses = pk_carve(cursor, tiles * row * sizeof(int64_t));
    block->doubts = pk_carve(cursor, tiles * sizeof(uint64_t));
    block->maxima =
        pk_carve(cursor, row * (size_t)pk_round_up(inputs, PK_MAX_LANES) * sizeof(float));
}

size_t pk_block_carve(pk_block *block, char *scratch) {
    const pk_filter *filter = block->problem->filter;
    const pk_winograd_setup *setup = block->setup;
    int64_t lanes = block->problem->kernels->lanes;
    int64_t points = 1;
    int64_t segments = 1;
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        points *= block->tilings[a].points;
        segments *= pk_segments(&block->tilings[a]);
    }
    /* With fewer channels than a vector, segments are packed tightly. Each is stored as a whole
     * vector, whose spare lanes the next segment overwrites. */
    int64_t channels = setup->bundle * filter->inputs;
    block->segment_pitch = channels < lanes ? channels : pk_round_up(channels, lanes);
    block->input_point =
        pk_round_up((segments - 1) * block->segment_pitch + pk_max(channels, lanes), lanes);
    block->product_point = pk_round_up(setup->panels * pk_form_width(filter), lanes);
    if (setup->in_place)
        block->input_point = block->product_point =
            pk_max(block->input_point, block->product_point);
    block->input_point = pk_pitch(block->input_point, sizeof(float));
    block->product_point = pk_pitch(block->product_point, sizeof(float));
    block->input_tile = pk_pitch((points + setup->in_place) * block->input_point, sizeof(float));
    block->product_tile =
        pk_pitch((points + setup->in_place) * block->product_point, sizeof(float));
    size_t halfway = (size_t)size_passes(block, points / block->tilings[PK_X].points);

    char *cursor = scratch;
    size_t tiles = (size_t)setup->tiles;
    block->lines = pk_carve(&cursor, tiles * sizeof(pk_tile_line));
    if (!filter->is_exact)
        carve_guard(block, &cursor);
    block->input_at = pk_carve(&cursor, tiles * sizeof(int64_t));
    block->product_at = pk_carve(&cursor, tiles * sizeof(int64_t));
    block->runs = pk_carve(&cursor, (size_t)(setup->chunk / filter->inputs + 2) * sizeof(pk_run));
    for (int a = PK_Z; a < PK_X; a++)
        block->halfway[a - PK_Z] =
            pk_carve(&cursor, block->tilings[a].points > 1 ? halfway * sizeof(float) : 0);
    block->wanted = pk_carve(&cursor, PK_MOST_WANTED * sizeof(pk_bytes));
    block->sparse = pk_carve(&cursor, PK_MOST_SPARSE * sizeof(pk_box));
    block->products = pk_carve(&cursor, tiles * (size_t)block->product_tile * sizeof(float));
    block->inputs = setup->in_place
                        ? block->products + block->input_point
                        : pk_carve(&cursor, tiles * (size_t)block->input_tile * sizeof(float));
    if (setup->is_unstored) {
        int64_t mixed = (int64_t)block->tilings[PK_Y].points * block->tilings[PK_X].taps;
        block->portion_point = pk_pitch(setup->chunk * filter->pitch, sizeof(float));
        block->portion =
            pk_carve(&cursor, (size_t)(points * block->portion_point + lanes) * sizeof(float));
        block->mixed = pk_carve(&cursor, (size_t)mixed * PK_MIXED_PITCH * sizeof(float));
    }
    block->fallback = cursor;
    return (size_t)(cursor - scratch);
}

/* How far the sum over a point's live segments has been listed. */
typedef struct {
    int64_t segment, channel; /* next to be listed */
    int64_t done;
} progress;

/* Lists the next `count` products as runs, joining those whose inputs follow each other. */
static int64_t list_runs(const pk_block *block, int64_t point, int64_t count, progress *at) {
    const pk_form *form = block->setup->form;
    const pk_filter *filter = form->filter;
    pk_run *run = block->runs;
    if (form->segment_count == 1) {
        *run = (pk_run){at->done, at->done * filter->pitch, count};
        at->done += count;
        return 1;
    }
    for (int64_t end = at->done + count; at->done < end;) {
        while (form->short_axes[at->segment] & form->infinite_axes[point])
            at->segment++;
        int64_t scalar = at->segment * block->segment_pitch + at->channel;
        int64_t taken = pk_min(end - at->done, filter->inputs - at->channel);
        if (run > block->runs && run[-1].scalar + run[-1].count == scalar)
            run[-1].count += taken;
        else
            *run++ = (pk_run){scalar, at->done * filter->pitch, taken};
        at->done += taken;
        at->channel += taken;
        if (at->channel == filter->inputs)
            *at = (progress){at->segment + 1, 0, at->done};
    }
    return run - block->runs;
}

/* Channels of one group that lie in one of the form's panels. */
typedef struct {
    int64_t group, panel, lane, width;
} slice;

static slice slice_from(const pk_filter *filter, int64_t channel, int64_t end) {
    int64_t group = filter->groups > 1 ? channel / filter->outputs : 0;
    int64_t within = channel - group * filter->outputs;
    int64_t panel = filter->panels_per_bundle > 1 ? within / pk_form_width(filter) : 0;
    int64_t lane = within - panel * pk_form_width(filter);
    int64_t width = pk_min(pk_form_width(filter) - lane, filter->outputs - within);
    return (slice){group, panel, lane, pk_min(width, end - channel)};
}

/* A point, the depth of its GEMM, and the chunk in which that is summed. */
typedef struct {
    int64_t point, depth, chunk;
} sums;

static sums sums_at(const pk_block *block, int64_t point, sums previous) {
    const int64_t *before = block->setup->form->products_before;
    int64_t depth = (before[point + 1] - before[point]) * block->problem->filter->inputs;
    return (sums){point, depth,
                  depth == previous.depth
                      ? previous.chunk
                      : pk_round_up(pk_even_piece(depth, block->setup->chunk), 2)};
}

/* Computes one point's products for one slice, a chunk at a time. `next` is the weights to
 * prefetch. */
static void multiply_slice(const pk_block *block, sums sum, slice channels, pk_tile_job *job,
                           const float *next) {
    const pk_form *form = block->setup->form;
    const pk_filter *filter = form->filter;
    int64_t point = sum.point;
    job->width = channels.width;
    job->paired = channels.panel == filter->panels_per_bundle - 1 &&
                  pk_pairs_steps(block->problem, pk_last_width(filter));
    job->scalars = block->inputs + point * block->input_point +
                   (channels.group - block->groups.begin) * filter->inputs;
    job->vectors = pk_form_weights(form, channels.group, point, channels.panel) + channels.lane;
    job->partial = NULL;
    for (progress at = {0}; at.done < sum.depth; job->partial = job->output) {
        int64_t count = pk_min(sum.chunk, sum.depth - at.done);
        job->ahead = next ? next + at.done * filter->pitch : NULL;
        job->ahead_bytes = next ? count * filter->pitch * (int64_t)sizeof(float) : 0;
        job->run_count = list_runs(block, point, count, &at);
        block->problem->kernels->tile->run(job);
        job->bursts[0].count = 0;
    }
}

static void multiply(pk_block *block, pk_range channels) {
    const pk_form *form = block->setup->form;
    const pk_filter *filter = form->filter;
    pk_tile_job job = {.rows = block->tiles,
                       .runs = block->runs,
                       .chain = block->setup->chain,
                       .scalar_at = block->input_at,
                       .scalar_step = 1,
                       .vector_step = filter->pitch,
                       .partial_at = block->product_at,
                       .output_at = block->product_at};
    if (block->setup->is_unstored) {
        pk_multiply_unstored(block, channels, &job);
        return;
    }
    slice first = slice_from(filter, channels.begin, channels.end);
    pk_range all = block->channels;
    slice after = slice_from(filter, channels.end < all.end ? channels.end : all.begin, all.end);
    sums sum = {0};
    for (int64_t point = 0; point < form->point_count; point++) {
        sum = sums_at(block, point, sum);
        slice now = first;
        for (int64_t channel = channels.begin; channel < channels.end;) {
            job.output = block->products + point * block->product_point + channel - channels.begin;
            job.bursts[0] = pk_next_burst(block);
            channel += now.width;
            bool wraps = channel == channels.end;
            bool ends = wraps && point + 1 == form->point_count;
            slice next = ends ? after : wraps ? first : slice_from(filter, channel, channels.end);
            multiply_slice(
                block, sum, now, &job,
                block->setup->prefetches
                    ? pk_form_weights(form, next.group, ends ? 0 : point + wraps, next.panel)
                    : NULL);
            now = next;
        }
    }
}

static void run_block(pk_block *block) {
    pk_tile_line *end = block->lines + block->line_count;
    for (pk_tile_line *line = block->lines; line < end; line++)
        pk_transform_input(block, line);
    bool is_guarded = !block->problem->filter->is_exact;
    if (is_guarded)
        pk_find_peaks(block);
    int64_t together = block->setup->panels * pk_form_width(block->problem->filter);
    pk_list_wanted(block, block->setup->form->point_count *
                              pk_ceil_div(pk_range_size(block->channels),
                                          pk_form_width(block->problem->filter)));
    for (int64_t first = block->channels.begin; first < block->channels.end; first += together) {
        pk_range channels = {first, pk_min(block->channels.end, first + together)};
        if (is_guarded)
            pk_screen(block, channels);
        multiply(block, channels);
        for (const pk_tile_line *line = block->lines; line < end; line++)
            pk_finish_line(block, line, channels);
    }
    block->line_count = block->tiles = 0;
}

static void add_line(pk_block *block, const pk_tile_line *line, int64_t capacity) {
    for (int64_t done = 0; done < line->tiles;) {
        pk_tile_line part = pk_line_part(block, line, done, capacity - block->tiles);
        part.slot = block->tiles;
        block->lines[block->line_count++] = part;
        block->tiles += part.tiles;
        done += part.tiles;
        if (block->tiles == capacity)
            run_block(block);
    }
}

/* Adds a line's dense tiles to the block, and computes its sparse ones directly. */
static void add_unless_sparse(pk_block *block, const pk_tile_line *line, int64_t capacity) {
    uint32_t bits = 0;
    bool sparse = false;
    for (int64_t first = 0, tile = 0; first < line->tiles; tile++, bits >>= 1) {
        if (tile % 32 == 0 && tile < line->tiles) {
            pk_tile_line some = pk_line_part(block, line, tile, 32);
            bits = pk_sparse_tiles(block, &some);
        }
        if (tile < line->tiles && (bits & 1) == sparse)
            continue;
        pk_tile_line run = pk_line_part(block, line, first, tile - first);
        if (sparse)
            pk_add_sparse(block, &run);
        else
            add_line(block, &run, capacity);
        first = tile;
        sparse = !sparse;
    }
}

/* Adds those of a line's tiles that are among the run's units. */
static void add_units(pk_block *block, const pk_tile_line *line, int64_t capacity) {
    pk_range some = pk_range_clip(block->units, (pk_range){0, line->tiles});
    block->units = (pk_range){block->units.begin - line->tiles, block->units.end - line->tiles};
    if (pk_range_size(some) == 0)
        return;
    pk_tile_line part = pk_line_part(block, line, some.begin, pk_range_size(some));
    (block->setup->most_density > 0 ? add_unless_sparse : add_line)(block, &part, capacity);
}

/* How many tiles hold the outputs of a lattice from `first` up to `end`. */
static int64_t tiles_from(const pk_tiling *tiling, int64_t first, int64_t end) {
    int64_t grain = tiling->tile * tiling->lattices;
    int64_t last = first + pk_round_down(end - 1 - first, tiling->lattices);
    return pk_floor_div(last, grain) - pk_floor_div(first, grain) + 1;
}

/* Adds the box's tiles from axis `a` inward. It takes a short range of the axis at a time, and
 * every lattice in that range, so that even dilated tiles go over the image only once.
 * NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void add_tiles(pk_block *block, int a, pk_tile_line *line, int64_t capacity) {
    const pk_tiling *tiling = &block->tilings[a];
    pk_range box = block->box[a];
    int64_t grain = tiling->tile * tiling->lattices;
    /* This order numbers the units, so it must be the same in every task. */
    int64_t per_lattice = pk_ceil_div(block->setup->tiles, tiling->lattices);
    int64_t step = grain * (a == PK_X ? pk_max(per_lattice, 8) : 1);
    for (int64_t start = pk_round_down(box.begin, grain); start < box.end; start += step) {
        pk_range some = pk_range_clip((pk_range){start, start + step}, box);
        for (int64_t first = some.begin; first < pk_min(some.end, some.begin + tiling->lattices);
             first++) {
            int64_t lattice = first - pk_round_down(first, tiling->lattices);
            line->output[a] = pk_round_down(first, grain) + lattice;
            line->tiles = tiles_from(tiling, first, some.end);
            if (a == PK_X)
                add_units(block, line, capacity);
            else
                add_tiles(block, a + 1, line, capacity);
        }
    }
}

static int64_t count_tiles(const pk_block *block, int64_t images) {
    int64_t tiles = images;
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        pk_range box = block->box[a];
        int64_t count = 0;
        for (int64_t i = 0; i < pk_min(block->tilings[a].lattices, pk_range_size(box)); i++)
            count += tiles_from(&block->tilings[a], box.begin + i, box.end);
        tiles *= count;
    }
    return tiles;
}

static pk_view lift(const pk_view *view, int rank) {
    pk_view lifted = {view->data, view->offset, {view->strides[PK_BATCH]}, .type = view->type};
    for (int a = PK_SPACE; a < PK_SPACE + rank; a++)
        lifted.strides[PK_MAX_SPATIAL - rank + a] = view->strides[a];
    return lifted;
}

void pk_winograd_run(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *box, char *scratch) {
    const pk_filter *filter = problem->filter;
    const pk_winograd_setup *setup = &choice->winograd;
    int rank = problem->rank;
    pk_block block = {problem,
                      setup,
                      operands,
                      lift(&operands->input, rank),
                      lift(&operands->output, rank),
                      lift(&operands->residual, rank)};
    pk_tilings_of(problem, setup, block.tilings);
    for (int a = 0, given = rank - PK_MAX_SPATIAL; a < PK_MAX_SPATIAL; a++, given++)
        block.box[a] = given < 0 ? (pk_range){0, 1} : box->axes[PK_SPACE + given];
    pk_block_carve(&block, scratch);
    if (filter->is_exact)
        pk_set_exact_pass(setup->form, operands->zero_point, &block.blank);
    pk_range images = box->axes[PK_BATCH];
    int64_t units = pk_range_size(operands->units);
    int64_t capacity =
        pk_even_piece(units ? units : count_tiles(&block, pk_range_size(images)), setup->tiles);
    for (int64_t tile = 0; tile < capacity; tile++) {
        block.input_at[tile] = tile * block.input_tile;
        block.product_at[tile] = tile * block.product_tile;
    }
    pk_range channels = box->axes[PK_CHANNEL];
    for (int64_t group = pk_round_down(channels.begin / filter->outputs, setup->bundle);
         group * filter->outputs < channels.end; group += setup->bundle) {
        block.groups = (pk_range){group, pk_min(filter->groups, group + setup->bundle)};
        block.channels = pk_range_clip(
            (pk_range){group * filter->outputs, block.groups.end * filter->outputs}, channels);
        block.units = units ? operands->units : (pk_range){0, INT64_MAX};
        for (pk_tile_line line = {.batch = images.begin}; line.batch < images.end; line.batch++)
            add_tiles(&block, PK_MAX_SPATIAL - rank, &line, capacity);
        if (block.tiles > 0)
            run_block(&block);
        pk_run_sparse(&block);
    }
}
