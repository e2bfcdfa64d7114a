/* The public calls that resample: they check everything before they change anything. */
#include "src/base/error.h"
#include "src/resample/state.h"
#include "src/shape/copy.h"
#include "src/shape/overlap.h"

/* The input or the output of a call, with at least one frame. */
typedef struct {
    const char *name;
    const float *data;
    int64_t frames;
    pk_fir_strides strides;
    pk_range bytes; /* that it spans, from `data` */
} side;

static pk_layout layout_of(const pk_resampler_design *design, const side *given) {
    int parts = design->parts;
    return (pk_layout){
        .shape = {.rank = 3,
                  .dims = {design->channels, given->frames, parts},
                  .strides = {given->strides.channel * parts, given->strides.frame * parts, 1}}};
}

/* A stride that is never used may be anything, so it becomes 1. */
static pk_fir_strides used_strides(pk_fir_strides given, int64_t frames, int64_t channels) {
    return (pk_fir_strides){frames > 1 ? given.frame : 1, channels > 1 ? given.channel : 1};
}

/* It also finds the extent. */
static inline pk_status check_side(const pk_resampler_design *design, side *given) {
    if (!given->data || (uintptr_t)given->data % sizeof(float))
        return pk_fail(PK_INVALID, "%s is %s", given->name, given->data ? "misaligned" : "NULL");
    int64_t along = 0;
    int64_t across = 0;
    const int64_t limit = PK_MAX_ELEMENTS / 4;
    if (__builtin_mul_overflow(given->frames - 1, given->strides.frame, &along) ||
        __builtin_mul_overflow(design->channels - 1, given->strides.channel, &across) ||
        pk_max(along, across) > limit || pk_min(along, across) < -limit)
        return pk_fail(PK_TOO_LARGE, "the strides of %s are too large", given->name);
    int64_t size = design->parts * (int64_t)sizeof(float);
    given->bytes = (pk_range){size * (pk_min(along, 0) + pk_min(across, 0)),
                              size * (pk_max(along, 0) + pk_max(across, 0) + 1)};
    return PK_OK;
}

static pk_status refuse_frames(int64_t frames) {
    if (frames < 0)
        return pk_fail(PK_INVALID, "frames is %" PRId64 "; it must be at least 0", frames);
    return pk_fail(PK_TOO_LARGE, "frames is %" PRId64 "; that is too many for one call", frames);
}

/* Checks the buffers of a call that takes `frames` and gives `outputs`, where -1 stands for too
 * many. `call` gets the chunk, with those counts. */
static pk_status check_chunk(const pk_resampler_design *design, const pk_fir_chunk *chunk,
                             int64_t frames, int64_t outputs, pk_fir_chunk *call) {
    if (outputs < 0)
        return refuse_frames(frames);
    if (chunk->capacity < outputs)
        return pk_fail(PK_INVALID,
                       "the output has room for %" PRId64 " frames, but this call gives %" PRId64,
                       chunk->capacity, outputs);
    side input = {"the input", chunk->input, frames,
                  used_strides(chunk->input_strides, frames, design->channels)};
    pk_fir_strides strides = used_strides(chunk->output_strides, outputs, design->channels);
    side output = {"the output", chunk->output, outputs, strides};
    *call = (pk_fir_chunk){chunk->input, frames, input.strides, chunk->output, outputs, strides};
    if (frames > 0)
        PK_TRY(check_side(design, &input));
    if (outputs == 0)
        return PK_OK;
    PK_TRY(check_side(design, &output));
    bool is_plain = (strides.frame == 1 && (design->channels == 1 || strides.channel >= outputs)) ||
                    (strides.channel == 1 && strides.frame >= design->channels);
    bool is_near =
        input.frames > 0 && pk_extents_meet(input.bytes, input.data, output.bytes, output.data);
    if (is_plain && !is_near)
        return PK_OK;
    pk_layout to = layout_of(design, &output);
    if (pk_overlaps_itself(&to))
        return pk_fail(PK_INVALID, "the output overlaps itself");
    pk_layout from = is_near ? layout_of(design, &input) : to;
    if (is_near && pk_operands_overlap(&from, input.data, &to, output.data))
        return pk_fail(PK_INVALID, "the output overlaps the input");
    return PK_OK;
}

static pk_fir_chunk dense_chunk(int64_t channels, bool interleaved, const float *input,
                                int64_t frames, float *output, int64_t capacity) {
    if (interleaved)
        return (pk_fir_chunk){input, frames, {channels, 1}, output, capacity, {channels, 1}};
    return (pk_fir_chunk){input, frames, {1, frames}, output, capacity, {1, capacity}};
}

static pk_status report(int64_t frames, int64_t *written) {
    if (written)
        *written = frames;
    return PK_OK;
}

int64_t pk_resampler_output_frames(const pk_resampler *resampler, int64_t frames) {
    return resampler ? pk_clock_due(&resampler->clock, frames) : -1;
}

int64_t pk_resampler_flush_frames(const pk_resampler *resampler) {
    return !resampler ? -1 : resampler->started ? resampler->info.delay : 0;
}

