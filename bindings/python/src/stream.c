/* _core.Stream: a pk_stream, made once the first chunk has shown its dims. */
#include "conv.h"
#include "turns.h"

#include <stdlib.h>

typedef struct {
    PyObject ob_base;
    PyObject *conv, *algorithm;
    const char *algorithm_name; /* held by `algorithm` */
    int64_t block, delay;
    bool keeps_denormals;
    bool has_begun;
    pk_py_turn turn;
    pk_stream *stream;
} stream_object;

static int stream_init(PyObject *object, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    stream_object *self = (stream_object *)object;
    PyObject *conv, *block, *algorithm;
    int flushes = 1;
    if (self->conv) {
        PyErr_SetString(PyExc_TypeError, "a Stream is initialised only once");
        return -1;
    }
    if (!PyArg_ParseTuple(arguments, "OOOp:Stream", &conv, &block, &algorithm, &flushes) ||
        !PyArg_Parse(algorithm, "z", &self->algorithm_name) || !pk_py_as_conv(conv) ||
        !pk_py_int(block, "block", 1, &self->block) ||
        !pk_py_check(pk_stream_delay(pk_py_as_conv(conv)->conv, &self->delay)))
        return -1;
    self->conv = Py_NewRef(conv);
    self->algorithm = Py_NewRef(algorithm);
    self->keeps_denormals = !flushes;
    return 0;
}

static void stream_dealloc(PyObject *object) {
    stream_object *self = (stream_object *)object;
    pk_stream_destroy(self->stream);
    Py_XDECREF(self->conv);
    Py_XDECREF(self->algorithm);
    pk_py_free(object);
}

/* On success, the caller must end the turn. */
static bool claim(stream_object *self) {
    if (!self->conv)
        return pk_py_fail(PyExc_TypeError, "this Stream is not initialised");
    if (pk_py_is_taken(&self->turn))
        return pk_py_fail(PyExc_RuntimeError, "this Stream is in use on another thread");
    pk_py_take_turn(&self->turn);
    return true;
}

static bool has_frames_of(const pk_shape *shape, const pk_shape *frame) {
    bool same = shape->rank == frame->rank;
    for (int a = 0; same && a < frame->rank - 1; a++)
        same = shape->dims[a] == frame->dims[a];
    return same;
}

static bool check_frames(const char *name, const pk_shape *shape, const pk_shape *frame) {
    if (has_frames_of(shape, frame))
        return true;
    pk_py_refuse_shape(name, shape, frame->rank - 1, frame->dims, " and then time, in this signal");
    return false;
}

/* Makes a stream for chunks like this one, unless the present one fits them or has already
 * begun. */
static bool prepare(stream_object *self, const pk_shape *chunk) {
    const pk_stream_info *info = pk_stream_get_info(self->stream);
    if (info && (self->has_begun || has_frames_of(chunk, &info->input)))
        return check_frames("chunk", chunk, &info->input);
    pk_stream_desc desc = {*chunk, self->algorithm_name, self->keeps_denormals};
    if (self->block && chunk->rank > 0)
        desc.chunk.dims[chunk->rank - 1] = self->block;
    pk_stream *stream = NULL;
    if (!pk_py_check(pk_stream_create(pk_py_as_conv(self->conv)->conv, &desc, &stream)))
        return false;
    pk_stream_destroy(self->stream);
    self->stream = stream;
    return true;
}

static bool borrow_output(const pk_stream_info *info, PyObject *out, int64_t frames,
                          bool channels_last, pk_py_array *output) {
    if (out != Py_None)
        return pk_py_output(out, "out", PK_PY_TYPE(PK_FLOAT32), output) &&
               check_frames("out", &output->layout.shape, &info->output);
    pk_shape shape = info->output;
    shape.dims[shape.rank - 1] = frames > 0 ? frames : 0;
    pk_layout layout = {
        (channels_last ? pk_shape_channels_last : pk_shape_new)(shape.rank, shape.dims)};
    return pk_py_check(pk_shape_check(&layout.shape)) && pk_py_new_array(&layout, output);
}

