#include "contest.h"
#include "resampling.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_VALUES = 64, MOST_TAPS = 1 << 18, MOST_SAMPLES = 1 << 20, MOST_TAPS_PER_PHASE = 64 };

static const char usage[] =
    "usage: patchkern_dsp_bench [-w WISDOM] [-n SAMPLES] [-p TAPS] SUITE [VALUE...]\n"
    "  short, long, complex, complex-taps   VALUEs are numbers of taps\n"
    "  decimate, decimate-complex           VALUEs are factors\n"
    "  channel                              decimate-complex, at a radio's factors and calls\n"
    "  radio                                the same from 16-bit IQ, which is tuned first\n"
    "  response, matrix                     VALUEs are numbers of taps, in blocks of 64; the\n"
    "                                       matrix has 16 inputs and 2 outputs\n"
    "  resample                             VALUEs are block lengths; 1 is a whole signal\n"
    "  -w  a file that keeps FFTW's plans, which take a minute to measure\n"
    "  -n  the samples in each call\n"
    "  -p  decimation has this many taps times its factor, and one more; by default 20\n"
    "PATCHKERN_ISA chooses our kernels; the peers use their best.\n";

static void compare_responses(problem kind, const int64_t *lengths, int count) {
    for (int i = 0; i < count; i++) {
        kind.taps = lengths[i];
        compare_long_response(kind);
    }
}

static void compare_resamplers(problem kind, const int64_t *blocks, int count) {
    compare_resampling(kind.samples, blocks, count);
}

static const char *const names[] = {
    "short",    "long",   "complex", "complex-taps", "decimate", "decimate-complex",
    "response", "matrix", "channel", "radio",        "resample"};

static const struct {
    void (*run)(problem kind, const int64_t *values, int count);
    problem kind;
    int64_t values[MOST_VALUES]; /* up to the first 0 */
} suites[] = {
    {compare_lengths, {.samples = 65536}, {2, 4, 8, 12, 16, 20, 24, 28, 31, 32}},
    {compare_lengths,
     {.samples = 65536},
     {33, 48, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536}},
    {compare_lengths,
     {.samples = 65536, .complex_samples = true},
     {4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16384, 65536}},
    {compare_lengths,
     {.samples = 65536, .complex_samples = true, .complex_taps = true},
     {4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16384, 65536}},
    {compare_decimation, {.samples = 65536}, {2, 3, 4, 5, 6, 8, 10, 12, 16}},
    {compare_decimation,
     {.samples = 65536, .complex_samples = true},
     {2, 3, 4, 5, 6, 8, 10, 12, 16}},
    {compare_responses, {.samples = 64, .inputs = 1, .outputs = 1}, {131072}},
    {compare_responses, {.samples = 64, .inputs = 16, .outputs = 2}, {256, 512, 1024, 2048}},
    {compare_decimation,
     {.samples = 4000, .complex_samples = true},
     {8, 10, 16, 20, 25, 40, 50, 100}},
    {compare_decimation,
     {.samples = 4000, .complex_samples = true, .frequency = 0.1234},
     {8, 10, 16, 20, 25, 40, 50, 100}},
    {compare_resamplers, {.samples = 1 << 18}, {1, 64, 1024}},
};

static int misuse(const char *why) {
    (void)fprintf(stderr, "%s\n%s", why, usage);
    return 2;
}

int main(int count, char **arguments) {
    int64_t samples = 0;
    int64_t taps_per_phase = 20;
    for (int option = 0; (option = getopt(count, arguments, "w:n:p:")) != -1;) {
        if (option == 'w')
            keep_fftw_wisdom(optarg);
        else if (option == '?' ||
                 !parse_number(optarg, 1, option == 'n' ? &samples : &taps_per_phase))
            return misuse(option == '?' ? "" : last_failure());
    }
    if (taps_per_phase > MOST_TAPS_PER_PHASE)
        return misuse("-p takes at most 64");
    int suite = find_name(optind < count ? arguments[optind++] : "", names, COUNT_OF(names));
    if (suite < 0)
        return misuse(last_failure());
    int64_t given[MOST_VALUES + 1] = {0};
    for (int i = 0; optind + i < count; i++)
        if (i == MOST_VALUES || !parse_number(arguments[optind + i], 1, &given[i]) ||
            given[i] > MOST_TAPS)
            return misuse("give at most 64 values, each from 1 to 262144");
    const int64_t *values = given[0] ? given : suites[suite].values;
    int value_count = 0;
    while (values[value_count])
        value_count++;
    problem kind = suites[suite].kind;
    kind.taps_per_phase = taps_per_phase;
    kind.samples = samples ? samples : kind.samples;
    for (int i = 0; i < value_count; i++)
        if (kind.samples > MOST_SAMPLES ||
            (suites[suite].run == compare_decimation && kind.samples < values[i]))
            return misuse("a call takes at most 1048576 samples, and at least one for each factor");
    suites[suite].run(kind, values, value_count);
    return 0;
}
