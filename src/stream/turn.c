/* One turn of a stream: what is due from each layer, and computing that. */
#include <assert.h>

#include "src/plan/tape.h"
#include "src/stream/stream.h"

static pk_progress progress_of(const pk_timed_layer *layer) {
    const pk_timeline *time = &layer->time;
    pk_progress own = layer->reads[0]->progress;
    if (layer->reads[0]->frame) {
        int64_t covered = own.due < time->pads.wait ? 0 : pk_timeline_covered(time, own.due);
        own.sure = pk_timeline_total(time, own.sure);
        own.due = pk_min(covered, own.sure);
    }
    for (int r = 1; r < layer->read_count; r++) {
        own.due = pk_min(own.due, layer->reads[r]->progress.due);
        own.sure = pk_min(own.sure, layer->reads[r]->progress.sure);
    }
    return own;
}

void pk_forecast(pk_stream *stream, int64_t frames) {
    if (frames == stream->forecast)
        return;
    stream->forecast = frames;
    for (int i = 0; i < stream->info.input_count; i++) {
        stream->inputs[i].history->progress = (pk_progress){frames, frames};
        stream->inputs[i].history->next_end = frames;
    }
    for (pk_timed_layer *layer = stream->layers; layer < stream->layers + stream->layer_count;
         layer++) {
        pk_history *output = layer->writes;
        pk_progress own = frames > 0 ? progress_of(layer) : (pk_progress){0};
        layer->due = own.due;
        if (layer->is_first_writer) {
            output->progress = own;
            output->next_end = own.due;
        } else if (layer->has_clock) {
            output->progress.due = pk_min(output->progress.due, own.due);
            output->progress.sure = pk_min(output->progress.sure, own.sure);
            output->next_end = pk_max(output->next_end, own.due);
        }
    }
}

/* The pool has divided by all the taps in time, since the padding is stored. `origin` is the output
 * frame at the start of the plan. */
static void rescale_ends(pk_stream *stream, const pk_timed_layer *layer, const pk_pointers *pool,
                         int64_t origin) {
    pk_box box = layer->box;
    pk_range frames = box.axes[layer->axis];
    pk_axis window = layer->window;
    window.input = pk_min(layer->reads[0]->total, 2 * PK_MAX_ELEMENTS);
    for (int64_t f = frames.begin; f < frames.end; f++) {
        int64_t live = pk_range_size(pk_axis_live_taps(&window, origin + f));
        if (live == 0 || live == window.kernel)
            continue;
        float scale = (float)((double)window.kernel / (double)live);
        pk_pointers buffers = {
            {pool->output, &scale}, {pool->output_shift}, pool->output, pool->output_shift};
        box.axes[layer->axis] = (pk_range){f, f + 1};
        layer->rescale->ops->run(layer->rescale, &buffers, &box, stream->scratch);
    }
}

static int64_t shift_to(const pk_history *history, int64_t frame) {
    return (history->first - frame) * history->frame;
}

/* Points the plan at its operands, for a run from that group on. Returns its first output frame. */
static inline int64_t aim(const pk_timed_layer *layer, int64_t group, pk_pointers *buffers) {
    const pk_timeline *time = &layer->time;
    int64_t origin = group * time->up - time->crop;
    buffers->output = layer->writes->data;
    buffers->output_shift = shift_to(layer->writes, origin);
    buffers->inputs[PK_RESIDUAL] = NULL;
    for (int r = 0; r < layer->read_count; r++) {
        buffers->inputs[r] = layer->reads[r]->data;
        buffers->input_shifts[r] =
            shift_to(layer->reads[r], r ? origin : group * time->step - time->pads.lead);
        assert(r ? layer->given >= layer->reads[r]->first : buffers->input_shifts[0] <= 0);
    }
    return origin;
}

/* Runs the plan once, toward frame `due`. */
static void run_plan(pk_stream *stream, pk_timed_layer *layer, int64_t due, pk_pointers *buffers) {
    const pk_timeline *time = &layer->time;
    int64_t origin = aim(layer, pk_floor_div(layer->given + time->crop, time->up), buffers);
    pk_range frames = {layer->given - origin, pk_min(due - origin, layer->groups * time->up)};
    layer->given = origin + frames.end;
    if (layer->tape && frames.begin == 0 && frames.end == layer->taped) {
        pk_tape_play(layer->tape, buffers);
        return;
    }
    layer->box.axes[layer->axis] = frames;
    layer->plan->ops->run(layer->plan, buffers, &layer->box, stream->scratch);
    if (layer->rescale)
        rescale_ends(stream, layer, buffers, origin);
}

/* The cycles that a plan spends on walking its zones, which a tape leaves out. */
static double zone_cycles(const pk_plan *plan) {
    return pk_price(&plan->machine, PK_ZONE, plan->work.counts[PK_ZONE]) +
           pk_price(&plan->machine, PK_ZONE_TAP, plan->work.counts[PK_ZONE_TAP]);
}

pk_status pk_record_layers(pk_stream *stream) {
    for (pk_timed_layer *layer = stream->layers; layer < stream->layers + stream->layer_count;
         layer++) {
        pk_pointers buffers = {.output = layer->writes->data};
        for (int r = 0; r < layer->read_count; r++)
            buffers.inputs[r] = layer->reads[r]->data;
        layer->box.axes[layer->axis] = (pk_range){0, layer->taped};
        if (layer->taped > 0)
            PK_TRY(
                pk_tape_record(layer->plan, buffers, &layer->box, stream->scratch, &layer->tape));
        if (layer->tape)
            stream->cycles -= zone_cycles(layer->plan);
    }
    return PK_OK;
}

void pk_run_layers(pk_stream *stream) {
    pk_pointers buffers = {0};
    for (pk_timed_layer *layer = stream->layers; layer < stream->layers + stream->layer_count;
         layer++) {
        pk_history *input = layer->reads[0];
        pk_history *output = layer->writes;
        int64_t due = pk_min(layer->has_clock ? layer->due : output->progress.due, output->total);
        if (pk_has_pads(&layer->time.pads) && (!input->has_lead || input->total < INT64_MAX))
            pk_history_pad(stream->kernels, input);
        pk_history_extend(stream->kernels, output);
        while (layer->given < due)
            run_plan(stream, layer, due, &buffers);
    }
}
