/* The kernels that sum products, and end in the epilogue. */
#include "kernels/broadcast/skip.h"
#include "kernels/sliding/slide.h"
#include "kernels/sliding/stencil.h"
#include "tests/kernels/sums.h"

static int64_t tile_sum(const sum_case *c, const pk_tile_job *job, int64_t i, int64_t j) {
    int64_t sum = 0;
    for (const pk_run *run = job->runs; run < job->runs + job->run_count; run++)
        for (int64_t k = 0; k < run->count; k++) {
            int64_t scalar = job->scalar_at[i] + run->scalar + k * job->scalar_step;
            int64_t vector = run->vector + k * job->vector_step + j;
            sum += job->bias_by_row ? product(c, vector, scalar) : product(c, scalar, vector);
        }
    return sum;
}

void check_tile(const pk_kernels *kernels) {
    enum { ROWS = 100, RUNS = 4 };
    sum_case c = draw_case(draw_words(kernels));
    const pk_tile_kernels *tile = c.words ? c.words->tile : kernels->tile;
    int64_t lanes = kernels->lanes;
    int64_t scalar_at[ROWS];
    int64_t output_at[ROWS];
    pk_run runs[RUNS];
    pk_tile_job job = {.runs = runs, .scalar_at = scalar_at, .output_at = output_at};
    job.partial_at = job.residual_at = output_at;
    job.rows = draw(1, draw(0, 15) ? 22 : ROWS);
    job.width = maybe() ? lanes * draw(1, tile->max_vectors) : draw(1, lanes * tile->max_vectors);
    job.bias_by_row = !draw(0, 3);
    int64_t halves = pk_ceil_div(job.width, lanes / 2);
    job.paired = halves <= PK_TILE_MAX_HALVES && tile->max_paired_rows[halves] &&
                 !job.bias_by_row && maybe();
    job.chain = maybe() ? 0 : 2 * draw(1, 7);
    job.scalar_step = job.paired ? 1 : draw(1, 3);
    job.vector_step = draw(1, 70);
    job.output_gap = c.narrows ? 0 : draw(0, 1) * 3;
    job.residual_gap = draw(0, 1) * 2;
    job.run_count = draw(0, RUNS);
    for (int64_t r = 0; r < job.run_count; r++)
        runs[r] = (pk_run){draw(0, 50), draw(0, 50), draw(1, 8) * (job.paired ? 2 : 1)};
    operand *partial = maybe() ? new_words(&c) : NULL;
    for (int64_t i = 0; i < job.rows; i++) {
        scalar_at[i] = draw(0, 200);
        output_at[i] = (job.rows - 1 - i) * (job.width + 11);
        for (int64_t j = 0; j < job.width; j++)
            finish(&c, tile_sum(&c, &job, i, j) + term(&c, partial, output_at[i] + j),
                   job.bias_by_row ? i : j, output_at[i] + j + j / lanes * job.residual_gap,
                   output_at[i] + j + j / lanes * job.output_gap);
    }
    job.scalars = place(job.bias_by_row ? c.weights : c.input, 0);
    job.vectors = place(job.bias_by_row ? c.input : c.weights, idle_lanes(job.width, lanes));
    job.partial = partial ? place(partial, 0) : NULL;
    job.epilogue = place_epilogue(&c, job.bias_by_row ? 0 : idle_lanes(job.width, lanes));
    job.output = place(c.output, 0);
    pk_run before[RUNS];
    memcpy(before, runs, sizeof runs);
    TESTED(tile->run)(&job);
    assert_memory_equal(before, runs, sizeof runs);
}

