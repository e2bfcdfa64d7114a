#include "tests/fir/scenario.h"

#include "common/integer.h"
#include "tests/fir/model.h"

enum { PRODUCTS = 3000000, MOST_FRAMES = 12000, LARGEST = 4 };

typedef struct {
    pk_random *random;
    pk_fir *fir;
    fir_model model;
    int64_t most_frames; /* between resets */
    int64_t frames_left; /* in all */
    bool is_silent;      /* and so will the next chunk be */
    int64_t soloist;     /* a channel, or none, that plays through the silences */
    bool is_regular;     /* most chunks are whole blocks */
} scenario;

/* The caller's side of a chunk, with NaN between its samples. */
typedef struct {
    float *block, *data;
    int64_t floats;
    pk_fir_strides strides;
    int parts;
    void *iq; /* for a filter that takes integers: a block of them, laid out as the floats are */
} buffer;

static buffer new_buffer(scenario *run, bool dense, int64_t frames, int64_t channels, int parts) {
    pk_random *random = run->random;
    bool interleaved = dense ? run->model.desc.interleaved : pk_random_chance(random, 40);
    int64_t inner = dense ? 1 : pk_random_pick(random, 1, 1, 1, 2, -1);
    int64_t outer = (interleaved ? channels : frames) * pk_abs(inner);
    if (!dense)
        outer = (outer + pk_random_int(random, 0, 3)) * pk_random_pick(random, 1, 1, -1);
    buffer made = {.strides = {interleaved ? outer : inner, interleaved ? inner : outer},
                   .parts = parts};
    int64_t along = pk_max(frames - 1, 0) * made.strides.frame;
    int64_t across = (channels - 1) * made.strides.channel;
    made.floats = frames ? (pk_abs(along) + pk_abs(across) + 1) * parts : 0;
    made.block = pk_guard_alloc(made.floats * sizeof(float), pk_random_int(random, 0, 1));
    made.data = made.block - (frames ? pk_min(along, 0) + pk_min(across, 0) : 0) * parts;
    return made;
}

static int64_t output_channels(const pk_fir_desc *desc) {
    return desc->outputs ? desc->outputs : desc->channels;
}

static float *sample_at(const buffer *side, int64_t frame, int64_t channel) {
    return side->data +
           (frame * side->strides.frame + channel * side->strides.channel) * side->parts;
}

static double complex value_of(const float *sample, int parts) {
    return __builtin_complex((double)sample[0], parts == 2 ? (double)sample[1] : 0.0);
}

static int iq_bytes(const pk_fir_desc *desc) {
    return desc->iq == PK_IQ_CI16 ? 2 : 1;
}

/* Draws the integers, and puts their values in the floats. */
static void fill_iq(scenario *run, buffer *input) {
    pk_iq_type type = run->model.desc.iq;
    input->iq = pk_guard_alloc(input->floats * iq_bytes(&run->model.desc),
                               pk_random_int(run->random, 0, 1));
    for (int64_t i = 0; i < input->floats; i++) {
        int64_t bits = pk_random_int(run->random, 0, UINT16_MAX);
        if (type == PK_IQ_CI16)
            input->block[i] = (float)(((int16_t *)input->iq)[i] = (int16_t)bits) / 32768;
        else if (type == PK_IQ_CI8)
            input->block[i] = (float)(((int8_t *)input->iq)[i] = (int8_t)bits) / 128;
        else
            input->block[i] = ((float)(((uint8_t *)input->iq)[i] = (uint8_t)bits) - 127.5F) / 128;
    }
}

static void fill_floats(scenario *run, const buffer *input, int64_t frames) {
    int64_t channels = run->model.desc.channels;
    int64_t silent_from = pk_random_chance(run->random, 25) ? pk_random_int(run->random, 0, frames)
                          : run->is_silent                  ? 0
                                                            : frames;
    run->is_silent = silent_from < frames && pk_random_chance(run->random, 70);
    for (int64_t n = 0; n < frames * channels; n++) {
        int largest = n / channels < silent_from || n % channels == run->soloist ? LARGEST : 0;
        pk_random_fill_integers(run->random, sample_at(input, n / channels, n % channels),
                                input->parts, -largest, largest);
    }
    static const float flaw_values[] = {NAN, INFINITY, -INFINITY, 0x1p26F, -0x1p60F, 0x1p120F};
    for (int64_t flaws = frames ? pk_random_pick(run->random, 0, 0, 0, 0, 0, 0, 1, 3) : 0;
         flaws--;) {
        float *x = sample_at(input, pk_random_int(run->random, 0, frames - 1),
                             pk_random_int(run->random, 0, channels - 1));
        x[pk_random_int(run->random, 0, input->parts - 1)] =
            flaw_values[pk_random_int(run->random, 0, PK_COUNT(flaw_values) - 1)];
    }
}

