/* _core.Resampler, _core.resample and _core.lowpass. resampling.py gives the defaults. */
#include "samples.h"
#include "turns.h"

#include <stdlib.h>

typedef struct {
    PyObject ob_base;
    pk_resampler *resampler;
    pk_resampler_desc desc; /* without its pointers; 0 channels means chunks of one axis */
    pk_py_turn turn;
} stream;

/* Arrays */

/* Also notes in `desc` whether the samples are interleaved, so that the output can follow them. */
static bool read_input(const pk_py_array *input, const char *name, pk_resampler_desc *desc,
                       pk_fir_chunk *chunk) {
    pk_shape shape;
    if (!pk_py_signal_shape(input, name, desc->channels, &shape))
        return false;
    *chunk = (pk_fir_chunk){input->data, shape.dims[shape.rank - 1], pk_py_signal_strides(&shape)};
    if (chunk->frames > 1)
        desc->interleaved = llabs(chunk->input_strides.channel) < llabs(chunk->input_strides.frame);
    return true;
}

/* The caller's `out`, or else a new array of `frames`. */
static bool get_output(const pk_resampler_desc *desc, PyObject *out, int64_t frames,
                       pk_py_array *output, pk_fir_chunk *chunk) {
    int64_t channels = desc->channels;
    pk_shape shape =
        channels ? pk_shape_new(2, (int64_t[]){channels, frames}) : pk_shape_new(1, &frames);
    if (channels && desc->interleaved) {
        shape.strides[0] = 1;
        shape.strides[1] = channels;
    }
    bool ok = out == Py_None
                  ? pk_py_check(pk_shape_check(&shape)) &&
                        pk_py_new_samples(&shape, desc->complex_samples, output)
                  : pk_py_output(out, "out", pk_py_sample_type(desc->complex_samples), output) &&
                        pk_py_signal_shape(output, "out", channels, &shape);
    if (!ok)
        return false;
    chunk->output = output->data;
    chunk->capacity = shape.dims[shape.rank - 1];
    chunk->output_strides = pk_py_signal_strides(&shape);
    return true;
}

static PyObject *result_of(PyObject *out, const pk_py_array *output, const pk_fir_chunk *chunk,
                           int64_t frames) {
    return frames < chunk->capacity ? pk_py_first_frames(output, frames)
                                    : Py_NewRef(out == Py_None ? output->owner : out);
}

/* Streams */

static bool is_free(const stream *self) {
    if (!self->resampler)
        return pk_py_fail(PyExc_TypeError, "this Resampler is not initialised");
    return !pk_py_is_taken(&self->turn) ||
           pk_py_fail(PyExc_RuntimeError, "another thread is using this Resampler");
}

static int stream_init(PyObject *object, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    stream *self = (stream *)object;
    pk_resampler_desc desc = {0};
    PyObject *channels = NULL;
    PyObject *block = NULL;
    int flags[2];
    if (!PyArg_ParseTuple(arguments, "ddsOOdppz:Resampler", &desc.in_rate, &desc.out_rate,
                          &desc.quality, &channels, &block, &desc.min_ratio, &flags[0], &flags[1],
                          &desc.isa) ||
        !pk_py_int(channels, "channels", 1, &desc.channels) ||
        !pk_py_int(block, "block", 1, &desc.block))
        return -1;
    desc.complex_samples = flags[0];
    desc.keep_denormals = flags[1];
    pk_resampler *made = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_resampler_create(&desc, &made);
    PyEval_RestoreThread(thread);
    if (!pk_py_check(status) ||
        (self->resampler && !pk_py_fail(PyExc_TypeError, "a Resampler is initialised only once"))) {
        pk_resampler_destroy(made);
        return -1;
    }
    self->resampler = made;
    self->desc = desc;
    self->desc.quality = self->desc.isa = NULL;
    return 0;
}

static void stream_dealloc(PyObject *object) {
    pk_resampler_destroy(((stream *)object)->resampler);
    pk_py_free(object);
}

typedef pk_status stream_step(pk_resampler *resampler, const pk_fir_chunk *chunk, int64_t *written);

/* The caller has checked that the stream is free. It is marked as busy at once, since borrowing
 * `out` may let other threads run. */
static PyObject *run(stream *self, stream_step *step, pk_fir_chunk *chunk, PyObject *out,
                     int64_t frames) {
    pk_py_array output = {0};
    PyObject *result = NULL;
    pk_py_take_turn(&self->turn);
    if (get_output(&self->desc, out, frames, &output, chunk)) {
        PyThreadState *thread = pk_py_begin_change();
        pk_status status = step(self->resampler, chunk, &frames);
        pk_py_end_change(thread);
        result = pk_py_check(status) ? result_of(out, &output, chunk, frames) : NULL;
    }
    pk_py_end_turn(&self->turn);
    pk_py_release(&output);
    return result;
}

static bool count_outputs(const stream *self, int64_t frames, int64_t *outputs) {
    *outputs = pk_resampler_output_frames(self->resampler, frames);
    return *outputs >= 0 ||
           pk_py_fail(PyExc_ValueError, "%lld frames are too many for one call", (long long)frames);
}

static PyObject *stream_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"chunk", "out", NULL};
    stream *self = (stream *)object;
    PyObject *given = NULL;
    PyObject *out = Py_None;
    pk_py_array input = {0};
    pk_fir_chunk chunk;
    int64_t frames = 0;
    bool ok =
        PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:Resampler", names, &given, &out) &&
        pk_py_input(given, "chunk", pk_py_sample_type(self->desc.complex_samples), &input) &&
        is_free(self) && read_input(&input, "chunk", &self->desc, &chunk) &&
        count_outputs(self, chunk.frames, &frames);
    PyObject *result = ok ? run(self, pk_resampler_process_strided, &chunk, out, frames) : NULL;
    pk_py_release(&input);
    return result;
}