/* Draws the runs and the shape of a job whose width is whole panels. */
static pk_skip_job draw_skip_job(const pk_kernels *kernels, pk_tile_job *job) {
    int64_t across = draw(2, kernels->tile->max_vectors);
    int64_t panels = draw(pk_ceil_div(PK_SKIP_LEAST_VECTORS, across),
                          pk_min(PK_SKIP_MOST_PANELS, kernels->skip->most_vectors / across));
    job->vector_step = across * kernels->lanes;
    job->width = panels * job->vector_step;
    job->output_gap = draw(0, 1) * 3;
    job->residual_gap = draw(0, 1) * 2;
    for (int64_t r = 0; r < job->run_count; r++)
        job->runs[r] = (pk_run){draw(0, 50), draw(0, 50), maybe() ? draw(1, 9) : draw(60, 130)};
    return (pk_skip_job){job, .panel_step = 131 * job->vector_step + 50,
                         .slice = maybe() ? PK_SKIP_MOST_STEPS : draw(1, PK_SKIP_MOST_STEPS),
                         .fetches_outputs = maybe()};
}

static void want_skipped_row(const sum_case *c, const pk_skip_job *whole, operand *partial,
                             int64_t lanes, int64_t i) {
    pk_tile_job panel = *whole->tile;
    for (int64_t j = 0; j < panel.width; j++) {
        int64_t at = panel.output_at[i] + j;
        int64_t lane = j / panel.vector_step * whole->panel_step + j % panel.vector_step;
        finish(c, tile_sum(c, &panel, i, lane) + term(c, partial, at), j,
               at + j / lanes * panel.residual_gap, at + j / lanes * panel.output_gap);
    }
}

void check_skip(const pk_kernels *kernels) {
    enum { ROWS = 7, RUNS = 3, CELLS = 220, SLICES = RUNS * 130 };
    sum_case c = draw_case(NULL);
    int64_t scalar_at[ROWS];
    int64_t output_at[ROWS];
    uint64_t masks[SLICES * (ROWS + 1)];
    pk_run runs[RUNS];
    pk_tile_job job = {.runs = runs, .scalar_at = scalar_at, .output_at = output_at};
    job.partial_at = job.residual_at = output_at;
    job.rows = draw(1, ROWS);
    job.run_count = draw(1, RUNS);
    job.scalar_step = 1;
    pk_skip_job whole = draw_skip_job(kernels, &job);
    int64_t percent = draw(0, 100);
    int64_t counted = draw(1, PK_SKIP_MOST_STEPS);
    int nonzero = 0;
    for (int64_t i = 0; i < CELLS; i++) {
        float x = set(c.input, i, draw(0, 99) < percent ? (float)draw(-4, 4) : -0.0F);
        nonzero += i < counted && x != 0;
    }
    operand *partial = maybe() ? new_floats(0) : NULL;
    for (int64_t i = 0; i < job.rows; i++) {
        scalar_at[i] = draw(0, 40);
        output_at[i] = (job.rows - 1 - i) * (job.width + 50);
        want_skipped_row(&c, &whole, partial, kernels->lanes, i);
    }
    job.scalars = place(c.input, 0);
    job.vectors = place(c.weights, 0);
    job.ahead = maybe() ? job.vectors : NULL;
    job.partial = partial ? place(partial, 0) : NULL;
    job.epilogue = place_epilogue(&c, 0);
    job.output = place(c.output, 0);
    whole.held = new_scratch((job.rows + 1) * job.width);
    whole.masks = masks;
    TESTED(kernels->skip->run)(&whole);
    whole.has_masks = true;
    if (maybe())
        kernels->skip->run(&whole);
    assert_int_equal(TESTED(kernels->skip->count_nonzero)(job.scalars, counted), nonzero);
}

