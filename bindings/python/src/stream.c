/* _core.Stream: a pk_stream of a conv or a program, made once the first chunk has shown its dims.
 */
#include "conv.h"
#include "graph.h"
#include "turns.h"

#include <stdlib.h>

typedef struct {
    PyObject ob_base;
    PyObject *subject, *algorithm;
    const char *algorithm_name; /* held by `algorithm` */
    const pk_graph *graph;      /* held by `subject`; NULL for a conv */
    int input_count, output_count;
    int64_t block, delay; /* the delay is -1 until it is known */
    bool keeps_denormals, gives_tuple;
    bool has_begun;
    pk_py_turn turn;
    pk_stream *stream;
    /* For one call: */
    pk_py_array *arrays; /* the inputs, then the outputs */
    pk_shape *shapes;
    pk_stream_chunk *chunks;
    int64_t *counts; /* of each output's frames */
} stream_object;

/* Makes a stream for chunks with the object's shapes. */
static bool create(stream_object *self) {
    pk_stream *stream = NULL;
    pk_stream_desc desc = {self->shapes[0], self->algorithm_name, self->keeps_denormals};
    if (self->graph
            ? !pk_py_stream_program(self->subject,
                                    (pk_graph_stream_desc){.chunks = self->shapes,
                                                           .algorithm = desc.algorithm,
                                                           .keep_denormals = desc.keep_denormals},
                                    &stream)
            : !pk_py_check(pk_stream_create(pk_py_as_conv(self->subject)->conv, &desc, &stream)))
        return false;
    pk_stream_destroy(self->stream);
    self->stream = stream;
    self->delay = pk_stream_get_info(stream)->delay;
    return true;
}

static bool allocate(stream_object *self) {
    size_t count = (size_t)self->input_count + (size_t)self->output_count + 1;
    self->arrays = PyMem_Calloc(count, sizeof(pk_py_array) + sizeof(pk_shape) +
                                           sizeof(pk_stream_chunk) + sizeof(int64_t));
    if (!self->arrays)
        return pk_py_fail(PyExc_MemoryError, "no memory for %zu operands", count);
    self->shapes = (pk_shape *)(self->arrays + count);
    self->chunks = (pk_stream_chunk *)(self->shapes + count);
    self->counts = (int64_t *)(self->chunks + count);
    return true;
}

static int stream_init(PyObject *object, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    stream_object *self = (stream_object *)object;
    PyObject *subject, *block, *algorithm;
    int flushes = 1;
    int gives_tuple = 0;
    if (self->subject) {
        PyErr_SetString(PyExc_TypeError, "a Stream is initialised only once");
        return -1;
    }
    if (!PyArg_ParseTuple(arguments, "OOOp|p:Stream", &subject, &block, &algorithm, &flushes,
                          &gives_tuple) ||
        !PyArg_Parse(algorithm, "z", &self->algorithm_name) ||
        !pk_py_int(block, "block", 1, &self->block))
        return -1;
    self->input_count = self->output_count = 1;
    self->delay = -1;
    self->graph = pk_py_program_graph(subject, &self->output_count);
    if (self->graph)
        self->input_count = pk_graph_input_count(self->graph);
    else if (!pk_py_as_conv(subject) ||
             !pk_py_check(pk_stream_delay(pk_py_as_conv(subject)->conv, &self->delay)))
        return -1;
    if (!allocate(self))
        return -1;
    self->subject = Py_NewRef(subject);
    self->algorithm = Py_NewRef(algorithm);
    self->keeps_denormals = !flushes;
    self->gives_tuple = gives_tuple || self->output_count != 1;
    return 0;
}

static void stream_dealloc(PyObject *object) {
    stream_object *self = (stream_object *)object;
    pk_stream_destroy(self->stream);
    PyMem_Free(self->arrays);
    Py_XDECREF(self->subject);
    Py_XDECREF(self->algorithm);
    pk_py_free(object);
}

/* On success, the caller must call finish(). */
static bool claim(stream_object *self) {
    if (!self->subject)
        return pk_py_fail(PyExc_TypeError, "this Stream is not initialised");
    if (pk_py_is_taken(&self->turn))
        return pk_py_fail(PyExc_RuntimeError, "this Stream is in use on another thread");
    pk_py_take_turn(&self->turn);
    return true;
}