/* Flushes when there is no input. */
static PyObject *run(stream_object *self, const pk_py_array *input, PyObject *out) {
    const pk_stream_info *info = pk_stream_get_info(self->stream);
    int last = info->input.rank - 1;
    const pk_shape *given = input ? &input->layout.shape : &info->input;
    int64_t frames = input ? pk_stream_output_frames(self->stream, given->dims[last])
                           : pk_stream_flush_frames(self->stream);
    bool shows_order = given->dims[last] > 1 && given->dims[1] > 1;
    bool channels_last =
        shows_order ? llabs(given->strides[1]) < llabs(given->strides[last]) : info->channels_last;
    pk_py_array output = {0};
    PyObject *result = NULL;
    if (borrow_output(info, out, frames, channels_last, &output)) {
        pk_stream_chunk chunk = {
            input ? input->data : NULL,     given->dims[last],          given->strides, output.data,
            output.layout.shape.dims[last], output.layout.shape.strides};
        PyThreadState *thread = pk_py_begin_change();
        pk_status status =
            (input ? pk_stream_process : pk_stream_flush)(self->stream, &chunk, NULL);
        if (status == PK_OK)
            self->has_begun = input != NULL;
        pk_py_end_change(thread);
        if (pk_py_check(status))
            result = frames < chunk.capacity ? pk_py_first_frames(&output, frames)
                                             : Py_NewRef(out == Py_None ? output.owner : out);
    }
    pk_py_release(&output);
    return result;
}

static PyObject *stream_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"chunk", "out", NULL};
    stream_object *self = (stream_object *)object;
    PyObject *chunk = NULL;
    PyObject *out = Py_None;
    if (!keywords && PyTuple_Size(arguments) == 1)
        chunk = PyTuple_GetItem(arguments, 0);
    else if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:Stream", names, &chunk, &out))
        return NULL;
    if (!claim(self))
        return NULL;
    pk_py_array input = {0};
    bool ok = pk_py_input(chunk, "chunk", PK_PY_TYPE(PK_FLOAT32), &input) &&
              prepare(self, &input.layout.shape);
    PyObject *result = ok ? run(self, &input, out) : NULL;
    pk_py_end_turn(&self->turn);
    pk_py_release(&input);
    return result;
}

static PyObject *stream_flush(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"out", NULL};
    stream_object *self = (stream_object *)object;
    PyObject *out = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:flush", names, &out) || !claim(self))
        return NULL;
    pk_py_array nothing = {0};
    PyObject *result = NULL;
    if (self->stream)
        result = run(self, NULL, out);
    else if (pk_py_new_array(&(pk_layout){pk_shape_new(3, (int64_t[3]){0})}, &nothing))
        result = nothing.owner;
    pk_py_end_turn(&self->turn);
    return result;
}

static PyObject *stream_reset(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    stream_object *self = (stream_object *)object;
    if (!claim(self))
        return NULL;
    pk_stream_reset(self->stream);
    self->has_begun = false;
    pk_py_end_turn(&self->turn);
    return Py_NewRef(Py_None);
}

static PyObject *stream_delay(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(((stream_object *)self)->delay);
}

bool pk_py_add_stream(PyObject *module) {
    static PyMethodDef methods[] = {
        {"flush", PK_PY_METHOD(stream_flush), METH_VARARGS | METH_KEYWORDS,
         "flush($self, out=None)\n--\n\nEnds the signal, returns its last outputs, and resets."},
        {"reset", stream_reset, METH_NOARGS, "reset($self)\n--\n\nForgets the signal so far."},
        {NULL},
    };
    static PyGetSetDef properties[] = {
        {"delay", stream_delay, NULL, "The input frames by which the output lags."},
        {NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, stream_init}, {Py_tp_dealloc, stream_dealloc}, {Py_tp_call, stream_call},
        {Py_tp_methods, methods},  {Py_tp_getset, properties},      {0},
    };
    static PyType_Spec spec = {"patchkern._core.Stream", sizeof(stream_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return pk_py_add_type(module, &spec);
}