/* The sum for lane `x` of output `p`, on one line of one plane. */
static int64_t slide_sum(const sum_case *c, const pk_slide_job *job, int64_t plane, int64_t line,
                         int64_t p, int64_t x) {
    int64_t vector = x / job->vectors.output;
    int64_t i = x % job->vectors.output;
    bool along_row = job->mode >= PK_SLIDE_ROW;
    int64_t lane = vector * job->vectors.input + job->sources[i];
    int64_t weight = plane * job->planes.weight + line * job->lines.weight +
                     vector * job->vectors.weight + (along_row ? 0 : i);
    pk_range taken = along_row ? (pk_range){0, job->entry_count} : job->line_entries[line];
    int64_t sum = 0;
    for (const pk_slide_entry *e = job->entries + taken.begin; e < job->entries + taken.end; e++)
        for (int64_t t = 0; t < e->taps; t++) {
            int64_t position = p * job->stride + t;
            int64_t input = plane * job->planes.input + line * job->lines.input + e->input +
                            position * job->step.input / job->stride;
            if (holds(e->positions, position) && e->lanes.begin < e->lanes.end) {
                get_bits(c->input, input + e->lanes.begin);
                get_bits(c->input, input + e->lanes.end - 1);
            }
            for (int64_t m = 0; m < job->members; m++) {
                int64_t at = weight + e->weight + t * job->step.weight + m * job->member_step;
                get_bits(c->weights, at);
                if (holds(e->positions, position) && holds(e->lanes, lane + m))
                    sum += product(c, input + lane + m, at);
            }
        }
    return sum;
}

/* Draws the mode and the loops, and returns the input's lanes. */
static int64_t draw_slide_loops(pk_slide_job *job, int64_t lanes, bool of_words, int32_t *sources) {
    job->mode = (pk_slide_mode)draw(0, of_words ? PK_SLIDE_GROUPS : PK_SLIDE_ROW_2);
    int64_t row = job->mode >= PK_SLIDE_ROW;
    int64_t outputs = job->mode == PK_SLIDE_GROUPS ? draw(1, 4) : 1;
    job->members = job->mode == PK_SLIDE_GROUPS ? draw(1, 4) : 1;
    job->member_step = lanes;
    int64_t inputs = job->mode == PK_SLIDE_ROW_2 ? 2 : job->members;
    int64_t groups = lanes / pk_max(outputs, job->members);
    int64_t each = groups * outputs;
    for (int64_t i = 0; i < each; i++)
        sources[i] = (int32_t)(i / outputs * inputs);
    job->width = draw(1, 4 * each);
    job->vectors = (pk_slide_loop){
        pk_ceil_div(job->width, each), groups * inputs, row ? 0 : 37, row ? 0 : each, each, each};
    job->stride = (int)draw(1, 2);
    int64_t pitch = job->width + draw(0, 2);
    job->step = (pk_slide_loop){draw(1, 30), 2 * draw(0, 70), draw(1, 20), 0, pitch, pitch + 1};
    job->lines = (pk_slide_loop){draw(1, 2), 13, row * 3, row, 30 * pitch, 7};
    job->planes = (pk_slide_loop){draw(1, 2), 29, 5, 2, 60 * pitch, 17};
    return (pk_ceil_div(job->width, outputs) - 1) * inputs + job->members;
}

