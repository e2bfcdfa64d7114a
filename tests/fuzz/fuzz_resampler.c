/* Resamplers in any chunks and at changing ratios, against tones that are known at every time; and
 * descriptors and calls of any size. */
#include "common/integer.h"
#include "tests/fuzz/fuzz.h"

const int pk_fuzz_quick_cases = 250;

enum { MOST_FRAMES = 20000, MOST_OUTPUTS = 12000 };

/* Each track holds a tone in the pass band. One sample of track 0 may be a flaw. */
typedef struct {
    pk_random *random;
    pk_resampler_desc desc;
    pk_resampler *resampler;
    const pk_resampler_info *info;
    int parts;
    double frequency; /* in radians per input frame */
    int64_t frames, taken;
    int64_t flaw_at;
    float flaw;
    long double time; /* of the next output, in input frames */
    int64_t given;
} scenario;

/* A guarded buffer of frames, with strides of either sign and maybe gaps. */
typedef struct {
    float *memory, *data;
    pk_fir_strides strides;
} buffer;

static double tone(const scenario *run, int64_t track, double time) {
    return sin(run->frequency / (double)(1 + track % 3) * time + (double)track);
}

static buffer new_buffer(const scenario *run, int64_t frames, bool dense) {
    int64_t channels = run->desc.channels;
    int64_t step = dense ? 1 : pk_random_pick(run->random, 1, 1, 2, -1);
    bool interleaved = dense ? run->desc.interleaved : pk_random_chance(run->random, 50);
    int64_t floats = frames * channels * run->parts * llabs(step);
    buffer made = {pk_guard_alloc(floats * sizeof(float), pk_random_int(run->random, 0, 1))};
    made.strides = interleaved ? (pk_fir_strides){step * channels, step}
                               : (pk_fir_strides){step, step * frames};
    made.data = made.memory + (step < 0 && frames ? floats - run->parts : 0);
    return made;
}

static float *sample_of(const scenario *run, buffer in, int64_t track, int64_t frame) {
    int64_t at = track / run->parts * in.strides.channel + frame * in.strides.frame;
    return in.data + at * run->parts + track % run->parts;
}

static buffer new_input(const scenario *run, int64_t first, int64_t frames, bool dense) {
    buffer input = new_buffer(run, frames, dense);
    for (int64_t track = 0; track < run->desc.channels * run->parts; track++)
        for (int64_t i = 0; i < frames; i++)
            *sample_of(run, input, track, i) = track == 0 && first + i == run->flaw_at
                                                   ? run->flaw
                                                   : (float)tone(run, track, (double)(first + i));
    return input;
}

/* An output that shows the signal at `time` depends on the inputs within the latency of that. */
static void check_output(const scenario *run, buffer output, int64_t frame, double time) {
    double reach = run->info->latency + 1e-6; /* `time` is rounded */
    double bound = 2 * pow(10, -run->info->attenuation / 20) + 1.5e-6;
    for (int64_t track = 0; track < run->desc.channels * run->parts; track++) {
        double got = *sample_of(run, output, track, frame);
        bool flawed = run->flaw_at >= 0 && track < run->parts;
        if (flawed && fabs(time - (double)run->flaw_at) <= reach)
            continue;
        bool inside = time >= reach && time + reach < (double)run->frames;
        double error = fabs(inside ? got - tone(run, track, time) : got);
        if (!(error <= (!inside ? 2 : flawed ? 1e-3 : bound)))
            pk_test_fail("track %" PRId64 " is off by %g at time %g", track, error, time);
    }
}

/* A chunk of no frames may be the flush. */
static void run_call(scenario *run, int64_t frames, bool flushes) {
    pk_resampler *resampler = run->resampler;
    bool dense = pk_random_chance(run->random, 50);
    int64_t due = flushes ? pk_resampler_flush_frames(resampler)
                          : pk_resampler_output_frames(resampler, frames);
    buffer in = new_input(run, run->taken, frames, dense);
    buffer out = new_buffer(run, due, dense);
    pk_fir_chunk chunk = {in.data, frames, in.strides, out.data, due, out.strides};
    int64_t written = -1;
    pk_test_allocator_trap();
    pk_status status =
        flushes ? (dense ? pk_resampler_flush(resampler, out.data, due, &written)
                         : pk_resampler_flush_strided(resampler, &chunk, &written))
                : (dense ? pk_resampler_process(resampler, in.data, frames, out.data, due, &written)
                         : pk_resampler_process_strided(resampler, &chunk, &written));
    pk_test_allocator_restore();
    assert_ok(status);
    assert_int_equal(written, due);
    for (int64_t i = 0; i < due; i++) {
        check_output(run, out, i, (double)run->time - run->info->latency);
        run->time += 1.0L / run->info->ratio;
    }
    run->taken += frames;
    run->given += due;
    double ahead = (double)(run->time - run->taken);
    assert_true(flushes || (ahead > -1e-6 && ahead < 1 / run->info->min_ratio + 1e-6));
    pk_guard_free(in.memory);
    pk_guard_free(out.memory);
}