/* Fills the input and tells the model. Returns the start of a chunk. */
static pk_fir_chunk fill_input(scenario *run, buffer *input, int64_t frames) {
    const pk_fir_desc *desc = &run->model.desc;
    if (desc->iq)
        fill_iq(run, input);
    else
        fill_floats(run, input, frames);
    for (int64_t frame = 0; frame < frames; frame++)
        for (int64_t channel = 0; channel < desc->channels; channel++)
            model_set_input(&run->model, frame, channel,
                            value_of(sample_at(input, frame, channel), input->parts));
    if (!desc->iq)
        return (pk_fir_chunk){input->data, frames, input->strides};
    return (pk_fir_chunk){NULL, frames, input->strides,
                          .iq = (char *)input->iq + (input->data - input->block) * iq_bytes(desc)};
}

/* A complex sample is spoiled when either of its parts is. The bound follows the output's own
 * window, so an outlier elsewhere may leave no trace, and a silent window must give 0. */
static void check_sample(const scenario *run, double complex got, double complex want,
                         double loudest) {
    const fir_model *model = &run->model;
    bool exact = pk_fir_get_info(run->fir)->transform == 0 && !model->older.values &&
                 loudest <= LARGEST && !model->has_tuned && !model->desc.iq;
    double typical = LARGEST * (loudest > 0 ? fmax(model->desc.iq ? 1 : LARGEST, loudest) : 0) *
                     sqrt(1 + (double)model->desc.max_taps / (double)model->desc.up) *
                     sqrt(model->desc.outputs ? (double)model->desc.channels : 1);
    if (isfinite(cabs(want)) ? !(cabs(got - want) <= (exact ? 0 : 2e-6 * typical))
                             : isfinite(cabs(got)))
        pk_test_fail("output %" PRId64 " is %g%+gi, not %g%+gi", model->outputs, creal(got),
                     cimag(got), creal(want), cimag(want));
}

/* Checks the outputs, and that nothing else was written. */
static void check_output(scenario *run, const buffer *output, int64_t frames) {
    for (int64_t frame = 0; frame < frames; frame++, model_step(&run->model))
        for (int64_t channel = 0; channel < output_channels(&run->model.desc); channel++) {
            model_sample want = model_output(&run->model, channel);
            float *got = sample_at(output, frame, channel);
            check_sample(run, value_of(got, output->parts), want.value, want.loudest);
            memset(got, 0xff, output->parts * sizeof(float));
        }
    for (size_t i = 0; i < output->floats * sizeof(float); i++)
        if (((const uint8_t *)output->block)[i] != 0xff)
            pk_test_fail("byte %zu of the output's block was written", i);
}

static int output_parts(const pk_fir_desc *desc) {
    return 1 + (desc->complex_samples || desc->complex_taps);
}

static pk_status call(scenario *run, bool dense, bool flushes, const pk_fir_chunk *chunk,
                      int64_t *written) {
    pk_test_allocator_trap();
    pk_status status = PK_OK;
    if (!dense)
        status =
            (flushes ? pk_fir_flush_strided : pk_fir_process_strided)(run->fir, chunk, written);
    else if (flushes)
        status = pk_fir_flush(run->fir, chunk->output, chunk->capacity, written);
    else if (chunk->iq)
        status = pk_fir_process_iq(run->fir, chunk->iq, chunk->frames, chunk->output,
                                   chunk->capacity, written);
    else
        status = pk_fir_process(run->fir, chunk->input, chunk->frames, chunk->output,
                                chunk->capacity, written);
    pk_test_allocator_restore();
    return status;
}

/* Sometimes the call is first made with too small an output, which must change nothing. */
static void call_for(scenario *run, bool dense, bool flushes, pk_fir_chunk chunk, int64_t outputs) {
    int64_t written = -1;
    if (outputs > 0 && pk_random_chance(run->random, 10)) {
        pk_fir_chunk small = chunk;
        small.capacity = outputs - 1;
        assert_refused(call(run, dense, flushes, &small, &written), PK_INVALID, "room for");
    }
    assert_ok(call(run, dense, flushes, &chunk, &written));
    assert_int_equal(written, outputs);
}

