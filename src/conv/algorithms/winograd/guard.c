#include "src/conv/algorithms/winograd/guard.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"

/* The largest of `count` rows of energies, channel by channel. */
static void take_peaks(const pk_block *block, const float *energies, int64_t count, int64_t step,
                       int64_t channels, float *peaks) {
    memset(peaks, 0, (size_t)pk_round_up(channels, PK_MAX_LANES) * sizeof(float));
    block->problem->kernels->energy->raise(&(pk_maxima_job){
        energies, channels, step, &(struct pk_window_cells){0, count}, 1, peaks, 0});
}

static void fold_segments(const pk_block *block, const float *energies, int64_t channels,
                          float *peaks) {
    take_peaks(block, energies, block->setup->form->segment_count, block->segment_pitch, channels,
               peaks);
}

void pk_find_peaks(const pk_block *block) {
    int64_t channels = pk_range_size(block->groups) * block->problem->filter->inputs;
    int64_t used = (block->setup->form->segment_count - 1) * block->segment_pitch + channels;
    float *over_tiles = block->energies + block->setup->tiles * block->input_point;
    take_peaks(block, block->energies, block->tiles, block->input_point,
               pk_round_up(used, block->problem->kernels->lanes), over_tiles);
    fold_segments(block, over_tiles, channels, block->peaks);
}

/* Gives the least `held` that keeps each output channel safe. False when an energy is not finite,
 * or so large that the products or the test itself could overflow. */
static bool find_least(const pk_block *block, const pk_channel_set *set, const float *energies,
                       float *least) {
    const pk_kernels *kernels = block->problem->kernels;
    float most = 0x1p80F / fmaxf(0x1p30F, block->problem->filter->largest);
    if (!(kernels->peaks->largest(energies, set->table.inputs) < most * most))
        return false;
    kernels->energy->weigh(&set->table, energies, block->setup->risk, least);
    return true;
}

/* The set's first input channel, within the bundle. */
static int64_t first_input(const pk_block *block, const pk_channel_set *set) {
    return (set->group - block->groups.begin) * set->table.inputs;
}

/* The live cells of the window of a line's output, on an axis. */
static struct pk_window_cells window_of(const pk_block *block, const pk_tile_line *line, int a,
                                        int64_t output) {
    int given = a - (PK_MAX_SPATIAL - block->problem->rank);
    const pk_axis *axis = &block->problem->axes[given];
    int64_t at = line->output[a] + output * block->tilings[a].lattices;
    pk_range taps = pk_live_taps(block->operands->patch, given, at);
    int64_t first =
        pk_range_size(taps) > 0 ? pk_axis_start(axis, at) + taps.begin * axis->dilation : 0;
    return (struct pk_window_cells){first * block->input.strides[PK_SPACE + a],
                                    pk_range_size(taps)};
}

static int64_t tap_step(const pk_block *block, int a) {
    return block->tilings[a].axis.dilation * block->input.strides[PK_SPACE + a];
}

/* How many neighbouring windows of a line can share a witness, which is the first one's last
 * live cell. */
static int64_t windows_sharing(const pk_tiling *tiling) {
    const pk_axis *axis = &tiling->axis;
    bool interleave = tiling->lattices != axis->dilation;
    return interleave ? 1 : pk_floor_div(axis->kernel - 1, axis->stride) + 1;
}

/* Lists cells of an axis, such that each of the line's windows holds one. Returns their count, or
 * 0 if a window lies wholly in the padding, which only one at an end can. */
static int64_t list_witnesses(const pk_block *block, const pk_tile_line *line, int a,
                              int64_t *list) {
    int64_t outputs = pk_line_outputs(block, line, a);
    int64_t sharing = windows_sharing(&block->tilings[a]);
    const pk_axis *axis = &block->tilings[a].axis;
    int64_t advance = sharing * block->tilings[a].lattices * axis->stride;
    int64_t last = pk_axis_start(axis, line->output[a]) + pk_axis_span(axis) - 1;
    if (last < 0 || window_of(block, line, a, outputs - 1).count == 0)
        return 0;
    int64_t count = 0;
    for (int64_t output = 0; output < outputs; output += sharing, last += advance) {
        int64_t beyond =
            last < axis->input ? 0 : pk_round_up(last + 1 - axis->input, axis->dilation);
        list[count++] = (last - beyond) * block->input.strides[PK_SPACE + a];
    }
    return count;
}