void check_slide(const pk_kernels *kernels) {
    enum { ENTRIES = 3 };
    const pk_word_kernels *words = draw_words(kernels);
    sum_case c = draw_case(words && !words->slide ? kernels->pairs : words);
    int32_t sources[PK_MAX_LANES] = {0};
    pk_slide_entry entries[ENTRIES];
    pk_range line_entries[2];
    pk_slide_job job = {.entries = entries, .line_entries = line_entries, .sources = sources};
    int64_t span = draw_slide_loops(&job, kernels->lanes, c.words, sources);
    bool along_row = job.mode >= PK_SLIDE_ROW;
    job.chain = maybe() ? 0 : (int32_t)draw(1, 3);
    job.entry_count = draw(0, ENTRIES);
    for (int32_t e = 0; e < job.entry_count; e++) {
        int32_t taps = (int32_t)(job.stride == 2 ? 3 + 2 * draw(0, 1) : draw(1, PK_SLIDE_MAX_TAPS));
        entries[e] = (pk_slide_entry){draw(0, 99), draw(0, 99), .taps = taps, .number = 2 * e};
        entries[e].positions = draw_live((job.step.count - 1) * job.stride + taps);
        entries[e].lanes = along_row ? draw_live(span) : (pk_range){0, span};
    }
    line_entries[0] = draw_live(job.entry_count);
    line_entries[1] = draw_live(job.entry_count);
    for (int64_t n = 0; n < job.planes.count * job.lines.count * job.step.count; n++) {
        int64_t p = n % job.step.count;
        int64_t line = n / job.step.count % job.lines.count;
        int64_t plane = n / job.step.count / job.lines.count;
        for (int64_t x = 0; x < job.width; x++)
            finish(&c, slide_sum(&c, &job, plane, line, p, x),
                   plane * job.planes.bias + (along_row ? line * job.lines.bias : x),
                   plane * job.planes.residual + line * job.lines.residual + p * job.step.residual +
                       x,
                   plane * job.planes.output + line * job.lines.output + p * job.step.output + x);
    }
    int64_t slack = along_row ? 0 : kernels->lanes - 1;
    job.input = place(c.input, 0);
    job.weights = place(c.weights, slack);
    job.epilogue = place_epilogue(&c, slack);
    job.output = place(c.output, 0);
    TESTED((c.words ? c.words->slide : kernels->slide)->run)(&job);
}

static void stencil_output(const sum_case *c, const pk_stencil_job *job, int64_t weight_at,
                           int64_t channel, int64_t y, int64_t x) {
    int64_t sum = 0;
    for (int64_t t = 0; t < 9; t++) {
        int64_t row = y * job->stride + t / 3;
        int64_t column = x * job->stride + t % 3;
        get(c->weights, weight_at + t * job->weight_step);
        if (holds(job->rows.live, row) && holds(job->columns.live, column))
            sum += product(c,
                           channel * job->channels.input + row * job->rows.input +
                               column * job->columns.input,
                           weight_at + t * job->weight_step);
    }
    finish(c, sum, channel,
           channel * job->channels.residual + y * job->rows.residual + x * job->columns.residual,
           channel * job->channels.output + y * job->rows.output + x * job->columns.output);
}

void check_stencil(const pk_kernels *kernels) {
    sum_case c = draw_case(NULL);
    int64_t lanes = kernels->lanes;
    bool planar = maybe();
    pk_stencil_job job = {.stride = (int)draw(1, 2), .weight_step = lanes};
    const pk_stencil_kernels *stencil = kernels->stencil;
    bool across = !planar && maybe();
    int64_t width =
        across ? stencil->across_channels * draw(1, 2) : draw(1, planar ? 10 * lanes : 3 * lanes);
    pk_stencil_axis inner = {width, 1, 1, 1};
    pk_stencil_axis middle = {
        draw(across ? stencil->across_columns[job.stride - 1] : 1, planar ? 3 : 16), 2 * width + 3,
        width + 1, width + 2};
    job.channels = planar ? middle : inner;
    job.columns = planar ? inner : middle;
    job.rows = (pk_stencil_axis){draw(1, 5), 35 * middle.input, 16 * middle.output, 9};
    job.rows.live = draw_live((job.rows.count - 1) * job.stride + 3);
    int64_t positions = (job.columns.count - 1) * job.stride + 3;
    job.columns.live =
        planar || across ? (pk_range){draw(0, 1), positions - draw(0, 1)} : draw_live(positions);
    for (int64_t k = 0; k < job.channels.count; k++)
        for (int64_t n = 0; n < job.rows.count * job.columns.count; n++)
            stencil_output(&c, &job, planar ? k : k / lanes * 9 * lanes + k % lanes, k,
                           n / job.columns.count, n % job.columns.count);
    int64_t slack = planar ? 0 : idle_lanes(width, lanes);
    job.input = place(c.input, 0);
    job.weights = place(c.weights, slack);
    job.epilogue = place_epilogue(&c, slack);
    job.output = place(c.output, 0);
    TESTED(planar ? stencil->run_planes : across ? stencil->run_across : stencil->run_pixels)(&job);
}

