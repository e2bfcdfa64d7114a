/* Making the words that a block reads. This is a sliding window too, with a patch of its own,
 * the maker. The maker reads the real input, and has an output for each cell of words and a tap for
 * each slot of a folded word. */
#include "src/conv/quantized/quantized.h"
#include "src/shape/copy.h"
#include "src/staging/stage.h"

enum { TO, FROM };

typedef struct {
    const pk_filter *filter; /* the real one */
    const pk_patch *maker;
    pk_view input, buffer; /* from the first image and the first group */
    int64_t images, groups;
    int32_t zero_point;
} filling;

/* Runs the kernel over nested loops whose steps are in bytes. One call takes the innermost loop,
 * which is dense, and the two around it. */
static void make_lines(pk_word_job job, int count, pk_loop *loops,
                       void (*make)(const pk_word_job *)) {
    pk_loop line = loops[--count];
    count = pk_merge_loops(count, loops);
    if (count > 0 && pk_loop_continues(&loops[count - 1], &line))
        line.count *= loops[--count].count;
    job.width = line.count;
    job.inner = pk_copy_axis_at(loops, count - 1);
    job.outer = pk_copy_axis_at(loops, count - 2);
    int64_t turns[PK_BOX_RANK] = {0};
    int64_t offsets[PK_LOOP_OPERANDS] = {0};
    do {
        pk_word_job moved = job;
        moved.to += offsets[TO];
        moved.from += offsets[FROM];
        make(&moved);
    } while (pk_next_turn(count - 2, loops, turns, offsets));
}

static void fill_zone(const filling *work, const pk_zone *zone) {
    const pk_filter *filter = work->filter;
    const pk_word_filter *words = filter->words;
    const pk_word_kernels *kernels = words->kind;
    const pk_patch *maker = work->maker;
    int64_t word = sizeof(float);
    bool folds = words->folded != PK_UNFOLDED;
    bool dead = pk_ranges_size(filter->rank, zone->tap_ranges) == 0;
    uint8_t flip = pk_flip(kernels, words->conv->input.type);
    pk_word_job job = {.from = work->input.data,
                       .flip = flip,
                       .zero = (uint8_t)work->zero_point ^ flip,
                       .end = !dead};
    if (folds && !dead) {
        job.begin = (int)zone->tap_ranges[words->folded].begin;
        job.end = (int)zone->tap_ranges[words->folded].end;
        job.slot_step =
            maker->axes[words->folded].dilation * maker->input_storage_strides[words->folded];
    }
    /* A zone with no live tap reads nothing, so its input gets steps that let its loops merge as
     * far as the buffer allows. */
    int64_t growth = folds ? word : word / kernels->slots;
    pk_loop loops[PK_BOX_RANK + 1] = {
        {work->images, {work->buffer.strides[PK_BATCH] * word, work->input.strides[PK_BATCH]}}};
    int64_t first[PK_MAX_SPATIAL];
    int count = 1;
    for (int a = 0; a < filter->rank; a++) {
        first[a] = zone->output_ranges[a].begin;
        loops[count++] = (pk_loop){pk_range_size(zone->output_ranges[a]),
                                   {maker->output_storage_strides[a] * word,
                                    maker->op_strides_times_input_storage_strides[a]}};
    }
    loops[count++] = (pk_loop){work->groups, {words->filter.inputs * word, filter->inputs}};
    for (int a = 0; dead && a < count; a++)
        loops[a].steps[FROM] = loops[a].steps[TO] / growth;
    loops[count++] = (pk_loop){filter->inputs, {growth, 1}};
    job.to = pk_view_at(&work->buffer, pk_dot(filter->rank, first, maker->output_storage_strides));
    if (!dead)
        job.from = pk_view_at(
            &work->input,
            pk_wrapping_sum(pk_center(maker, filter->rank, first), 1,
                            pk_tap_offset(maker, pk_first_tap_number(maker, zone->tap_ranges))));
    make_lines(job, count, loops, folds ? kernels->fold : kernels->join);
}

/* The spare slots of a window's last word have no weight, but they must not read past the
 * block's input, which ends at `end` on the folded axis. So this fills a zone as if the whole input
 * ended there. */
static void fill_up_to(const filling *work, pk_zone zone, int a, int64_t end) {
    pk_axis shortened = work->maker->axes[a];
    shortened.input = end;
    for (pk_range rest = zone.output_ranges[a]; rest.begin < rest.end;
         rest.begin = zone.output_ranges[a].end) {
        pk_region region = pk_axis_region_from(&shortened, rest.begin);
        zone.output_ranges[a] = pk_range_clip(region.outputs, rest);
        zone.tap_ranges[a] = region.taps;
        fill_zone(work, &zone);
    }
}

pk_view pk_make_words(const pk_problem *problem, const pk_choice *choice,
                      const pk_operands *operands, const pk_box *block, char *scratch) {
    const pk_filter *filter = problem->filter;
    int64_t words = filter->words->filter.inputs;
    pk_range groups = pk_groups_of(filter, block->axes[PK_CHANNEL], choice->channel_grain);
    pk_range images = block->axes[PK_BATCH];
    pk_box cells = {{images, {groups.begin * words, groups.end * words}}};
    const pk_range *space = cells.axes + PK_SPACE;
    for (int a = 0; a < problem->rank; a++)
        cells.axes[PK_SPACE + a] =
            pk_axis_inputs(&operands->patch->axes[a], block->axes[PK_SPACE + a]);
    pk_view buffer = choice->words.buffer;
    pk_place(&buffer, PK_SPACE + problem->rank, cells.axes, scratch);
    if (pk_ranges_size(problem->rank, space) == 0)
        return buffer;
    filling work = {filter,
                    choice->words.maker,
                    operands->input,
                    buffer,
                    pk_range_size(images),
                    pk_range_size(groups),
                    operands->zero_point};
    work.input.offset +=
        images.begin * work.input.strides[PK_BATCH] + groups.begin * filter->inputs;
    work.buffer.offset += pk_corner_at(&buffer, PK_SPACE, cells.axes);
    int folded = filter->words->folded;
    for (pk_zone zone = {0}; pk_next_zone(work.maker, problem->rank, space, &zone);)
        if (folded == PK_UNFOLDED)
            fill_zone(&work, &zone);
        else
            fill_up_to(&work, zone, folded,
                       pk_axis_inputs(&problem->axes[folded], block->axes[PK_SPACE + folded]).end);
    return buffer;
}