uint32_t pk_sparse_tiles(const pk_block *block, const pk_tile_line *line) {
    enum { SAMPLE = 48, SAMPLE_TO_SKIP = 2048 };
    int64_t from = pk_line_input(block, line);
    for (int a = PK_MAX_SPATIAL - block->problem->rank; a < PK_X; a++) {
        struct pk_window_cells window = window_of(block, line, a, 0);
        if (window.count == 0)
            return 0;
        from += window.offset + (window.count - 1) * tap_step(block, a);
    }
    const pk_tiling *tiling = &block->tilings[PK_X];
    const pk_axis *axis = &tiling->axis;
    int64_t channels = pk_range_size(block->groups) * block->problem->filter->inputs;
    int64_t wanted =
        pk_ceil_div(block->setup->fallback.most_density > 0 ? SAMPLE_TO_SKIP : SAMPLE, channels);
    int64_t outputs = pk_line_outputs(block, line, PK_X);
    int64_t start = pk_axis_start(axis, line->output[PK_X]);
    struct pk_window_cells samples[32];
    for (int64_t i = 0; i < line->tiles; i++, outputs -= tiling->tile) {
        int64_t cells = (pk_min(tiling->tile, outputs) - 1) * axis->stride + axis->kernel;
        pk_range live = pk_live_steps(start, axis->dilation, cells, axis->input);
        int64_t count = pk_min(wanted, pk_range_size(live));
        int64_t first = count > 0 ? start + live.begin * axis->dilation : 0;
        samples[i] = (struct pk_window_cells){first * block->input.strides[PK_SPACE + PK_X], count};
        start += tiling->tile * tiling->lattices * axis->stride;
    }
    return block->problem->kernels->energy->find_sparse(
        &(pk_maxima_job){pk_input_at(block, from), channels, tap_step(block, PK_X), samples,
                         line->tiles},
        block->setup->most_density);
}

static void doubt(const pk_block *block, const pk_tile_line *line, pk_range tiles, uint64_t bits) {
    for (int64_t tile = tiles.begin; tile < pk_min(tiles.end, line->tiles); tile++)
        block->doubts[line->slot + tile] |= bits;
}

/* Tests one row of witnesses, and doubts the tiles whose windows rely on one that fails. */
static void screen_row(const pk_block *block, const pk_tile_line *line, int64_t row, int64_t count,
                       const pk_channel_set *set) {
    const pk_tiling *tiling = &block->tilings[PK_X];
    const float *x = pk_input_at(block, row + first_input(block, set));
    const float *least = block->least + set->index * set->table.pitch;
    for (int64_t i = 0; i < count; i++) {
        i += block->problem->kernels->energy->first_below(&set->table, x, block->witnesses + i,
                                                          count - i, least);
        if (i == count)
            return;
        int64_t sharing = windows_sharing(tiling);
        doubt(block, line,
              (pk_range){i * sharing / tiling->tile, pk_ceil_div((i + 1) * sharing, tiling->tile)},
              pk_doubt_bit(set->index));
    }
}

/* A line's witnesses: the offsets of their rows, and a count of those in block->witnesses. */
typedef struct {
    int64_t rows[PK_MAX_TILE * PK_MAX_TILE];
    int64_t row_count, count;
} witnesses;

/* Returns false if some window has no witness. */
static bool find_witnesses(const pk_block *block, const pk_tile_line *line, witnesses *found) {
    found->rows[0] = pk_line_input(block, line);
    found->row_count = 1;
    for (int a = PK_MAX_SPATIAL - block->problem->rank; a < PK_X; a++) {
        int64_t cells[PK_MAX_TILE];
        int64_t count = list_witnesses(block, line, a, cells);
        for (int64_t i = count - 1; i >= 0; i--)
            for (int64_t row = 0; row < found->row_count; row++)
                found->rows[i * found->row_count + row] = found->rows[row] + cells[i];
        found->row_count *= count;
    }
    found->count = list_witnesses(block, line, PK_X, block->witnesses);
    return found->row_count > 0 && found->count > 0;
}

/* Screens a line for each set of channels, except those in `skipped`. */
static void screen_line(const pk_block *block, const pk_tile_line *line, int64_t sets,
                        uint64_t skipped) {
    witnesses found;
    if (!find_witnesses(block, line, &found)) {
        doubt(block, line, (pk_range){0, line->tiles}, UINT64_MAX);
        return;
    }
    for (int64_t row = 0; row < found.row_count; row++)
        for (const pk_channel_set *set = block->sets; set < block->sets + sets; set++)
            if (!(skipped & pk_doubt_bit(set->index)))
                screen_row(block, line, found.rows[row], found.count, set);
}

