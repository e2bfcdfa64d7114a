/* The public calls that filter: they check everything, and then cannot fail. */
#include "src/fir/filter.h"

#include "src/base/error.h"
#include "src/shape/overlap.h"

enum { PLAIN_SIZE = (1 << 26) - 1 }; /* no product of two such sizes is too large */

/* The input or the output of a call. */
typedef struct {
    const char *name;
    const void *data;
    int64_t frames;
    pk_fir_strides strides;
    int parts;
    int64_t channels;
    pk_iq_type type;
    uintptr_t begin, end; /* the addresses that it spans */
} buffer;

static pk_layout layout_of(const buffer *side) {
    pk_type types[] = {PK_FLOAT32, PK_FLOAT16 /* for its size */, PK_INT8, PK_UINT8};
    return (pk_layout){.type = types[side->type],
                       .shape = {.rank = 3,
                                 .dims = {side->channels, side->frames, side->parts},
                                 .strides = {side->strides.channel * side->parts,
                                             side->strides.frame * side->parts, 1}}};
}

/* Checks a buffer of at least one frame, and finds its extent. Unused strides become 1. */
static pk_status check_buffer(buffer *side) {
    int64_t channels = side->channels;
    if (!side->data || ((uintptr_t)side->data & (pk_part_bytes(side->type) - 1)))
        return pk_fail(PK_INVALID, "%s is %s", side->name, side->data ? "misaligned" : "NULL");
    side->strides.frame = side->frames > 1 ? side->strides.frame : 1;
    side->strides.channel = channels > 1 ? side->strides.channel : 1;
    int64_t along = 0;
    int64_t across = 0;
    const int64_t limit = PK_MAX_ELEMENTS / 4;
    if (__builtin_mul_overflow(side->frames - 1, side->strides.frame, &along) ||
        __builtin_mul_overflow(channels - 1, side->strides.channel, &across) ||
        pk_max(along, across) > limit || pk_min(along, across) < -limit)
        return pk_fail(PK_TOO_LARGE,
                       "the strides of %s, %" PRId64 " and %" PRId64 ", are too large", side->name,
                       side->strides.frame, side->strides.channel);
    int64_t size = side->parts * pk_part_bytes(side->type);
    side->begin = (uintptr_t)side->data + size * (pk_min(along, 0) + pk_min(across, 0));
    side->end = (uintptr_t)side->data + size * (pk_max(along, 0) + pk_max(across, 0) + 1);
    return PK_OK;
}

/* Whether a buffer's channels, or its frames, are dense rows that do not overlap. */
static inline bool has_dense_rows(pk_fir_strides strides, int64_t frames, int64_t channels) {
    return (strides.frame == 1 && (channels == 1 || strides.channel >= frames)) ||
           (strides.channel == 1 && strides.frame >= channels);
}

static pk_status check_output(const pk_fir_chunk *chunk, buffer *output) {
    if (chunk->capacity < output->frames)
        return pk_fail(PK_INVALID,
                       "the output has room for %" PRId64 " frames, but this call gives %" PRId64,
                       chunk->capacity, output->frames);
    if (output->frames == 0)
        return PK_OK;
    PK_TRY(check_buffer(output));
    if (has_dense_rows(output->strides, output->frames, output->channels))
        return PK_OK;
    pk_layout layout = layout_of(output);
    return pk_overlaps_itself(&layout) ? pk_fail(PK_INVALID, "the output overlaps itself") : PK_OK;
}

static inline bool is_in_place(const pk_fir_design *design, const void *input, pk_fir_strides from,
                               const void *output, pk_fir_strides to) {
    return input == output && from.frame == to.frame && from.channel == to.channel && !design->iq &&
           design->input_parts == design->output_parts &&
           design->channels == design->output_channels && pk_fir_keeps_rate(design);
}

static pk_status check_apart(const pk_fir *fir, const buffer *input, const buffer *output,
                             bool *in_place) {
    if (output->frames == 0 || input->end <= output->begin || output->end <= input->begin)
        return PK_OK;
    *in_place =
        is_in_place(&fir->design, input->data, input->strides, output->data, output->strides);
    if (*in_place)
        return PK_OK;
    pk_layout from = layout_of(input);
    pk_layout to = layout_of(output);
    if (!pk_operands_overlap(&from, input->data, &to, output->data))
        return PK_OK;
    return pk_fail(PK_INVALID,
                   "the output overlaps the input; a filter runs in place only when it "
                   "keeps the rate and the two have the same type, channels and strides");
}