static PyObject *finish(stream_object *self, PyObject *result) {
    for (int i = 0; i < self->input_count + self->output_count; i++) {
        pk_py_release(&self->arrays[i]);
        self->arrays[i] = (pk_py_array){0};
    }
    pk_py_end_turn(&self->turn);
    return result;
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

/* Makes a stream for chunks like the borrowed ones, unless the present one fits them or has already
 * begun. */
static bool prepare(stream_object *self) {
    const pk_stream_info *info = pk_stream_get_info(self->stream);
    bool fits = info != NULL;
    for (int i = 0; fits && i < self->input_count; i++) {
        const pk_shape *chunk = &self->arrays[i].layout.shape;
        if (self->has_begun && !check_frames("chunk", chunk, &info->inputs[i]))
            return false;
        fits = self->has_begun || has_frames_of(chunk, &info->inputs[i]);
    }
    for (int i = 0; !fits && i < self->input_count; i++) {
        pk_shape *shape = &self->shapes[i];
        *shape = self->arrays[i].layout.shape;
        if (self->block && shape->rank > 0)
            shape->dims[shape->rank - 1] = self->block;
    }
    return fits || create(self);
}

static bool borrow_output(const pk_shape *frame, PyObject *out, int64_t frames, bool channels_last,
                          pk_py_array *output) {
    if (out != Py_None)
        return pk_py_output(out, "out", PK_PY_TYPE(PK_FLOAT32), output) &&
               check_frames("out", &output->layout.shape, frame);
    pk_shape shape = *frame;
    shape.dims[shape.rank - 1] = frames > 0 ? frames : 0;
    pk_layout layout = {(channels_last && shape.rank > 2 ? pk_shape_channels_last
                                                         : pk_shape_new)(shape.rank, shape.dims)};
    return pk_py_check(pk_shape_check(&layout.shape)) && pk_py_new_array(&layout, output);
}

/* A new output has the order of the first chunk, if that shows one. */
static bool is_channels_last(const stream_object *self, bool flushes) {
    const pk_shape *given = &self->arrays->layout.shape;
    int last = given->rank - 1;
    bool shows_order = !flushes && last > 1 && given->dims[last] > 1 && given->dims[1] > 1;
    return shows_order ? llabs(given->strides[1]) < llabs(given->strides[last])
                       : pk_stream_get_info(self->stream)->channels_last;
}

/* Returns a borrowed reference. */
static PyObject *out_at(const stream_object *self, PyObject *out, int i) {
    return out == Py_None || !self->gives_tuple ? out : PyTuple_GetItem(out, i);
}

static bool bind_outputs(stream_object *self, PyObject *out, bool flushes) {
    const pk_stream_info *info = pk_stream_get_info(self->stream);
    if (self->gives_tuple && out != Py_None &&
        (!PyTuple_Check(out) || PyTuple_Size(out) != self->output_count))
        return pk_py_fail(PyExc_ValueError, "out must be a tuple of %d arrays", self->output_count);
    bool channels_last = is_channels_last(self, flushes);
    for (int i = 0; i < self->output_count; i++) {
        pk_py_array *output = &self->arrays[self->input_count + i];
        const pk_shape *shape = &output->layout.shape;
        self->counts[i] = flushes
                              ? pk_stream_flush_frames_at(self->stream, i)
                              : pk_stream_output_frames_at(self->stream, i, self->chunks->frames);
        if (!borrow_output(&info->outputs[i], out_at(self, out, i), self->counts[i], channels_last,
                           output))
            return false;
        self->chunks[i].output = output->data;
        self->chunks[i].capacity = shape->dims[shape->rank - 1];
        self->chunks[i].output_strides = shape->strides;
    }
    return true;
}

/* With no stream, there has been no chunk, and the result is empty. */
static PyObject *result_at(stream_object *self, PyObject *out, int i) {
    pk_py_array *output = &self->arrays[self->input_count + i];
    if (!self->stream)
        return pk_py_new_array(&(pk_layout){pk_shape_new(3, (int64_t[3]){0})}, output)
                   ? Py_NewRef(output->owner)
                   : NULL;
    if (self->counts[i] < self->chunks[i].capacity)
        return pk_py_first_frames(output, self->counts[i]);
    return Py_NewRef(out == Py_None ? output->owner : out_at(self, out, i));
}

static PyObject *results(stream_object *self, PyObject *out) {
    if (!self->gives_tuple)
        return result_at(self, out, 0);
    PyObject *all = PyTuple_New(self->output_count);
    for (int i = 0; all && i < self->output_count; i++) {
        PyObject *result = result_at(self, out, i);
        if (!result || PyTuple_SetItem(all, i, result) < 0)
            Py_CLEAR(all);
    }
    return all;
}

static PyObject *run(stream_object *self, PyObject *out, bool flushes) {
    if (!bind_outputs(self, out, flushes))
        return NULL;
    PyThreadState *thread = pk_py_begin_change();
    pk_status status =
        (flushes ? pk_stream_flush : pk_stream_process)(self->stream, self->chunks, NULL);
    if (status == PK_OK)
        self->has_begun = !flushes;
    pk_py_end_change(thread);
    return pk_py_check(status) ? results(self, out) : NULL;
}

/* The chunks are the first arguments, unless `lone` is given. */
static bool bind_inputs(stream_object *self, PyObject *arguments, PyObject *lone) {
    for (int i = 0; i < self->input_count; i++) {
        pk_py_array *input = &self->arrays[i];
        const pk_shape *shape = &input->layout.shape;
        if (!pk_py_input(lone ? lone : PyTuple_GetItem(arguments, i), "chunk",
                         PK_PY_TYPE(PK_FLOAT32), input))
            return false;
        self->chunks[i] = (pk_stream_chunk){
            input->data, shape->rank ? shape->dims[shape->rank - 1] : 0, shape->strides};
    }
    return true;
}

static bool parse_call(const stream_object *self, PyObject *arguments, PyObject *keywords,
                       PyObject **lone, PyObject **out) {
    static char *names[] = {"chunk", "out", NULL};
    if ((!keywords || PyDict_Size(keywords) == 0) && PyTuple_Size(arguments) == self->input_count)
        return true;
    if (self->input_count <= 1)
        return PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:Stream", names, lone, out);
    *out = keywords && PyDict_Size(keywords) == 1 ? PyDict_GetItemString(keywords, "out") : NULL;
    return (*out && PyTuple_Size(arguments) == self->input_count) ||
           pk_py_fail(PyExc_TypeError, "this Stream takes %d chunks, and the keyword out",
                      self->input_count);
}

static PyObject *stream_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    stream_object *self = (stream_object *)object;
    PyObject *lone = NULL;
    PyObject *out = Py_None;
    if (!claim(self))
        return NULL;
    bool ok = parse_call(self, arguments, keywords, &lone, &out) &&
              bind_inputs(self, arguments, lone) && prepare(self);
    return finish(self, ok ? run(self, out, false) : NULL);
}