static void run_stream(scenario *run) {
    const pk_resampler_info *info = run->info;
    int64_t longest = pk_random_pick(run->random, 70, 700, MOST_FRAMES);
    int steadiness = (int)pk_random_pick(run->random, 0, 90, 100);
    bool drifts = pk_random_chance(run->random, 50);
    double highest = fmin(info->max_ratio, 2 * run->desc.out_rate / run->desc.in_rate);
    run->taken = run->given = 0;
    run->time = 0;
    for (int calls = 0; run->taken < run->frames; calls++) {
        double share = (double)pk_random_int(run->random, 0, 100) / 100;
        if (drifts && pk_random_chance(run->random, 30))
            assert_ok(pk_resampler_set_ratio(
                run->resampler,
                fmin(highest, info->min_ratio * pow(highest / info->min_ratio, share))));
        int64_t frames = calls < 200 ? pk_random_int(run->random, 0, longest) : run->frames;
        if (run->desc.block > 1 && pk_random_chance(run->random, steadiness))
            frames = run->desc.block;
        run_call(run, pk_min(frames, run->frames - run->taken), false);
    }
    if (pk_random_chance(run->random, 70))
        run_call(run, 0, true);
    else
        pk_resampler_reset(run->resampler);
    assert_int_equal(pk_resampler_flush_frames(run->resampler), 0);
}

static void run_whole(scenario *run) {
    bool dense = pk_random_chance(run->random, 50);
    int64_t due = 0;
    int64_t written = -1;
    assert_ok(pk_resample_frames(&run->desc, run->frames, &due));
    assert_int_equal(due, pk_resampler_output_frames(run->resampler, run->frames));
    buffer in = new_input(run, 0, run->frames, dense);
    buffer out = new_buffer(run, due, dense);
    pk_fir_chunk chunk = {in.data, run->frames, in.strides, out.data, due, out.strides};
    assert_ok(dense ? pk_resample(&run->desc, in.data, run->frames, out.data, due, &written)
                    : pk_resample_strided(&run->desc, &chunk, &written));
    assert_int_equal(written, due);
    for (int64_t i = 0; i < due; i++)
        check_output(run, out, i, (double)i / run->info->ratio);
    pk_guard_free(in.memory);
    pk_guard_free(out.memory);
}

static double draw_rate(pk_random *input) {
    if (pk_random_chance(input, 60))
        return (double)pk_random_pick(input, 48000, 44100, 8000, 16000, 96000, 192000, 11025,
                                      48001);
    return exp((double)pk_random_int(input, 6000, 13000) / 1000);
}

static void try_tones(pk_random *input, const char *isa) {
    static const char *const qualities[] = {NULL, "low", "medium", "high", "best"};
    static const float flaws[] = {NAN, INFINITY, 1e30F, -3e38F, 1e6F};
    scenario run = {input, {.isa = isa}};
    pk_resampler_desc *desc = &run.desc;
    desc->in_rate = draw_rate(input);
    desc->out_rate = fmin(draw_rate(input), 30 * desc->in_rate);
    double ratio = desc->out_rate / desc->in_rate;
    desc->quality = qualities[pk_random_int(input, 0, PK_COUNT(qualities) - 1)];
    desc->channels = pk_random_pick(input, 1, 1, 2, 3);
    desc->block = pk_random_pick(input, 0, 0, 1, 32, 64, 64, 100, 192, 256, 1024, 50000);
    desc->min_ratio = pk_random_chance(input, 20) ? ratio / (double)pk_random_int(input, 1, 5) : 0;
    desc->complex_samples = pk_random_chance(input, 25);
    desc->interleaved = pk_random_chance(input, 50);
    desc->keep_denormals = pk_random_chance(input, 20);
    run.parts = 1 + desc->complex_samples;
    run.frames = pk_random_int(input, 0, pk_min(MOST_FRAMES, (int64_t)(MOST_OUTPUTS / ratio)));
    run.flaw_at = pk_random_chance(input, 30) ? pk_random_int(input, 0, run.frames) : -1;
    run.flaw = flaws[pk_random_int(input, 0, PK_COUNT(flaws) - 1)];
    assert_ok(pk_resampler_create(desc, &run.resampler));
    run.info = pk_resampler_get_info(run.resampler);
    pk_test_note("%.17g to %.17g, %s, block %" PRId64 ", on %s", desc->in_rate, desc->out_rate,
                 run.info->quality, desc->block, isa);
    run.frequency = 2 * M_PI * run.info->passband / desc->in_rate * pk_random_float(input, 0.3F, 1);
    if (pk_random_chance(input, 30))
        run_whole(&run);
    for (int64_t left = pk_random_pick(input, 1, 1, 2); left > 0; left--)
        run_stream(&run);
    pk_resampler_destroy(run.resampler);
}