static void process(scenario *run) {
    const pk_fir_desc *desc = &run->model.desc;
    int64_t frames =
        pk_random_int(run->random, 0, pk_random_pick(run->random, 1, 20, 300, 2000, 9000));
    if (pk_random_chance(run->random, run->is_regular ? 95 : 20))
        frames = desc->block * pk_random_pick(run->random, 1, 1, 1, 3);
    frames = pk_min(frames, pk_min(run->frames_left, run->most_frames - run->model.frames));
    run->frames_left -= frames;
    int64_t outputs = model_output_frames(&run->model, frames);
    assert_int_equal(pk_fir_output_frames(run->fir, frames), outputs);
    bool dense = pk_random_chance(run->random, 60);
    buffer input = new_buffer(run, dense, frames, desc->channels, 1 + desc->complex_samples);
    bool in_place = !desc->iq && desc->up == desc->down && input.parts == output_parts(desc) &&
                    desc->channels == output_channels(desc) && pk_random_chance(run->random, 25);
    int64_t capacity = in_place ? frames : outputs + pk_random_pick(run->random, 0, 0, 2);
    buffer output =
        in_place ? input
                 : new_buffer(run, dense, capacity, output_channels(desc), output_parts(desc));
    pk_fir_chunk chunk = fill_input(run, &input, frames);
    chunk.output = output.data;
    chunk.capacity = capacity;
    chunk.output_strides = output.strides;
    call_for(run, dense, false, chunk, outputs);
    if (frames > 0)
        model_adopt(&run->model);
    model_take(&run->model, frames);
    check_output(run, &output, outputs);
    pk_guard_free(input.block);
    pk_guard_free(input.iq);
    pk_guard_free(in_place ? NULL : output.block);
}

static void flush(scenario *run) {
    int64_t outputs = model_flush_frames(&run->model);
    assert_int_equal(pk_fir_flush_frames(run->fir), outputs);
    bool dense = pk_random_chance(run->random, 60);
    buffer output = new_buffer(run, dense, outputs, output_channels(&run->model.desc),
                               output_parts(&run->model.desc));
    call_for(run, dense, true,
             (pk_fir_chunk){
                 .output = output.data, .capacity = outputs, .output_strides = output.strides},
             outputs);
    model_adopt(&run->model);
    check_output(run, &output, outputs);
    model_reset(&run->model);
    pk_guard_free(output.block);
}

static model_taps random_taps(pk_random *random, const pk_fir_desc *desc, int64_t count) {
    int64_t entry = count * (1 + desc->complex_taps);
    int64_t floats = entry * pk_max(1, desc->channels * (desc->outputs + desc->separate_taps));
    model_taps taps = {pk_test_calloc(floats, sizeof(float)), count};
    pk_random_fill_integers(random, taps.values, floats, -LARGEST, LARGEST);
    /* With whole taps, a transform's outputs are rounded, which would hide small errors. */
    bool halved = pk_random_chance(random, 70);
    for (int64_t i = 0; halved && i < floats; i++)
        taps.values[i] /= 2;
    for (int64_t at = 0; desc->outputs && at < floats; at += entry)
        if (pk_random_chance(random, 20))
            memset(taps.values + at, 0, entry * sizeof(float));
    return taps;
}

static void swap(scenario *run) {
    const pk_fir_desc *desc = &run->model.desc;
    int64_t fewer =
        pk_random_chance(run->random, 50) ? 0 : pk_random_int(run->random, 0, desc->max_taps - 1);
    model_taps taps = random_taps(run->random, desc, desc->max_taps - fewer);
    taps.crossfade = pk_random_pick(run->random, 0, 0, 1, 50, 3000);
    pk_fir_taps *prepared = NULL;
    assert_ok(pk_fir_prepare(run->fir, taps.values, taps.count, &prepared));
    pk_test_allocator_trap();
    assert_ok(pk_fir_swap(run->fir, prepared, taps.crossfade));
    pk_test_allocator_restore();
    model_offer(&run->model, taps);
}

static double random_frequency(pk_random *random) {
    return pk_random_chance(random, 20) ? 0 : (double)pk_random_int(random, -99991, 99991) / 99991;
}

/* A frequency that is refused must change nothing. */
static void retune(scenario *run) {
    double frequency = random_frequency(run->random);
    pk_test_allocator_trap();
    if (run->model.desc.complex_samples) {
        assert_ok(pk_fir_set_frequency(run->fir, frequency));
        run->model.desc.frequency = frequency;
    }
    assert_refused(pk_fir_set_frequency(run->fir, frequency + 3), PK_INVALID, "frequency");
    pk_test_allocator_restore();
}