static pk_status check_type(const pk_fir *fir, const pk_fir_chunk *chunk) {
    if (fir->design.iq && chunk->input)
        return pk_fail(PK_INVALID, "this filter takes integer IQ, not floats: call "
                                   "pk_fir_process_iq, or set the chunk's iq");
    if (!fir->design.iq && !chunk->input && chunk->iq)
        return pk_fail(PK_INVALID, "this filter takes floats, since its descriptor had no iq type");
    return PK_OK;
}

static buffer output_of(const pk_fir *fir, const pk_fir_chunk *chunk, int64_t frames) {
    return (buffer){"the output",
                    chunk->output,
                    frames,
                    chunk->output_strides,
                    fir->design.output_parts,
                    fir->design.output_channels};
}

static pk_fir_strides dense_strides(const pk_fir *fir, int64_t channels, int64_t frames) {
    return fir->design.interleaved ? (pk_fir_strides){channels, 1} : (pk_fir_strides){1, frames};
}

int64_t pk_fir_output_frames(const pk_fir *fir, int64_t frames) {
    int64_t phases = 0;
    if (!fir || frames < 0 || __builtin_mul_overflow(frames, fir->design.up, &phases) ||
        phases > PK_MAX_ELEMENTS)
        return -1;
    return pk_fir_outputs_of(fir, frames);
}

/* The outputs that a flush would give, under the taps that it would use. */
static int64_t remaining_frames(const pk_fir *fir) {
    const pk_fir_taps *newer = fir->taps[PK_NEW_TAPS];
    const pk_fir_taps *older = fir->taps[PK_OLD_TAPS];
    if (!older && fir->taps[PK_NEXT_TAPS]) {
        older = fir->taps[PK_NEXT_TAPS]->crossfade ? newer : NULL;
        newer = fir->taps[PK_NEXT_TAPS];
    }
    int64_t reach = pk_max(newer->count, older ? older->count : 0) - fir->design.up;
    return fir->clock.time ? pk_max(0, pk_ceil_div(reach - fir->clock.phase, fir->design.down)) : 0;
}

int64_t pk_fir_flush_frames(pk_fir *fir) {
    if (!fir)
        return -1;
    pk_fir_collect(fir);
    return remaining_frames(fir);
}

__attribute__((noinline)) static pk_status check_and_process(pk_fir *fir, const pk_fir_chunk *chunk,
                                                             int64_t *written) {
    PK_TRY(pk_check_count("frames", chunk->frames, 0, INT64_MAX));
    buffer input = {"the input",
                    fir->design.iq ? chunk->iq : chunk->input,
                    chunk->frames,
                    chunk->input_strides,
                    fir->design.input_parts,
                    fir->design.channels,
                    fir->design.iq};
    buffer output = output_of(fir, chunk, pk_fir_output_frames(fir, chunk->frames));
    if (output.frames < 0)
        return pk_fail(PK_TOO_LARGE, "frames is %" PRId64 "; that is too many for one call",
                       chunk->frames);
    PK_TRY(check_output(chunk, &output));
    if (input.frames > 0) {
        PK_TRY(check_type(fir, chunk));
        PK_TRY(check_buffer(&input));
        bool in_place = false;
        PK_TRY(check_apart(fir, &input, &output, &in_place));
        pk_fir_run_chunk(fir,
                         &(pk_fir_chunk){chunk->input, input.frames, input.strides, chunk->output,
                                         output.frames, output.strides, input.data},
                         in_place);
    }
    if (written)
        *written = output.frames;
    return PK_OK;
}

/* The address after a buffer whose frames and strides are from 0 to PLAIN_SIZE. */
static inline uintptr_t end_of(const void *data, pk_fir_strides strides, int64_t frames,
                               int64_t channels, int64_t bytes) {
    return (uintptr_t)data +
           ((frames - 1) * strides.frame + (channels - 1) * strides.channel + 1) * bytes;
}

