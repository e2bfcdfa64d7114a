#include "src/conv/algorithms/shared/slider.h"

#include "src/conv/algorithms/shared/cost.h"

pk_slider pk_slider_for(const pk_problem *problem, int a, bool along_row) {
    const pk_axis *axis = &problem->axes[a];
    pk_slider slider = {problem, a, axis, 1, problem->kernels->slide->outputs[along_row],
                        1,       1, 1,    1};
    for (int later = a + 1; later < problem->rank; later++)
        slider.tap_step *= problem->axes[later].kernel;
    int64_t common = pk_gcd(axis->stride, axis->dilation);
    int64_t lattices = pk_floor_div(axis->dilation, common);
    int64_t phases = pk_floor_div(axis->stride, common);
    bool sparse = lattices > 1 && axis->output / lattices < slider.outputs / 2;
    if (sparse || phases >= axis->kernel) { /* no two taps share a load */
        slider.phases = slider.entries = axis->kernel;
    } else if (axis->stride == 2 && axis->dilation == 1 && axis->input > 2 &&
               pk_slides_by_2(axis->kernel)) {
        slider.stride = 2;
    } else {
        slider.lattices = lattices;
        slider.phases = phases;
        slider.entries = 0;
        for (int64_t phase = 0; phase < phases; phase++)
            slider.entries +=
                pk_ceil_div(pk_ceil_div(axis->kernel - phase, phases), PK_SLIDE_MAX_TAPS);
    }
    return slider;
}

/* From a tap's weights to those of the tap with the next number. */
static int64_t weight_step(const pk_slider *slider) {
    return slider->problem->filter->inputs * slider->problem->filter->pitch;
}

pk_slide_loop pk_slider_loop(const pk_slider *slider, const pk_operands *operands,
                             pk_range outputs) {
    int a = PK_SPACE + slider->a;
    int64_t cells = slider->lattices * slider->axis->stride;
    return (pk_slide_loop){.count = pk_ceil_div(pk_range_size(outputs), slider->lattices),
                           .input =
                               cells < slider->axis->input ? cells * operands->input.strides[a] : 0,
                           .weight = slider->phases * slider->tap_step * weight_step(slider),
                           .output = slider->lattices * operands->output.strides[a],
                           .residual = slider->lattices * operands->residual.strides[a]};
}

pk_slide_entry *pk_slider_list(const pk_slider *slider, const pk_patch *patch, pk_range outputs,
                               int64_t tap, pk_slide_entry base, pk_slide_entry *list) {
    const pk_axis *axis = slider->axis;
    int64_t count = pk_ceil_div(pk_range_size(outputs), slider->lattices);
    int64_t cells = pk_floor_div(slider->lattices * axis->stride, slider->stride);
    for (int64_t phase = 0; phase < slider->phases; phase++) {
        int64_t taps = pk_ceil_div(axis->kernel - phase, slider->phases);
        int64_t piece = pk_even_piece(taps, PK_SLIDE_MAX_TAPS);
        for (int64_t done = 0; done < taps; done += piece, base.number++) {
            int64_t first = phase + done * slider->phases;
            int64_t number = tap + first * slider->tap_step;
            *list = base;
            list->taps = (int32_t)pk_min(piece, taps - done);
            list->positions = pk_live_cells(patch, slider->a, outputs.begin, first, cells,
                                            (count - 1) * slider->stride + list->taps);
            if (pk_range_size(list->positions) == 0)
                continue;
            /* With a step as long as the input, one position is live, and the loop's step is 0. */
            int64_t skipped = cells < axis->input ? 0 : list->positions.begin * cells;
            list->input =
                pk_wrapping_sum(pk_wrapping_sum(base.input, 1, pk_tap_offset(patch, number)),
                                skipped, patch->input_storage_strides[slider->a]);
            list->weight += number * weight_step(slider);
            list++;
        }
    }
    return list;
}

int32_t pk_slider_chain(const pk_slider *slider, int64_t members) {
    int64_t chain = pk_filter_chain(slider->problem->filter);
    int64_t steps = pk_ceil_div(slider->axis->kernel, slider->entries) * members;
    return chain ? (int32_t)pk_max(1, chain / steps) : 0;
}

int64_t pk_rebase_entries(pk_slide_entry *entries, int64_t count) {
    int64_t base = count > 0 ? entries->input : 0;
    for (int64_t e = 0; e < count; e++)
        entries[e].input -= base;
    return base;
}

pk_slides pk_with_outer_axes(const pk_slider *slider, pk_slides slides) {
    for (const pk_axis *axis = slider->problem->axes; axis < slider->axis; axis++) {
        slides.copies *= pk_mean_live_taps(axis);
        slides.count *= (double)axis->output;
    }
    return slides;
}

void pk_count_slides(pk_work *work, const pk_slider *slider, pk_slides slides) {
    enum { MULTIPLY, ENTRY, STORE, TILE };
    const pk_axis *axis = slider->axis;
    double outputs = slides.count * (double)axis->output;
    double tiles =
        slides.count * (double)slider->lattices *
        (double)pk_ceil_div(pk_ceil_div(axis->output, slider->lattices), slider->outputs);
    double entries = (double)slider->entries;
    double loads = entries * outputs * slider->stride + tiles * ((double)axis->kernel - entries);
    pk_count_slower(work, slides.mode + MULTIPLY, slides.copies * outputs * (double)axis->kernel,
                    slides.load, slides.copies * loads * slides.loads);
    pk_count(work, slides.mode + ENTRY, slides.copies * (double)slider->outputs * tiles * entries);
    pk_count(work, slides.mode + STORE, outputs);
    pk_count(work, slides.mode + TILE, tiles);
    double chain = (double)pk_filter_chain(slider->problem->filter);
    if (chain > 0) /* the bias is a chain too, and the last may be short */
        pk_count(work, PK_SLIDE_CHAIN_END,
                 outputs * (2 + slides.copies * (double)axis->kernel / chain));
}