static void act(scenario *run) {
    int64_t choice = pk_random_int(run->random, 0, 39);
    if (choice < 31) {
        process(run);
    } else if (choice == 31) {
        retune(run);
    } else if (choice < 36) {
        swap(run);
    } else if (choice < 38) {
        pk_fir *copy = NULL;
        assert_ok(pk_fir_copy(run->fir, &copy));
        pk_fir_destroy(run->fir);
        run->fir = copy;
    } else if (choice == 38) {
        flush(run);
    } else {
        pk_fir_reset(run->fir);
        model_reset(&run->model);
    }
}

const pk_cpu_info pk_test_tiny_caches = {.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1};
const pk_cpu_info pk_test_huge_caches = {
    .l1_bytes = SIZE_MAX, .l2_bytes = SIZE_MAX, .l3_bytes = SIZE_MAX};

static pk_fir_desc random_desc(pk_random *random) {
    static const char *const algorithms[] = {"auto", "direct", "fft", "partitioned"};
    pk_fir_desc desc = {.up = 1, .down = 1};
    desc.algorithm = algorithms[pk_random_int(random, 0, 3)];
    desc.tap_count = pk_random_int(random, 1, pk_random_pick(random, 4, 40, 40, 300, 300, 1500));
    desc.max_taps = desc.tap_count + pk_random_pick(random, 0, 0, 0, 1, 200);
    desc.channels = pk_random_pick(random, 1, 1, 1, 1, 2, 2, 3, 4, 8, 17);
    desc.block = pk_random_pick(random, 0, 0, 1, 16, 64, 64, 100, 256, 1000);
    if (pk_random_chance(random, 45)) {
        desc.up = pk_random_pick(random, 1, 1, 1, 2, 3, 4, 6, 17, 160);
        desc.down = pk_random_pick(random, 1, 1, 2, 3, 4, 5, 10, 16, 25, 147);
    }
    desc.complex_samples = pk_random_chance(random, 40);
    if (desc.complex_samples && pk_random_chance(random, 50)) {
        desc.iq = (pk_iq_type)pk_random_int(random, PK_IQ_NONE, PK_IQ_CU8);
        desc.frequency = random_frequency(random);
    }
    desc.complex_taps = pk_random_chance(random, 25);
    desc.outputs = pk_random_pick(random, 0, 0, 0, 0, 0, 1, 2, 3);
    desc.separate_taps = !desc.outputs && pk_random_chance(random, 40);
    desc.interleaved = pk_random_chance(random, 50);
    desc.keep_denormals = pk_random_chance(random, 10);
    const pk_cpu_info *cpus[] = {NULL, &pk_test_tiny_caches, &pk_test_huge_caches};
    desc.cpu = cpus[pk_random_int(random, 0, 2)];
    if (desc.channels > 4)
        desc.max_taps = desc.tap_count = 1 + desc.tap_count % 200;
    return desc;
}

void pk_test_fir_scenario(pk_random *random, const char *isa) {
    scenario run = {.random = random, .model.desc = random_desc(random)};
    pk_fir_desc *desc = &run.model.desc;
    pk_test_note("%s, %s: %" PRId64 " taps of %" PRId64 ", %" PRId64 " channels, %" PRId64
                 " outputs, rate %" PRId64 "/%" PRId64 ", block %" PRId64
                 ", complex samples %d, taps %d, L1 %zu",
                 isa, desc->algorithm, desc->tap_count, desc->max_taps, desc->channels,
                 desc->outputs, desc->up, desc->down, desc->block, desc->complex_samples,
                 desc->complex_taps, desc->cpu ? desc->cpu->l1_bytes : 0);
    run.model.taps = random_taps(random, desc, desc->tap_count);
    desc->taps = run.model.taps.values;
    desc->isa = isa;
    run.soloist = pk_random_int(random, -2, desc->channels - 2);
    run.is_regular = desc->block > 1 && pk_random_chance(random, 50);
    assert_ok(pk_fir_create(desc, &run.fir));

    int64_t per_frame = desc->channels * pk_max(1, desc->outputs) *
                        (30 + (desc->max_taps + 40 * desc->up) / desc->down);
    run.frames_left = PRODUCTS / per_frame;
    run.most_frames = pk_min(MOST_FRAMES, run.frames_left);
    run.model.signal = pk_test_calloc(run.most_frames * desc->channels, sizeof(double complex));
    for (int64_t calls = pk_random_int(random, 1, 40); calls > 0 && run.frames_left > 0; calls--)
        act(&run);
    flush(&run);

    pk_fir_destroy(run.fir);
    free(run.model.signal);
    free(run.model.taps.values);
}
