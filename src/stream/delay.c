/* What a graph's stream does in the long run, found by forecasting one period of it. */
#include <math.h>

#include "src/stream/builder.h"

enum { MOST_PERIOD = 1 << 16, MOST_DELAY = 1 << 28 };

/* Whether the layer's inputs, and the parts of its output, have one length under the forecast. */
static bool lengths_agree(const pk_timed_layer *layer) {
    int64_t length = layer->writes->progress.sure;
    for (int r = 0; r < layer->read_count; r++) {
        int64_t sure = layer->reads[r]->progress.sure;
        if (layer->reads[r]->frame && (r ? sure : pk_timeline_total(&layer->time, sure)) != length)
            return false;
    }
    return true;
}

static int layers_that_agree(const pk_stream *stream) {
    int s = 0;
    while (s < stream->layer_count && lengths_agree(&stream->layers[s]))
        s++;
    return s;
}

/* The inputs after which every tensor is under way. */
static double start_of_long_run(const pk_builder *self) {
    double frames = 1;
    for (int b = 0; b < self->compiler.program->buffer_count; b++) {
        const pk_pace *pace = &self->paces[b];
        double wait = (double)self->stream->histories[b].pads.wait;
        if (pace->rate.frames)
            frames = fmax(frames, (pace->lag + wait + 1) / pk_rate_value(pace->rate));
    }
    return ceil(frames);
}

/* The inputs that have come since the time of an output's next frame. */
static int64_t delay_of(const pk_builder *self, const pk_history *output) {
    pk_rate rate = self->paces[output - self->stream->histories].rate;
    int64_t due = output->progress.due;
    return self->stream->forecast - due / rate.frames * rate.inputs -
           due % rate.frames * rate.inputs / rate.frames;
}

pk_status pk_find_delay(pk_builder *self) {
    pk_stream *stream = self->stream;
    double start = start_of_long_run(self);
    if (self->period > MOST_PERIOD)
        return pk_fail(PK_TOO_LARGE, "the strides in time multiply to more than 2^16");
    if (start > MOST_DELAY)
        return pk_fail(PK_TOO_LARGE, "the graph's delay passes 2^28 frames");
    int agreeing = 0;
    for (int64_t i = 0; i < self->period; i++) {
        pk_forecast(stream, (int64_t)start + i);
        agreeing = (int)pk_max(agreeing, layers_that_agree(stream));
        for (int o = 0; o < stream->info.output_count; o++)
            stream->info.delay =
                pk_max(stream->info.delay, delay_of(self, stream->outputs[o].history));
    }
    if (agreeing == stream->layer_count)
        return PK_OK;
    return pk_blame_join(self, agreeing,
                         pk_fail(PK_INVALID, "the branches that meet in it differ in length, "
                                             "however long the signal is"));
}
