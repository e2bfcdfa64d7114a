#include "src/conv/algorithms/stencil/stencil.h"

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/quantized/quantized.h"

enum { ROWS_BESIDE_A_CUT = 3, FLOATS_AHEAD = 128 };

static bool has_wide_planes(const pk_problem *problem) {
    return problem->axes[1].output > problem->kernels->stencil->plane_columns;
}

/* The band's lattice on one axis that starts at the point `at`. */
static pk_stencil_axis lattice_of(const pk_problem *problem, const pk_operands *operands, int a,
                                  const pk_box *band, const int64_t *at) {
    const pk_axis *axis = &problem->axes[a];
    int64_t count = pk_ceil_div(band->axes[PK_SPACE + a].end - at[PK_SPACE + a], axis->dilation);
    return (pk_stencil_axis){count, axis->dilation * operands->input.strides[PK_SPACE + a],
                             axis->dilation * operands->output.strides[PK_SPACE + a],
                             axis->dilation * operands->residual.strides[PK_SPACE + a],
                             pk_live_cells(operands->patch, a, at[PK_SPACE + a], 0, axis->dilation,
                                           (count - 1) * axis->stride + axis->kernel)};
}

/* The channel at which a job must end. Along the row, a job takes one wide plane or a panel of
 * narrow ones. With vectors of channels, it takes the rest of a panel that it starts inside, or
 * else all the panels that are neighbours in every operand. */
static int64_t job_end(const pk_problem *problem, const pk_choice *choice,
                       const pk_operands *operands, int64_t channel, pk_panel panel) {
    if (choice->stencil.along_row)
        return has_wide_planes(problem) ? channel + 1 : panel.end;
    int64_t block = pk_gcd(operands->input.block, operands->output.block);
    return panel.lane ? panel.end : block ? pk_round_up(channel + 1, block) : INT64_MAX;
}

/* A band of columns reads too many rows at once for the hardware's prefetchers. So it fetches its
 * own place in the next plane, if L2 holds that, or else a little further along each row. */
static void set_prefetches(const pk_problem *problem, pk_stencil_job *job) {
    bool holds_plane =
        problem->filter->groups > 1 && pk_abs(job->channels.input) <= pk_l2_floats(problem) / 2;
    job->input_ahead = holds_plane ? job->channels.input : FLOATS_AHEAD;
    job->output_ahead = holds_plane ? job->channels.output : FLOATS_AHEAD;
}

/* Runs the band's outputs that lie a dilation apart, from the row and the column of `at` on. */
static void run_lattice(const pk_problem *problem, const pk_choice *choice,
                        const pk_operands *operands, const pk_box *band, int64_t *at,
                        const pk_bytes *bursts) {
    const pk_filter *filter = problem->filter;
    int64_t input = at[PK_BATCH] * operands->input.strides[PK_BATCH] +
                    pk_center(operands->patch, 2, at + PK_SPACE) +
                    pk_tap_offset(operands->patch, 0);
    pk_stencil_job job = {.stride = (int)problem->axes[0].stride,
                          .channels = {0, operands->input.strides[PK_CHANNEL],
                                       operands->output.strides[PK_CHANNEL],
                                       operands->residual.strides[PK_CHANNEL]},
                          .rows = lattice_of(problem, operands, 0, band, at),
                          .columns = lattice_of(problem, operands, 1, band, at),
                          .weight_step = filter->pitch,
                          .bursts = {bursts[0], bursts[1]}};
    if (choice->stencil.along_row &&
        pk_has_far_rows(problem->machine, pk_activation_bytes(problem)))
        set_prefetches(problem, &job);
    const pk_stencil_kernels *kernels = problem->kernels->stencil;
    void (*run)(const pk_stencil_job *) =
        choice->stencil.along_row ? kernels->run_planes : kernels->run_pixels;
    if (filter->is_exact) {
        const pk_word_filter *words = pk_words_of_pairs(filter);
        job.flip = pk_flip(words->kind, words->conv->input.type);
        job.zero = (uint8_t)operands->zero_point ^ job.flip;
        run = words->kind->stencil;
        filter = &words->filter;
    }
    pk_range all = band->axes[PK_CHANNEL];
    for (int64_t channel = all.begin; channel < all.end; channel += job.channels.count) {
        pk_panel panel = pk_filter_panel(filter, channel);
        job.channels.count =
            pk_min(all.end, job_end(problem, choice, operands, channel, panel)) - channel;
        bool across = choice->stencil.across && job.channels.count >= kernels->across_channels &&
                      job.columns.count >= kernels->across_columns[job.stride - 1];
        if (across)
            job.channels.count = pk_round_down(job.channels.count, kernels->across_channels);
        job.input = pk_view_at(&operands->input, input + pk_channel_at(&operands->input, channel));
        job.weights = pk_panel_weights(filter, panel);
        at[PK_CHANNEL] = channel;
        job.output = pk_output_at(problem, operands, at, &job.epilogue);
        (across ? kernels->run_across : run)(&job);
    }
}