static PyObject *stream_flush(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"out", NULL};
    stream *self = (stream *)object;
    PyObject *out = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:flush", names, &out) ||
        !is_free(self))
        return NULL;
    return run(self, pk_resampler_flush_strided, &(pk_fir_chunk){0}, out,
               pk_resampler_flush_frames(self->resampler));
}

static PyObject *stream_output_length(PyObject *object, PyObject *length) {
    stream *self = (stream *)object;
    int64_t frames = 0;
    bool ok = pk_py_int(length, "length", 0, &frames) && is_free(self) &&
              count_outputs(self, frames, &frames);
    return ok ? PyLong_FromLongLong(frames) : NULL;
}

static PyObject *stream_flush_length(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    stream *self = (stream *)object;
    return is_free(self) ? PyLong_FromLongLong(pk_resampler_flush_frames(self->resampler)) : NULL;
}

static PyObject *stream_reset(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    stream *self = (stream *)object;
    if (!is_free(self))
        return NULL;
    pk_resampler_reset(self->resampler);
    return Py_NewRef(Py_None);
}

static PyObject *stream_set_ratio(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"outputs_per_input", NULL};
    stream *self = (stream *)object;
    double ratio = 0;
    bool ok = PyArg_ParseTupleAndKeywords(arguments, keywords, "d:set_ratio", names, &ratio) &&
              is_free(self) && pk_py_check(pk_resampler_set_ratio(self->resampler, ratio));
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* Only set_ratio changes the record, and it holds the GIL, so this need not wait for its turn. */
static PyObject *stream_describe(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    stream *self = (stream *)object;
    if (!self->resampler && !is_free(self))
        return NULL;
    const pk_resampler_info *info = pk_resampler_get_info(self->resampler);
    return Py_BuildValue("ssdddddddL", info->isa, info->quality, info->passband, info->stopband,
                         info->attenuation, info->ratio, info->min_ratio, info->max_ratio,
                         info->latency, (long long)info->delay);
}

/* Functions */

static PyObject *resample(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *given = NULL;
    PyObject *out = NULL;
    PyObject *result = NULL;
    pk_resampler_desc desc = {0};
    pk_py_array input = {0};
    pk_py_array output = {0};
    if (!PyArg_ParseTuple(arguments, "OddsOz:resample", &given, &desc.in_rate, &desc.out_rate,
                          &desc.quality, &out, &desc.isa) ||
        !pk_py_input(given, "x", pk_py_sample_type(false) | pk_py_sample_type(true), &input))
        return NULL;
    desc.complex_samples = input.is_complex;
    desc.channels = input.layout.shape.rank - input.is_complex > 1 ? input.layout.shape.dims[0] : 0;
    pk_fir_chunk chunk;
    int64_t frames = 0;
    if (read_input(&input, "x", &desc, &chunk) &&
        pk_py_check(pk_resample_frames(&desc, chunk.frames, &frames)) &&
        get_output(&desc, out, frames, &output, &chunk)) {
        PyThreadState *thread = PyEval_SaveThread();
        pk_status status = pk_resample_strided(&desc, &chunk, NULL);
        PyEval_RestoreThread(thread);
        result = pk_py_check(status) ? result_of(out, &output, &chunk, frames) : NULL;
    }
    pk_py_release(&input);
    pk_py_release(&output);
    return result;
}

static PyObject *lowpass(PyObject *Py_UNUSED(module), PyObject *arguments) {
    pk_lowpass_desc desc = {0};
    int64_t count = 0;
    pk_py_array taps = {0};
    if (!PyArg_ParseTuple(arguments, "ddddd:lowpass", &desc.passband, &desc.stopband, &desc.rate,
                          &desc.attenuation, &desc.gain) ||
        !pk_py_check(pk_lowpass(&desc, NULL, 0, &count)) ||
        !pk_py_new_array(&(pk_layout){.shape = pk_shape_new(1, &count)}, &taps))
        return NULL;
    if (!pk_py_check(pk_lowpass(&desc, taps.data, count, &count)))
        pk_py_release(&taps);
    return taps.owner;
}

bool pk_py_add_resampler(PyObject *module) {
    static PyMethodDef functions[] = {
        {"resample", resample, METH_VARARGS}, {"lowpass", lowpass, METH_VARARGS}, {NULL}};
    static PyMethodDef methods[] = {
        {"flush", PK_PY_METHOD(stream_flush), METH_VARARGS | METH_KEYWORDS,
         "flush($self, out=None)\n--\n\nThe outputs that the delay has held back. Then it resets."},
        {"output_length", stream_output_length, METH_O,
         "output_length($self, length, /)\n--\n\nThe outputs that a chunk of that length would "
         "give now."},
        {"flush_length", stream_flush_length, METH_NOARGS,
         "flush_length($self)\n--\n\nThe outputs that flush() would give now."},
        {"reset", stream_reset, METH_NOARGS,
         "reset($self)\n--\n\nForgets the signal, and keeps the ratio."},
        {"set_ratio", PK_PY_METHOD(stream_set_ratio), METH_VARARGS | METH_KEYWORDS,
         "set_ratio($self, outputs_per_input)\n--\n\nChanges the ratio, with no click. `info` has "
         "its range."},
        {"_describe", stream_describe, METH_NOARGS},
        {NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, stream_init},
        {Py_tp_dealloc, stream_dealloc},
        {Py_tp_call, stream_call},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"patchkern._core.Resampler", sizeof(stream), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return PyModule_AddFunctions(module, functions) == 0 && pk_py_add_type(module, &spec);
}
