/* Sizing the histories. Every count of frames stays within a fixed distance of a straight line in
 * the input's length, and those distances follow from layer to layer. */
#include <math.h>

#include "src/base/memory.h"
#include "src/stream/builder.h"

enum {
    LEAST_BLOCK = 16,
    MOST_BLOCK = 4096,
    MOST_PERIOD = 16, /* strides that multiply to up to this allow blocks so many times longer */
    BLOCK_FLOATS = 1 << 20, /* the most floats in a block, unless one frame has more */
    SHORT_MEMORY = 1 << 12, /* a history of up to this many floats gets more room, to move less */
    SPARE_BLOCKS = 4,       /* at least this many blocks fit between two moves of a history */
};

/* The bounds are whole numbers but for rounding, which this makes up for. */
static int64_t whole(double frames) {
    return (int64_t)fmax(0, floor(frames + 1e-3));
}

static pk_pace *pace_of(const pk_builder *self, const pk_history *history) {
    return &self->paces[history - self->stream->histories];
}

static pk_status scale_rate(const pk_timeline *time, pk_rate *rate) {
    int64_t shared = pk_gcd(rate->frames, time->step);
    int64_t other = pk_gcd(rate->inputs, time->up);
    if (__builtin_mul_overflow(rate->frames / shared, time->up / other, &rate->frames) ||
        __builtin_mul_overflow(rate->inputs / other, time->step / shared, &rate->inputs) ||
        rate->frames > PK_STREAM_MAX_REACH)
        return pk_fail(PK_TOO_LARGE,
                       "the strides up to it multiply to more than a stream can take");
    return PK_OK;
}

/* The pace of a layer's outputs, from that of its first input. Before that input has its first
 * frames, nothing is due, whatever the padding. */
static pk_status pace_through(const pk_timeline *time, const pk_pace *input, pk_pace *own) {
    double rate = pk_rate_value(input->rate);
    double up = (double)time->up;
    double ratio = up / (double)time->step;
    double head = (double)(time->pads.lead - time->width + 1) * ratio - (double)time->crop;
    double tail = time->transposed ? (double)time->excess : head + (double)time->pads.trail * ratio;
    double waited = input->lag + (double)(time->pads.wait - 1);
    *own = (pk_pace){input->rate};
    own->lack = input->lack * ratio - (input->lack < rate ? tail : fmin(tail, 0));
    own->lag = fmax(input->lag * ratio - head, own->lack);
    own->lag = waited < rate ? own->lag : fmax(own->lag, waited * ratio);
    own->ahead = input->ahead * ratio + head + up - ratio;
    return scale_rate(time, &own->rate);
}

/* Joins two branches. Those that are read go at the slower one's pace. */
static pk_status join(pk_pace *pace, const pk_pace *other, bool is_read) {
    if (pace->rate.frames == 0) {
        *pace = (pk_pace){other->rate, pace->writers, other->lag, other->lack, other->ahead};
        return PK_OK;
    }
    if (pace->rate.frames != other->rate.frames || pace->rate.inputs != other->rate.inputs)
        return pk_fail(PK_INVALID,
                       "its inputs have different rates, %g and %g frames for each of the stream's",
                       pk_rate_value(pace->rate), pk_rate_value(other->rate));
    pace->lag = fmax(pace->lag, other->lag);
    pace->lack = fmax(pace->lack, other->lack);
    pace->ahead = is_read ? fmin(pace->ahead, other->ahead) : fmax(pace->ahead, other->ahead);
    return PK_OK;
}

static void note_reads(const pk_builder *self, const pk_timed_layer *layer, const pk_pace *own) {
    const pk_timeline *time = &layer->time;
    for (int r = 0; r < layer->read_count; r++) {
        pk_pace *input = pace_of(self, layer->reads[r]);
        double groups = (own->lag + (double)(time->up - 1 - time->crop)) / (double)time->up;
        double back = r ? own->lag : groups * (double)time->step + (double)time->pads.lead;
        input->back = input->reach ? fmax(input->back, back) : back;
        input->reach = 1;
    }
}

static pk_status find_pace(pk_builder *self, pk_timed_layer *layer) {
    pk_pace *output = pace_of(self, layer->writes);
    pk_pace own = {0};
    output->writers++;
    for (int r = 0; r < layer->read_count; r++) {
        const pk_pace *input = pace_of(self, layer->reads[r]);
        if (layer->reads[r]->frame && input->rate.frames == 0)
            return pk_fail(PK_UNSUPPORTED, "it reads a constant that is as long as the signal");
        if (layer->reads[r]->frame)
            PK_TRY(r ? join(&own, input, true) : pace_through(&layer->time, input, &own));
    }
    if (!layer->has_clock)
        return PK_OK;
    note_reads(self, layer, &own);
    layer->is_first_writer = output->rate.frames == 0;
    int64_t factor = own.rate.inputs / pk_gcd(self->period, own.rate.inputs);
    if (__builtin_mul_overflow(self->period, factor, &self->period))
        self->period = INT64_MAX;
    return join(output, &own, false);
}