/* Repeats the screen for one tile, with its own energies. */
static bool witnesses_suffice(const pk_block *block, const pk_tile_line *tile,
                              const pk_channel_set *set, const float *least) {
    witnesses found;
    if (!find_witnesses(block, tile, &found))
        return false;
    for (int64_t row = 0; row < found.row_count; row++)
        if (block->problem->kernels->energy->first_below(
                &set->table, pk_input_at(block, found.rows[row] + first_input(block, set)),
                block->witnesses, found.count, least) < found.count)
            return false;
    return true;
}

void pk_screen(const pk_block *block, pk_range channels) {
    uint64_t hopeless = 0;
    int64_t sets = 0;
    for (int64_t channel = channels.begin; channel < channels.end; sets++) {
        pk_channel_set *set = &block->sets[sets];
        *set = pk_form_set(block->setup->form, channel);
        set->index = sets;
        if (!find_least(block, set, block->peaks + first_input(block, set),
                        block->least + sets * set->table.pitch))
            hopeless |= pk_doubt_bit(sets);
        channel = set->channels.end;
    }
    for (int64_t tile = 0; tile < block->tiles; tile++)
        block->doubts[tile] = hopeless;
    for (const pk_tile_line *line = block->lines; line < block->lines + block->line_count; line++)
        screen_line(block, line, sets, hopeless);
}

/* Takes the maxima of the windows in one row of a tile's outputs. Returns a bit for each that is
 * not all zeros. */
static uint32_t measure_row(const pk_block *block, const pk_tile_line *tile, const int64_t *output,
                            int64_t from, pk_maxima_job job) {
    pk_range taps[PK_X] = {{0, 1}, {0, 1}, {0, 1}};
    int64_t steps[PK_X] = {0};
    for (int a = PK_MAX_SPATIAL - block->problem->rank; a < PK_X; a++) {
        struct pk_window_cells window = window_of(block, tile, a, output[a]);
        taps[a].end = window.count;
        steps[a] = tap_step(block, a);
        from += window.offset;
    }
    memset(job.to, 0, (size_t)(job.window_count * job.pitch) * sizeof(float));
    uint32_t heard = 0;
    int64_t tap[PK_X] = {0};
    for (int64_t left = pk_ranges_size(PK_X, taps); left > 0; left--) {
        job.from = pk_input_at(block, from + pk_dot(PK_X, tap, steps));
        heard = block->problem->kernels->energy->raise(&job);
        pk_next_point(PK_X, taps, tap);
    }
    return heard;
}

pk_tile_verdict pk_judge(const pk_block *block, const pk_tile_line *tile,
                         const pk_channel_set *set) {
    int64_t inputs = set->table.inputs;
    int64_t first = first_input(block, set);
    float least[PK_MAX_ENERGY_WIDTH];
    fold_segments(block, block->energies + tile->slot * block->input_point + first, inputs,
                  block->maxima);
    if (!find_least(block, set, block->maxima, least))
        return (pk_tile_verdict){.unsafe = true};
    if (witnesses_suffice(block, tile, set, least))
        return (pk_tile_verdict){0};

    pk_range outputs[PK_MAX_SPATIAL];
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        outputs[a] = (pk_range){0, pk_line_outputs(block, tile, a)};
    struct pk_window_cells windows[PK_MAX_TILE];
    for (int64_t x = 0; x < outputs[PK_X].end; x++)
        windows[x] = window_of(block, tile, PK_X, x);
    pk_maxima_job job = {NULL,
                         inputs,
                         tap_step(block, PK_X),
                         windows,
                         outputs[PK_X].end,
                         block->maxima,
                         pk_round_up(inputs, PK_MAX_LANES)};
    pk_tile_verdict verdict = {0};
    int64_t output[PK_X] = {0};
    do {
        uint32_t heard = measure_row(block, tile, output, pk_line_input(block, tile) + first, job);
        int64_t at[PK_MAX_TILE];
        int64_t count = 0;
        for (int64_t x = 0; x < job.window_count; x++)
            if (heard >> x & 1)
                at[count++] = x * job.pitch;
        if (block->problem->kernels->energy->first_below(&set->table, job.to, at, count, least) <
            count)
            return (pk_tile_verdict){.unsafe = true};
        verdict.silent[output[PK_Z] * block->tilings[PK_Y].tile + output[PK_Y]] =
            (uint8_t)(~heard & ((1U << job.window_count) - 1));
    } while (pk_next_point(PK_X, outputs, output));
    return verdict;
}