static void run_band(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *band, bool from_memory) {
    pk_range corners[2];
    for (int a = 0; a < 2; a++) {
        pk_range outputs = band->axes[PK_SPACE + a];
        corners[a] = pk_range_clip(
            (pk_range){outputs.begin, outputs.begin + problem->axes[a].dilation}, outputs);
    }
    pk_bytes bursts[PK_BURSTS] = {0};
    if (from_memory)
        pk_next_rows(problem, operands, band->axes[PK_BATCH].begin, band->axes[PK_SPACE], bursts);
    for (int i = 0; from_memory && i < PK_BURSTS; i++)
        bursts[i].count /= pk_ranges_size(2, corners);
    int64_t at[PK_BOX_RANK] = {band->axes[PK_BATCH].begin, 0, corners[0].begin, corners[1].begin};
    do {
        run_lattice(problem, choice, operands, band, at, bursts);
        for (int i = 0; from_memory && i < PK_BURSTS; i++)
            bursts[i].first += bursts[i].count;
    } while (pk_next_point(2, corners, at + PK_SPACE));
}

/* Along the row, a band of a wide plane stays in L2 from one tile to the next. The cache lines that
 * two tiles share stay in L1, if a crowded pitch lets it hold a fair number of rows. */
static int64_t plane_rows(const pk_problem *problem, const pk_view *input) {
    int64_t stride = problem->axes[0].stride;
    int64_t rows =
        pk_max(PK_STENCIL_MOST_ROWS, pk_l2_floats(problem) / 4 / (stride * problem->axes[1].input));
    if (!has_wide_planes(problem))
        return rows;
    return pk_clamp(pk_pixels_in_l1(problem, input->strides[PK_SPACE]) / stride,
                    PK_STENCIL_MOST_ROWS / 2, rows);
}

void pk_stencil_run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                    const pk_box *box, char *scratch) {
    (void)scratch;
    bool along_row = choice->stencil.along_row;
    bool has_bytes = problem->filter->is_exact;
    bool from_memory = !has_bytes && !along_row && !choice->stencil.across &&
                       pk_rows_are_in_memory(problem, operands, box);
    int64_t lattices = problem->axes[0].dilation;
    int64_t rows =
        along_row ? plane_rows(problem, &operands->input) : pk_stencil_band_rows(problem, operands);
    /* A hardware prefetcher that follows a tall band runs on into another thread's outputs. */
    if (!along_row && pk_range_size(box->axes[PK_SPACE]) < problem->axes[0].output)
        rows = pk_min(rows, ROWS_BESIDE_A_CUT);
    if (from_memory)
        rows = pk_clamp(pk_rows_in_cache(problem, operands) / lattices, 2, rows);
    if (choice->stencil.across)
        rows = PK_STENCIL_MOST_ROWS;
    rows = pk_even_piece(pk_ceil_div(pk_range_size(box->axes[PK_SPACE]), lattices), rows);
    if (choice->stencil.across) /* whole tiles */
        rows += rows % 2;
    if (has_bytes) /* its tiles go along the rows */
        rows = pk_ceil_div(problem->axes[0].output, lattices);
    int64_t size[PK_BOX_RANK] = {1, problem->filter->groups, rows * lattices,
                                 problem->axes[1].output};
    for (pk_blocks band = pk_blocks_of(PK_SPACE + 2, box, size); pk_next_block(&band);)
        run_band(problem, choice, operands, &band.box, from_memory);
}
