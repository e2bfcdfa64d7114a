/* Applies an impulse response to a sound file, block by block, as an audio callback would:
 *     example_impulse_response INPUT RESPONSE OUTPUT.wav
 * The two files have the same channels, or one of them is mono. The output holds floats, so that
 * it does not clip, and runs on until the response has died away. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <patchkern/patchkern.h>
#include <sndfile.h>

enum { BLOCK = 256 };

typedef struct {
    const char *path;
    SNDFILE *file;
    SF_INFO info;
} sound;

_Noreturn static void quit(const char *subject, const char *problem) {
    (void)fprintf(stderr, "%s: %s\n", subject, problem);
    exit(1);
}

static void check(const sound *subject, pk_status status) {
    if (status != PK_OK)
        quit(subject->path, pk_last_error());
}

static float *new_frames(int64_t frames, int channels) {
    float *samples = calloc((size_t)frames + 1, channels * sizeof(float));
    if (!samples)
        quit("memory", "there is not enough");
    return samples;
}

static sound open_sound(const char *path, int mode, SF_INFO info) {
    SNDFILE *file = sf_open(path, mode, &info);
    if (!file)
        quit(path, sf_strerror(NULL));
    return (sound){path, file, info};
}

static int64_t read_frames(const sound *from, float *samples, int64_t most) {
    int64_t frames = sf_readf_float(from->file, samples, most);
    if (sf_error(from->file))
        quit(from->path, sf_strerror(from->file));
    return frames;
}

static void write_frames(const sound *to, const float *samples, int64_t frames) {
    if (sf_writef_float(to->file, samples, frames) != frames)
        quit(to->path, sf_strerror(to->file));
}

static bool same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static pk_fir *make_filter(const sound *response, int channels) {
    int sets = response->info.channels;
    if (response->info.frames > PK_FIR_MAX_TAPS)
        quit(response->path, "it is too long");
    float *frames = new_frames(response->info.frames, sets);
    int64_t count = read_frames(response, frames, response->info.frames);
    float *taps = new_frames(count, sets); /* one channel after another */
    for (int64_t n = 0; n < count * sets; n++)
        taps[n % sets * count + n / sets] = frames[n];

    pk_fir_desc desc = {.taps = taps,
                        .tap_count = count,
                        .channels = channels,
                        .separate_taps = sets > 1,
                        .interleaved = true,
                        .block = BLOCK};
    pk_fir *fir = NULL;
    check(response, pk_fir_create(&desc, &fir));
    free(frames);
    free(taps);
    return fir;
}

static void filter(pk_fir *fir, const sound *input, const sound *output) {
    int channels = output->info.channels;
    float *dry = new_frames(BLOCK, input->info.channels);
    float *wet = new_frames(BLOCK, channels);
    pk_fir_chunk chunk = {.input = dry,
                          /* A channel stride of 0 gives a mono input to every channel. */
                          .input_strides = {input->info.channels, input->info.channels > 1},
                          .output = wet,
                          .capacity = BLOCK,
                          .output_strides = {channels, 1}};
    while ((chunk.frames = read_frames(input, dry, BLOCK)) > 0) {
        check(input, pk_fir_process_strided(fir, &chunk, NULL));
        write_frames(output, wet, chunk.frames);
    }
    int64_t rest = pk_fir_flush_frames(fir);
    float *tail = new_frames(rest, channels);
    check(input, pk_fir_flush(fir, tail, rest, NULL));
    write_frames(output, tail, rest);
    free(dry);
    free(wet);
    free(tail);
}

int main(int count, char **paths) {
    if (count != 4)
        quit("usage", "example_impulse_response INPUT RESPONSE OUTPUT.wav");
    sound input = open_sound(paths[1], SFM_READ, (SF_INFO){0});
    sound response = open_sound(paths[2], SFM_READ, (SF_INFO){0});
    int channels = input.info.channels > 1 ? input.info.channels : response.info.channels;
    if (response.info.channels != 1 && response.info.channels != channels)
        quit(response.path, "it must be mono, or have the input's channels");
    if (response.info.samplerate != input.info.samplerate)
        quit(response.path, "its sample rate is not the input's");
    if (same_file(paths[3], input.path) || same_file(paths[3], response.path))
        quit(paths[3], "the output must be another file");
    pk_fir *fir = make_filter(&response, channels);

    sound output = open_sound(paths[3], SFM_WRITE,
                              (SF_INFO){.samplerate = input.info.samplerate,
                                        .channels = channels,
                                        .format = SF_FORMAT_RF64 | SF_FORMAT_FLOAT});
    sf_command(output.file, SFC_RF64_AUTO_DOWNGRADE, NULL, SF_TRUE); /* plain WAV below 4 GiB */
    filter(fir, &input, &output);
    int closed = sf_close(output.file);
    if (closed)
        quit(output.path, sf_error_number(closed));
    sf_close(input.file);
    sf_close(response.file);
    pk_fir_destroy(fir);
    return 0;
}
