#include "tests/fir/model.h"

#include "common/integer.h"

void model_offer(fir_model *model, model_taps taps) {
    free(model->next.values);
    model->next = taps;
}

static void end_fade(fir_model *model) {
    free(model->older.values);
    model->older = (model_taps){0};
    model->faded = 0;
}

void model_set_input(fir_model *model, int64_t ahead, int64_t channel, double complex value) {
    double turns = (double)fmodl(model->turns + (long double)ahead * model->desc.frequency, 1);
    model->has_tuned |= model->desc.frequency != 0;
    model->signal[(model->frames + ahead) * model->desc.channels + channel] =
        turns == 0 ? value : value * cexp(-2 * M_PI * I * turns);
}

void model_take(fir_model *model, int64_t frames) {
    model->frames += frames;
    model->turns += (long double)frames * model->desc.frequency;
}

void model_adopt(fir_model *model) {
    if (!model->next.values || model->older.values)
        return;
    model->older = model->taps;
    model->taps = model->next;
    model->next = (model_taps){0};
    if (model->taps.crossfade == 0)
        end_fade(model);
}

int64_t model_output_frames(const fir_model *model, int64_t frames) {
    return pk_ceil_div((model->frames + frames) * model->desc.up, model->desc.down) -
           model->outputs;
}

int64_t model_flush_frames(const fir_model *model) {
    int64_t count = pk_max(model->taps.count, model->older.count);
    if (model->next.values && !model->older.values)
        count = pk_max(model->next.count, model->next.crossfade ? count : 0);
    int64_t total = ((model->frames - 1) * model->desc.up + count - 1) / model->desc.down + 1;
    return model->frames ? pk_max(0, total - model->outputs) : 0;
}

/* The taps that lead from an input to an output, or NULL if none do. */
static const float *taps_between(const pk_fir_desc *desc, const model_taps *taps, int64_t input,
                                 int64_t output) {
    int64_t floats = taps->count * (1 + desc->complex_taps);
    if (!desc->outputs)
        return input != output ? NULL : taps->values + (desc->separate_taps ? input * floats : 0);
    const float *entry = taps->values + (output * desc->channels + input) * floats;
    for (int64_t i = 0; i < floats; i++)
        if (entry[i] != 0)
            return entry;
    return NULL;
}

static model_sample filtered(const fir_model *model, const model_taps *taps, int64_t output) {
    const pk_fir_desc *desc = &model->desc;
    int64_t time = model->outputs * desc->down;
    double re = 0;
    double im = 0;
    double loudest = 0;
    for (int64_t input = 0; input < desc->channels; input++) {
        const float *entry = taps_between(desc, taps, input, output);
        for (int64_t frame = pk_min(time / desc->up, model->frames - 1);
             entry && frame >= 0 && time - frame * desc->up < taps->count; frame--) {
            double complex x = model->signal[frame * desc->channels + input];
            const float *h = entry + (time - frame * desc->up) * (1 + desc->complex_taps);
            re += creal(x) * h[0] - (desc->complex_taps ? cimag(x) * h[1] : 0);
            im += cimag(x) * h[0] + (desc->complex_taps ? creal(x) * h[1] : 0);
            loudest = pk_larger(pk_larger(fabs(creal(x)), fabs(cimag(x))), loudest);
        }
    }
    return (model_sample){__builtin_complex(re, im), loudest};
}

model_sample model_output(const fir_model *model, int64_t channel) {
    model_sample newer = filtered(model, &model->taps, channel);
    if (!model->older.values)
        return newer;
    model_sample older = filtered(model, &model->older, channel);
    double gain = (double)(model->faded + 1) / (double)(model->taps.crossfade + 1);
    return (model_sample){gain * newer.value + (1 - gain) * older.value,
                          pk_larger(newer.loudest, older.loudest)};
}

void model_step(fir_model *model) {
    model->outputs++;
    if (model->older.values && ++model->faded == model->taps.crossfade)
        end_fade(model);
}

void model_reset(fir_model *model) {
    end_fade(model);
    model_adopt(model);
    end_fade(model);
    model->frames = model->outputs = 0;
    model->turns = 0;
}