static void choose_block(pk_builder *self) {
    pk_stream *stream = self->stream;
    double most = MOST_BLOCK * (double)pk_min(self->period, MOST_PERIOD);
    double fastest = 1;
    for (int b = 0; b < self->compiler.program->buffer_count; b++) {
        const pk_history *history = &stream->histories[b];
        double rate = self->paces[b].rate.frames ? pk_rate_value(self->paces[b].rate) : 0;
        most = fmin(most, BLOCK_FLOATS / fmax(1, rate * (double)(history->rows * history->frame)));
        fastest = fmax(fastest, rate);
    }
    stream->block = pk_even_piece(pk_max(self->hint, LEAST_BLOCK), (int64_t)fmax(most, 1));
    stream->most_frames = PK_MAX_ELEMENTS / (int64_t)ceil(fastest);
}

/* A block that starts inside a group of outputs ends inside one more. That is spared for the
 * stream's outputs, whose pitch can then be the caller's. */
static void size_plan(const pk_builder *self, const pk_draft *draft, pk_timed_layer *layer) {
    const pk_timeline *time = &layer->time;
    pk_pace *output = pace_of(self, layer->writes);
    double frames = pk_rate_value(output->rate) * (double)self->stream->block;
    bool is_inner = self->compiler.program->buffers[draft->layer.writes].home == PK_HOME_ARENA;
    layer->groups = pk_max(1, (int64_t)ceil(frames / (double)time->up - 1e-9)) +
                    (is_inner && time->crop % time->up);
    layer->taped =
        whole(pk_rate_value(output->rate) * (double)pk_min(self->hint, self->stream->block));
    output->reach = pk_max(output->reach, layer->groups * time->up);
    for (int r = 0; r < layer->read_count; r++) {
        pk_pace *input = pace_of(self, layer->reads[r]);
        int64_t span =
            r ? layer->groups * time->up : (layer->groups - 1) * time->step + time->width;
        input->reach = pk_max(input->reach, span);
    }
}

static double frames_to_keep(const pk_history *history, const pk_pace *pace, bool is_output) {
    double back = !is_output ? pace->back : pace->writers > 1 ? pace->lag : -pace->ahead;
    if (history->pads.border != PK_BORDER_ZEROS && history->pads.trail > 0)
        back = fmax(back, pace->lag + (double)history->pads.trail + 1);
    return fmax(pace->ahead + back, pk_has_pads(&history->pads));
}

/* A plan may read all of its input, and a vector more, from the last place where it can start. */
static pk_status size_history(const pk_builder *self, int b) {
    pk_buffer *buffer = &self->compiler.program->buffers[b];
    pk_history *history = &self->stream->histories[b];
    const pk_pace *pace = &self->paces[b];
    bool is_output = buffer->home == PK_HOME_OUTPUT;
    double floats = (double)(history->rows * history->frame);
    double memory = frames_to_keep(history, pace, is_output);
    double growth =
        pk_rate_value(pace->rate) * (double)self->stream->block + pace->ahead + fmax(pace->lag, 0);
    if (fmax(floats, 1) * (memory + growth + (double)pace->reach) > 0x1p40)
        return pk_fail(PK_TOO_LARGE, "a tensor's history would pass 2^40 floats");
    history->memory = whole(memory);
    history->room = pk_max(1, whole(growth));
    if (history->memory > 0)
        history->room = (memory * floats <= SHORT_MEMORY ? 4 : 2) *
                            pk_max(history->memory, history->pads.lead) +
                        history->pads.trail + SPARE_BLOCKS * history->room;
    int64_t frames = is_output && history->memory == 0
                         ? pk_max(history->room, pace->reach)
                         : pk_pitch(history->room + pace->reach + PK_MAX_LANES, sizeof(float));
    history->pitch = frames * history->frame;
    buffer->bytes = history->rows * history->pitch * (int64_t)sizeof(float);
    if (buffer->home == PK_HOME_ARENA && history->memory > 0)
        buffer->home = PK_HOME_HISTORY;
    return PK_OK;
}

pk_status pk_size_histories(pk_builder *self) {
    pk_stream *stream = self->stream;
    int buffers = self->compiler.program->buffer_count;
    self->paces = pk_alloc_zeroed((size_t)buffers, sizeof(pk_pace));
    PK_TRY(pk_check_memory(self->paces));
    self->period = 1;
    for (int i = 0; i < stream->info.input_count; i++)
        pace_of(self, stream->inputs[i].history)->rate = (pk_rate){1, 1};
    for (int s = 0; s < stream->layer_count; s++)
        PK_TRY(pk_blame_join(self, s, find_pace(self, &stream->layers[s])));
    choose_block(self);
    for (int s = 0; s < stream->layer_count; s++) {
        if (pace_of(self, stream->layers[s].writes)->rate.frames == 0)
            return pk_blame_draft(self, s, pk_fail(PK_UNSUPPORTED, "it reads no signal"));
        size_plan(self, &self->drafts[s], &stream->layers[s]);
    }
    for (int b = 0; b < buffers; b++)
        if (stream->histories[b].frame)
            PK_TRY(size_history(self, b));
    return PK_OK;
}