/* The next chunk then makes a stream for its own dims and length. */
static void discard(stream_object *self) {
    pk_stream_destroy(self->stream);
    self->stream = NULL;
    self->has_begun = false;
}

/* Before any chunk, the results are empty. They have the dims of a probe, if there was one. */
static PyObject *flush_nothing(stream_object *self, PyObject *out) {
    if (!self->graph || self->delay < 0)
        return results(self, out);
    PyObject *result = create(self) ? run(self, out, true) : NULL;
    discard(self);
    return result;
}

static PyObject *stream_probe(PyObject *object, PyObject *arguments) {
    stream_object *self = (stream_object *)object;
    if (!claim(self))
        return NULL;
    bool ok = bind_inputs(self, arguments, NULL) && prepare(self);
    discard(self);
    return finish(self, ok ? Py_NewRef(Py_None) : NULL);
}

static PyObject *stream_flush(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"out", NULL};
    stream_object *self = (stream_object *)object;
    PyObject *out = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:flush", names, &out) || !claim(self))
        return NULL;
    return finish(self, self->stream ? run(self, out, true) : flush_nothing(self, out));
}

static PyObject *stream_reset(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    stream_object *self = (stream_object *)object;
    if (!claim(self))
        return NULL;
    pk_stream_reset(self->stream);
    self->has_begun = false;
    return finish(self, Py_NewRef(Py_None));
}

static size_t write_explanation(const void *stream, char *text, size_t size) {
    return pk_stream_explain(stream, text, size);
}

static PyObject *stream_explain(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    stream_object *self = (stream_object *)object;
    if (!claim(self))
        return NULL;
    return finish(self, self->stream ? pk_py_text(write_explanation, self->stream)
                                     : PyUnicode_FromString("no chunk has come yet\n"));
}

static PyObject *stream_delay(PyObject *self, void *Py_UNUSED(closure)) {
    int64_t delay = ((stream_object *)self)->delay;
    return delay < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(delay);
}

bool pk_py_add_stream(PyObject *module) {
    static PyMethodDef methods[] = {
        {"flush", PK_PY_METHOD(stream_flush), METH_VARARGS | METH_KEYWORDS,
         "flush($self, out=None)\n--\n\nEnds the signal, returns its last outputs, and resets."},
        {"reset", stream_reset, METH_NOARGS, "reset($self)\n--\n\nForgets the signal so far."},
        {"_probe", stream_probe, METH_VARARGS,
         "Plans for such chunks, only to give the delay or a refusal before the first one."},
        {"explain", stream_explain, METH_NOARGS,
         "explain($self)\n--\n\nA line for each plan that the stream runs."},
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