pk_status pk_resampler_process_strided(pk_resampler *resampler, const pk_fir_chunk *chunk,
                                       int64_t *written) {
    PK_REQUIRE(resampler, chunk);
    pk_fir_chunk call;
    int64_t due = pk_clock_due(&resampler->clock, chunk->frames);
    PK_TRY(check_chunk(&resampler->design, chunk, chunk->frames, due, &call));
    pk_resampler_sink sink = {call.output, call.output_strides};
    pk_resampler_feed(resampler, &call, &sink);
    return report(sink.written, written);
}

pk_status pk_resampler_flush_strided(pk_resampler *resampler, const pk_fir_chunk *chunk,
                                     int64_t *written) {
    PK_REQUIRE(resampler, chunk);
    pk_fir_chunk call;
    PK_TRY(check_chunk(&resampler->design, chunk, 0, pk_resampler_flush_frames(resampler), &call));
    pk_resampler_sink sink = {call.output, call.output_strides};
    if (resampler->started)
        pk_resampler_drain(resampler, &sink);
    pk_resampler_reset(resampler);
    return report(sink.written, written);
}

pk_status pk_resampler_process(pk_resampler *resampler, const float *input, int64_t frames,
                               float *output, int64_t capacity, int64_t *written) {
    PK_REQUIRE(resampler);
    pk_fir_chunk chunk = dense_chunk(resampler->design.channels, resampler->design.interleaved,
                                     input, frames, output, capacity);
    return pk_resampler_process_strided(resampler, &chunk, written);
}

pk_status pk_resampler_flush(pk_resampler *resampler, float *output, int64_t capacity,
                             int64_t *written) {
    PK_REQUIRE(resampler);
    pk_fir_chunk chunk = dense_chunk(resampler->design.channels, resampler->design.interleaved,
                                     NULL, 0, output, capacity);
    return pk_resampler_flush_strided(resampler, &chunk, written);
}

/* Whole signals */

static pk_status design_whole(const pk_resampler_desc *desc, int64_t frames,
                              pk_resampler_design *design, int64_t *outputs) {
    pk_resampler_desc fixed = *desc;
    fixed.block = 0;
    fixed.min_ratio = 0;
    PK_TRY(pk_resampler_design_init(design, &fixed));
    pk_resampler_clock clock = pk_clock_start(design, design->info.ratio);
    int64_t due = pk_clock_due(&clock, frames);
    if (due < 0)
        return refuse_frames(frames);
    *outputs = due;
    return PK_OK;
}

pk_status pk_resample_frames(const pk_resampler_desc *desc, int64_t frames, int64_t *outputs) {
    PK_REQUIRE(desc, outputs);
    pk_resampler_design design;
    return design_whole(desc, frames, &design, outputs);
}

static void copy_signal(const pk_resampler_design *design, const pk_fir_chunk *chunk) {
    pk_fir_strides to = chunk->output_strides;
    pk_fir_strides from = chunk->input_strides;
    pk_copy_strided(design->kernels, design->parts * sizeof(float), 2,
                    (int64_t[]){design->channels, chunk->frames}, chunk->output,
                    (int64_t[]){to.channel, to.frame}, chunk->input,
                    (int64_t[]){from.channel, from.frame});
}

/* Channels go a few at a time, so that memory does not grow with their number. The last group may
 * do some of them again. */
static pk_status resample_signal(const pk_resampler_design *design, const pk_fir_chunk *chunk) {
    pk_resampler_design group = *design;
    group.channels = pk_even_piece(design->channels, PK_LINE_FLOATS / design->parts);
    pk_resampler *resampler = NULL;
    PK_TRY(pk_resampler_make(&group, 0, chunk->frames, &resampler));
    for (int64_t next = 0; next < design->channels; next += group.channels) {
        int64_t first = pk_min(next, design->channels - group.channels) * design->parts;
        pk_fir_chunk part = *chunk;
        part.input += first * chunk->input_strides.channel;
        pk_resampler_sink sink = {chunk->output + first * chunk->output_strides.channel,
                                  chunk->output_strides, design->info.delay};
        if (next > 0)
            pk_resampler_reset(resampler);
        pk_resampler_feed(resampler, &part, &sink);
        pk_resampler_drain(resampler, &sink);
    }
    pk_resampler_destroy(resampler);
    return PK_OK;
}

pk_status pk_resample_strided(const pk_resampler_desc *desc, const pk_fir_chunk *chunk,
                              int64_t *written) {
    PK_REQUIRE(desc, chunk);
    pk_fir_chunk call;
    pk_resampler_design design;
    int64_t outputs = 0;
    PK_TRY(design_whole(desc, chunk->frames, &design, &outputs));
    PK_TRY(check_chunk(&design, chunk, chunk->frames, outputs, &call));
    if (outputs > 0 && design.inputs == design.outputs)
        copy_signal(&design, &call);
    else if (outputs > 0)
        PK_TRY(resample_signal(&design, &call));
    return report(outputs, written);
}

pk_status pk_resample(const pk_resampler_desc *desc, const float *input, int64_t frames,
                      float *output, int64_t capacity, int64_t *written) {
    PK_REQUIRE(desc);
    pk_fir_chunk chunk =
        dense_chunk(pk_max(desc->channels, 1), desc->interleaved, input, frames, output, capacity);
    return pk_resample_strided(desc, &chunk, written);
}
