/* Receives one FM station, in mono, from a recording of a radio's IQ samples:
 *     rtl_sdr -f 98.2e6 -s 2400000 air.cu8
 *     example_fm_receiver air.cu8 300e3 OUTPUT.wav     (the station at 98.5 MHz)
 * One filter converts, tunes and decimates to 240 kHz. The turn from each of its outputs to the
 * next is the sound, which a second filter takes to 48 kHz. */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <patchkern/patchkern.h>
#include <sndfile.h>

enum { RADIO_RATE = 2400000, STATION_RATE = 240000, SOUND_RATE = 48000, BLOCK = 4000, TAPS = 301 };
static const double DEVIATION = 75e3, EMPHASIS_SECONDS = 75e-6; /* 50e-6 in Europe */

static void require(bool holds, const char *subject, const char *problem) {
    if (!holds) {
        (void)fprintf(stderr, "%s: %s\n", subject, problem);
        exit(1);
    }
}

static void check(pk_status status) {
    require(status == PK_OK, "patchkern", pk_last_error());
}

/* Gives the filter a sinc under a Blackman window. The cutoff is in cycles per input sample. */
static pk_fir *low_pass(double cutoff, pk_fir_desc desc) {
    float taps[TAPS];
    for (int k = 0; k < TAPS; k++) {
        double x = M_PI * (k - (TAPS - 1) / 2.0);
        double window = 0.42 + 0.5 * cos(2 * x / TAPS) + 0.08 * cos(4 * x / TAPS);
        taps[k] = (float)(window * (x == 0 ? 2 * cutoff : sin(2 * cutoff * x) / x));
    }
    desc.taps = taps;
    desc.tap_count = TAPS;
    pk_fir *fir = NULL;
    check(pk_fir_create(&desc, &fir));
    return fir;
}

static void receive(FILE *input, double offset, SNDFILE *output) {
    pk_fir *tuner = low_pass(110e3 / RADIO_RATE, (pk_fir_desc){.iq = PK_IQ_CU8,
                                                               .frequency = offset / RADIO_RATE,
                                                               .down = RADIO_RATE / STATION_RATE,
                                                               .block = BLOCK});
    pk_fir *mono = low_pass(16.5e3 / STATION_RATE,
                            (pk_fir_desc){.down = STATION_RATE / SOUND_RATE,
                                          .block = BLOCK * (int64_t)STATION_RATE / RADIO_RATE});
    static uint8_t iq[BLOCK][2];
    static float complex station[BLOCK];
    static float wide[BLOCK];
    static float sound[BLOCK];
    float complex last = 0;
    double level = 0;
    double decay = exp(-1 / (EMPHASIS_SECONDS * STATION_RATE));
    for (int64_t count = 0; (count = (int64_t)fread(iq, sizeof *iq, BLOCK, input)) > 0;) {
        check(pk_fir_process_iq(tuner, iq, count, (float *)station, BLOCK, &count));
        for (int64_t i = 0; i < count; last = station[i++]) {
            double hertz = cargf(station[i] * conjf(last)) * STATION_RATE / (2 * M_PI);
            level = decay * level + (1 - decay) * hertz / DEVIATION; /* de-emphasis */
            wide[i] = (float)level;
        }
        check(pk_fir_process(mono, wide, count, sound, BLOCK, &count));
        require(sf_write_float(output, sound, count) == count, "the output", sf_strerror(output));
    }
    pk_fir_destroy(tuner);
    pk_fir_destroy(mono);
}

int main(int count, char **arguments) {
    require(count == 4, "usage", "example_fm_receiver INPUT.cu8 OFFSET_IN_HZ OUTPUT.wav");
    char *end = NULL;
    double offset = strtod(arguments[2], &end);
    require(end > arguments[2] && !*end && fabs(offset) <= RADIO_RATE / 2.0, arguments[2],
            "the offset from the recording's centre must be from -1200000 to 1200000 Hz");
    FILE *input = fopen(arguments[1], "rb");
    struct stat from;
    struct stat to;
    require(input && fstat(fileno(input), &from) == 0, arguments[1], "it cannot be opened");
    require(stat(arguments[3], &to) != 0 || from.st_dev != to.st_dev || from.st_ino != to.st_ino,
            arguments[3], "the output must be another file");
    SF_INFO info = {
        .samplerate = SOUND_RATE, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
    SNDFILE *output = sf_open(arguments[3], SFM_WRITE, &info);
    require(output, arguments[3], sf_strerror(NULL));
    receive(input, offset, output);
    require(!ferror(input) && fclose(input) == 0, arguments[1], "it cannot be read");
    require(sf_close(output) == 0, arguments[3], "it cannot be written");
    return 0;
}
