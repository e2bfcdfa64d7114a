#include "src/conv/algorithms/shared/slider.h"

#include "src/conv/algorithms/shared/cost.h"

pk_slider pk_slider_for(const pk_kernels *kernels, const pk_axis *axis, bool along_row) {
    int64_t common = pk_gcd(axis->stride, axis->dilation);
    pk_slider slider = {
        axis, pk_floor_div(axis->dilation, common), pk_floor_div(axis->stride, common), 0,
        1,    kernels->slide->outputs[along_row]};
    bool sparse = slider.lattices > 1 && axis->output / slider.lattices < slider.outputs / 2;
    if (sparse || slider.phases >= axis->kernel)
        return (pk_slider){axis, 1, axis->kernel, axis->kernel, 1, slider.outputs};
    if (axis->stride == 2 && axis->dilation == 1 && axis->input > 2 && pk_slides_by_2(axis->kernel))
        return (pk_slider){axis, 1, 1, 1, 2, slider.outputs};
    for (int64_t phase = 0; phase < slider.phases; phase++)
        slider.entries +=
            pk_ceil_div(pk_ceil_div(axis->kernel - phase, slider.phases), PK_SLIDE_MAX_TAPS);
    return slider;
}

pk_slide_loop pk_slider_loop(const pk_slider *slider, const pk_operands *operands, int a,
                             int64_t tap_stride, pk_range outputs) {
    int64_t cells = slider->lattices * slider->axis->stride;
    return (pk_slide_loop){.count = pk_ceil_div(pk_range_size(outputs), slider->lattices),
                           .input =
                               cells < slider->axis->input ? cells * operands->input.strides[a] : 0,
                           .weight = slider->phases * tap_stride,
                           .output = slider->lattices * operands->output.strides[a],
                           .residual = slider->lattices * operands->residual.strides[a]};
}

pk_slide_entry *pk_slider_list(const pk_slider *slider, pk_range outputs, int64_t input_stride,
                               int64_t tap_stride, pk_slide_entry base, pk_slide_entry *list) {
    const pk_axis *axis = slider->axis;
    int64_t count = pk_ceil_div(pk_range_size(outputs), slider->lattices);
    int64_t cells = slider->lattices * axis->stride / slider->stride;
    for (int64_t phase = 0; phase < slider->phases; phase++) {
        int64_t taps = pk_ceil_div(axis->kernel - phase, slider->phases);
        int64_t piece = pk_even_piece(taps, PK_SLIDE_MAX_TAPS);
        for (int64_t done = 0; done < taps; done += piece, base.number++) {
            int64_t tap = phase + done * slider->phases;
            int64_t start = pk_axis_start(axis, outputs.begin) + tap * axis->dilation;
            *list = base;
            list->taps = (int32_t)pk_min(piece, taps - done);
            list->positions =
                pk_live_steps(start, cells, (count - 1) * slider->stride + list->taps, axis->input);
            if (pk_range_size(list->positions) == 0)
                continue;
            /* With a step as long as the input, one position is live, and the loop's step is 0. */
            start += cells < axis->input ? 0 : list->positions.begin * cells;
            list->input += start * input_stride;
            list->weight += tap * tap_stride;
            list++;
        }
    }
    return list;
}

int32_t pk_slider_chain(const pk_slider *slider, const pk_filter *filter, int64_t members) {
    int64_t steps = pk_ceil_div(slider->axis->kernel, slider->entries) * members;
    return pk_filter_chain(filter) ? (int32_t)pk_max(1, pk_filter_chain(filter) / steps) : 0;
}

int64_t pk_rebase_entries(pk_slide_entry *entries, int64_t count) {
    int64_t base = count > 0 ? entries->input : 0;
    for (int64_t e = 0; e < count; e++)
        entries[e].input -= base;
    return base;
}

double pk_slider_cycles(const pk_slider *slider, double copies, double load_cycles) {
    const pk_axis *axis = slider->axis;
    double outputs = (double)axis->output;
    double tiles =
        (double)slider->lattices *
        (double)pk_ceil_div(pk_ceil_div(axis->output, slider->lattices), slider->outputs);
    double entries = (double)slider->entries;
    double loads = entries * outputs * slider->stride + tiles * ((double)axis->kernel - entries);
    double sliding = pk_larger(outputs * (double)axis->kernel * 0.55, loads * load_cycles);
    return copies * (sliding + 0.4 * (double)slider->outputs * tiles * entries) + outputs +
           10 * tiles;
}

pk_slide_entry pk_outer_tap(const pk_problem *problem, const pk_view *input, int count,
                            const int64_t *at, const int64_t *tap) {
    pk_slide_entry entry = {0};
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        entry.weight *= axis->kernel;
        if (a >= count)
            continue;
        entry.weight += tap[a];
        entry.input +=
            (pk_axis_start(axis, at[a]) + tap[a] * axis->dilation) * input->strides[PK_SPACE + a];
    }
    entry.weight *= problem->filter->inputs * problem->filter->pitch;
    return entry;
}