/* The full checks would be a quarter of a short call. So this passes the usual calls with less
 * work: it gives their outputs, and 0 for all others. */
static inline int64_t outputs_if_plain(const pk_fir *fir, const pk_fir_chunk *chunk) {
    const pk_fir_design *design = &fir->design;
    const void *input = design->iq ? chunk->iq : chunk->input;
    pk_fir_strides from = chunk->input_strides;
    pk_fir_strides to = chunk->output_strides;
    int64_t bytes = pk_part_bytes(design->iq);
    if (!input || !chunk->output || (design->iq && chunk->input) ||
        ((uintptr_t)input & (bytes - 1)) || (uintptr_t)chunk->output % sizeof(float) ||
        chunk->frames < 1 || chunk->frames > PLAIN_SIZE ||
        (uint64_t)(from.frame | from.channel | to.frame | to.channel) > PLAIN_SIZE)
        return 0;
    int64_t outputs = pk_fir_outputs_of(fir, chunk->frames);
    if (outputs > pk_min(chunk->capacity, PLAIN_SIZE) ||
        !has_dense_rows(to, outputs, design->output_channels))
        return 0;
    bool is_apart = end_of(input, from, chunk->frames, design->channels,
                           design->input_parts * bytes) <= (uintptr_t)chunk->output ||
                    end_of(chunk->output, to, outputs, design->output_channels,
                           design->output_parts * (int64_t)sizeof(float)) <= (uintptr_t)input;
    return is_apart || is_in_place(design, chunk->input, from, chunk->output, to) ? outputs : 0;
}

static inline pk_status process(pk_fir *fir, const pk_fir_chunk *chunk, int64_t *written) {
    int64_t outputs = outputs_if_plain(fir, chunk);
    if (outputs == 0)
        return check_and_process(fir, chunk, written);
    pk_fir_run_chunk(fir, chunk, chunk->input == chunk->output);
    if (written)
        *written = outputs;
    return PK_OK;
}

pk_status pk_fir_process_strided(pk_fir *fir, const pk_fir_chunk *chunk, int64_t *written) {
    PK_REQUIRE(fir, chunk);
    return process(fir, chunk, written);
}

pk_status pk_fir_flush_strided(pk_fir *fir, const pk_fir_chunk *chunk, int64_t *written) {
    PK_REQUIRE(fir, chunk);
    buffer output = output_of(fir, chunk, pk_fir_flush_frames(fir));
    PK_TRY(check_output(chunk, &output));
    if (output.frames > 0) {
        int64_t last = fir->clock.phase + (output.frames - 1) * fir->design.down;
        pk_fir_run(fir, &(pk_fir_call){.chunk = {.output = chunk->output,
                                                 .capacity = output.frames,
                                                 .output_strides = output.strides},
                                       .zeros = last / fir->design.up + 1});
    }
    pk_fir_reset(fir);
    if (written)
        *written = output.frames;
    return PK_OK;
}

static pk_status process_dense(pk_fir *fir, const float *input, const void *iq, int64_t frames,
                               float *output, int64_t capacity, int64_t *written) {
    PK_REQUIRE(fir);
    pk_fir_chunk chunk = {
        input,  frames,   dense_strides(fir, fir->design.channels, frames),
        output, capacity, dense_strides(fir, fir->design.output_channels, capacity),
        iq};
    return process(fir, &chunk, written);
}

pk_status pk_fir_process(pk_fir *fir, const float *input, int64_t frames, float *output,
                         int64_t capacity, int64_t *written) {
    return process_dense(fir, input, NULL, frames, output, capacity, written);
}

pk_status pk_fir_process_iq(pk_fir *fir, const void *iq, int64_t frames, float *output,
                            int64_t capacity, int64_t *written) {
    return process_dense(fir, NULL, iq, frames, output, capacity, written);
}

pk_status pk_fir_flush(pk_fir *fir, float *output, int64_t capacity, int64_t *written) {
    PK_REQUIRE(fir);
    pk_fir_chunk chunk = {.output = output,
                          .capacity = capacity,
                          .output_strides =
                              dense_strides(fir, fir->design.output_channels, capacity)};
    return pk_fir_flush_strided(fir, &chunk, written);
}