/* A weight is a slot of the word [row / slots][column]. The slots past the third row hold 0. */
static int64_t stencil_weight(const sum_case *c, int64_t at, int64_t step, int row, int column) {
    int slots = c->words->slots;
    at += (row / slots * PK_STENCIL_TAPS + column) * step;
    uint32_t word = get_bits(c->weights, at);
    if (row / slots == 2 / slots)
        word = set_bits(c->weights, at, word & (slots == 4 ? 0xFFFFFF : 0xFFFF));
    return slots == 4 ? (int8_t)(word >> 8 * row) : (int16_t)(word >> 16 * (row % 2));
}

static void byte_stencil_output(const sum_case *c, const pk_stencil_job *job, int64_t weight_at,
                                int64_t channel, int64_t y, int64_t x) {
    int64_t sum = 0;
    for (int t = 0; t < 9; t++) {
        int64_t row = y * job->stride + t / 3;
        int64_t column = x * job->stride + t % 3;
        int64_t weight = stencil_weight(c, weight_at, job->weight_step, t / 3, t % 3);
        if (!holds(job->rows.live, row) || !holds(job->columns.live, column))
            continue;
        uint32_t byte = job->flip ^ get_bits(c->input, channel + row * job->rows.input +
                                                           column * job->columns.input);
        sum += weight *
               (c->words->is_signed ? (int8_t)byte - (int8_t)job->zero : (int)byte - job->zero);
    }
    finish(c, sum, channel, 0, channel + y * job->rows.output + x * job->columns.output);
}

void check_byte_stencil(const pk_kernels *kernels) {
    bool has_quads = kernels->quads && kernels->quads->stencil;
    sum_case c = {has_quads && maybe() ? kernels->quads : kernels->pairs, .narrows = true};
    c.input = new_integers(1);
    c.weights = new_integers(4);
    c.output = new_integers(1);
    c.bias = maybe() ? new_integers(4) : NULL;
    c.scales = new_floats(0);
    draw_narrowing(&c);
    int64_t lanes = kernels->lanes;
    int64_t width = maybe() ? lanes * draw(1, 2) : draw(1, 3 * lanes);
    pk_stencil_job job = {.stride = (int)draw(1, 2), .weight_step = lanes};
    job.flip = maybe() ? 0 : 0x80;
    job.zero = (uint8_t)draw(0, UINT8_MAX);
    job.channels = (pk_stencil_axis){width, 1, 1};
    job.columns = (pk_stencil_axis){draw(1, draw(0, 9) ? 8 : 70), width + 3, width + 1};
    job.rows = (pk_stencil_axis){draw(1, 2 * c.words->stencil_rows + 1),
                                 (2 * job.columns.count + 2) * job.columns.input,
                                 job.columns.count * job.columns.output + 5};
    job.rows.live = draw_live((job.rows.count - 1) * job.stride + 3);
    job.columns.live = draw_live((job.columns.count - 1) * job.stride + 3);
    int64_t words = 4 / c.words->slots * PK_STENCIL_TAPS;
    for (int64_t k = 0; k < width; k++)
        for (int64_t n = 0; n < job.rows.count * job.columns.count; n++)
            byte_stencil_output(&c, &job, k / lanes * words * lanes + k % lanes, k,
                                n / job.columns.count, n % job.columns.count);
    job.input = place(c.input, 0);
    job.weights = place(c.weights, idle_lanes(width, lanes));
    job.epilogue = place_epilogue(&c, idle_lanes(width, lanes));
    job.output = place(c.output, 0);
    TESTED(c.words->stencil)(&job);
}