static int64_t number(pk_random *input, int64_t usual) {
    return pk_random_chance(input, 15) ? pk_fuzz_absurd(input) : pk_random_int(input, 0, usual);
}

static double real_number(pk_random *input, double usual) {
    static const double odd[] = {0, -1, NAN, INFINITY, 5e-324, 1e-300, 1.7e308, 0x1p20, 0x1p-20};
    if (pk_random_chance(input, 20))
        return odd[pk_random_int(input, 0, PK_COUNT(odd) - 1)];
    return usual * (double)number(input, 1000) / 500;
}

/* Only a call that is refused, or has no frames, may get these buffers. */
static pk_fir_chunk absurd_chunk(pk_random *input) {
    static float output;
    pk_fir_chunk chunk = {.output = &output};
    int64_t *fields[] = {&chunk.frames,
                         &chunk.capacity,
                         &chunk.input_strides.frame,
                         &chunk.input_strides.channel,
                         &chunk.output_strides.frame,
                         &chunk.output_strides.channel};
    for (int i = 0; i < PK_COUNT(fields); i++)
        *fields[i] = number(input, 9);
    return chunk;
}

/* Whatever was accepted must also run. */
static void try_few_frames(const pk_resampler_desc *desc, pk_resampler *resampler) {
    static const float input[2 * 3] = {1};
    static float output[2 * MOST_OUTPUTS];
    if (desc->channels > 1)
        return;
    bool fits = pk_resampler_output_frames(resampler, 3) <= MOST_OUTPUTS;
    assert_int_equal(pk_resampler_process(resampler, input, 3, output, MOST_OUTPUTS, NULL) == PK_OK,
                     fits);
    fits = pk_resampler_flush_frames(resampler) <= MOST_OUTPUTS;
    assert_int_equal(pk_resampler_flush(resampler, output, MOST_OUTPUTS, NULL) == PK_OK, fits);
}

static void try_absurd_resampler(pk_random *input, const char *isa) {
    pk_resampler_desc desc = {.isa = isa};
    desc.in_rate = real_number(input, 1);
    desc.out_rate = real_number(input, 1);
    desc.min_ratio = pk_random_chance(input, 30) ? real_number(input, 0.1) : 0;
    desc.quality = pk_random_chance(input, 10) ? "" : pk_random_chance(input, 30) ? "best" : NULL;
    desc.channels = number(input, 2);
    desc.block = number(input, 3000);
    desc.complex_samples = pk_random_chance(input, 30);
    pk_fir_chunk chunk = absurd_chunk(input);
    pk_resampler *resampler = NULL;
    pk_test_allocator_limit(4 << 20);
    assert_true(pk_resample_strided(&desc, &chunk, NULL) != PK_OK || chunk.frames == 0);
    if (pk_resampler_create(&desc, &resampler) == PK_OK) {
        const pk_resampler_info *info = pk_resampler_get_info(resampler);
        double ratio = real_number(input, info->ratio);
        pk_status status = pk_resampler_set_ratio(resampler, ratio);
        assert_int_equal(status == PK_OK, info->ratio == ratio);
        assert_true(pk_resampler_process_strided(resampler, &chunk, NULL) != PK_OK ||
                    chunk.frames == 0);
        try_few_frames(&desc, resampler);
    }
    pk_resampler_destroy(resampler);
    pk_test_allocator_restore();
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
}

static void try_lowpass(pk_random *input) {
    pk_lowpass_desc desc;
    desc.passband = real_number(input, 0.1);
    desc.stopband = real_number(input, 0.25);
    desc.rate = real_number(input, 1);
    desc.attenuation = real_number(input, 75);
    desc.gain = real_number(input, 1);
    int64_t count = 0;
    if (pk_lowpass(&desc, NULL, 0, &count) != PK_OK || count > MOST_FRAMES)
        return;
    float *taps = pk_guard_alloc(count * sizeof(float), PK_GUARD_AFTER);
    assert_refused(pk_lowpass(&desc, taps, count - 1, &count), PK_INVALID, "room");
    assert_ok(pk_lowpass(&desc, taps, count, &count));
    for (int64_t i = 0; i < count; i++)
        assert_true(isfinite(taps[i]) && taps[i] == taps[count - 1 - i]);
    pk_guard_free(taps);
}

void pk_fuzz_target(pk_random *input) {
    const char *isa = pk_test_isa((int)pk_random_int(input, 0, 2));
    isa = isa ? isa : pk_test_isa(0);
    if (pk_random_chance(input, 50)) {
        try_tones(input, isa);
    } else {
        try_absurd_resampler(input, isa);
        try_lowpass(input);
    }
}
