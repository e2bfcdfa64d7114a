/* _core.Fir: a pk_fir. filters.py casts the taps and gives the defaults. */
#include "samples.h"
#include "turns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A call of fewer products than this takes some microseconds at most. It keeps the GIL, since
 * releasing that would be much of its cost. A partitioned filter counts as so many taps. */
enum { BRIEF_PRODUCTS = 1 << 18, PARTITIONED_TAPS = 1024 };

typedef struct {
    PyObject ob_base;
    pk_fir *fir;
    pk_fir_desc desc; /* without its pointers; 0 channels means chunks of one axis */
    pk_py_turn turn;
    int64_t brief_frames; /* the most in a call that keeps the GIL */
} filter;

static bool is_made(const filter *self) {
    return self->fir || pk_py_fail(PyExc_TypeError, "this Fir is not initialised");
}

static bool is_free(const filter *self) {
    return is_made(self) && (!pk_py_is_taken(&self->turn) ||
                             pk_py_fail(PyExc_RuntimeError, "another thread is using this Fir"));
}

/* The axes that an array must have: so many of fixed sizes, one of any size, and maybe one of 2. */
typedef struct {
    int fixed;
    int64_t dims[2];
    const char *any;
    bool has_pairs;
} axes;

static axes channel_axes(int64_t channels, const char *any) {
    return (axes){channels > 0, {channels}, any};
}

static bool refuse_shape(const char *name, const pk_shape *shape, const axes *wanted) {
    static const char *const remarks[] = {"for one channel", "by channels", "outputs by inputs"};
    char fixed[64] = "";
    for (int a = 0; a < wanted->fixed; a++)
        (void)snprintf(fixed + strlen(fixed), sizeof fixed / 2, "%lld, ",
                       (long long)wanted->dims[a]);
    const char *end = wanted->has_pairs ? ", 2" : wanted->fixed ? "" : ",";
    PyObject *dims = pk_py_tuple(shape->rank, shape->dims);
    if (dims)
        PyErr_Format(PyExc_ValueError, "%s has shape %R; it must be (%s%s%s), %s", name, dims,
                     fixed, wanted->any, end, remarks[wanted->fixed]);
    Py_XDECREF(dims);
    return false;
}

static bool read_shape(const pk_py_array *array, const char *name, axes wanted, pk_shape *shape) {
    if (!pk_py_sample_shape(array, name, shape))
        return false;
    bool fits = shape->rank == wanted.fixed + 1 + wanted.has_pairs &&
                (!wanted.has_pairs || shape->dims[shape->rank - 1] == 2);
    for (int a = 0; fits && a < wanted.fixed; a++)
        fits = shape->dims[a] == wanted.dims[a];
    return fits || refuse_shape(name, shape, &wanted);
}

static bool borrow_taps(const pk_fir_desc *desc, PyObject *object, pk_py_array *taps,
                        int64_t *count) {
    pk_shape shape;
    axes wanted = desc->outputs ? (axes){2, {desc->outputs, desc->channels}, "count"}
                                : channel_axes(desc->separate_taps ? desc->channels : 0, "count");
    if (!pk_py_input(object, "taps", pk_py_sample_type(desc->complex_taps), taps) ||
        !read_shape(taps, "taps", wanted, &shape))
        return false;
    *count = shape.dims[shape.rank - 1];
    return pk_shape_size(&shape) == 0 || pk_shape_contiguous(&shape) ||
           pk_py_fail(PyExc_ValueError, "taps must be contiguous");
}

static bool read_options(PyObject *arguments, PyObject **taps, pk_fir_desc *desc) {
    static const char *const names[] = {"up", "down", "channels", "block", "max_taps", "outputs"};
    int64_t *fields[] = {&desc->up,    &desc->down,     &desc->channels,
                         &desc->block, &desc->max_taps, &desc->outputs};
    PyObject *counts[6];
    int flags[5];
    int iq = 0;
    if (!PyArg_ParseTuple(arguments, "O(OOOOOO)(ppppp)idsz:Fir", taps, &counts[0], &counts[1],
                          &counts[2], &counts[3], &counts[4], &counts[5], &flags[0], &flags[1],
                          &flags[2], &flags[3], &flags[4], &iq, &desc->frequency, &desc->algorithm,
                          &desc->isa))
        return false;
    desc->complex_samples = flags[0];
    desc->complex_taps = flags[1];
    desc->separate_taps = flags[2];
    desc->interleaved = flags[3];
    desc->keep_denormals = flags[4];
    desc->iq = (pk_iq_type)iq;
    for (int i = 0; i < 6; i++)
        if (!pk_py_int(counts[i], names[i], 1, fields[i]))
            return false;
    return true;
}

static double at_least_1(int64_t count) {
    return count > 1 ? (double)count : 1;
}

static int64_t brief_frames_of(const pk_fir_desc *desc, const pk_fir *fir) {
    double taps = (double)(desc->max_taps ? desc->max_taps : desc->tap_count);
    if (strcmp(pk_fir_get_info(fir)->algorithm, "partitioned") == 0)
        taps = PARTITIONED_TAPS * at_least_1(desc->up);
    double each = 1 + (taps + at_least_1(desc->up)) / at_least_1(desc->down);
    return (int64_t)(BRIEF_PRODUCTS /
                     (each * at_least_1(desc->channels) * at_least_1(desc->outputs)));
}

static int fir_init(PyObject *object, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    filter *self = (filter *)object;
    PyObject *taps_object = NULL;
    pk_py_array taps = {0};
    pk_fir_desc desc = {0};
    pk_fir *fir = NULL;
    bool ok = read_options(arguments, &taps_object, &desc) &&
              borrow_taps(&desc, taps_object, &taps, &desc.tap_count);
    if (ok) {
        pk_fir_desc whole = desc;
        whole.taps = taps.data;
        PyThreadState *thread = PyEval_SaveThread();
        pk_status status = pk_fir_create(&whole, &fir);
        PyEval_RestoreThread(thread);
        ok = pk_py_check(status) &&
             (!self->fir || pk_py_fail(PyExc_TypeError, "a Fir is initialised only once"));
    }
    pk_py_release(&taps);
    if (!ok) {
        pk_fir_destroy(fir);
        return -1;
    }
    self->fir = fir;
    self->desc = desc;
    self->brief_frames = brief_frames_of(&desc, fir);
    self->desc.algorithm = self->desc.isa = NULL;
    return 0;
}

static void fir_dealloc(PyObject *object) {
    pk_fir_destroy(((filter *)object)->fir);
    pk_py_free(object);
}

/* Filtering */

static pk_fir_strides strides_of(const pk_shape *shape) {
    return (pk_fir_strides){shape->strides[shape->rank - 1], shape->strides[0]};
}

/* The caller's `out`, or else a new array of `frames`. */
static bool get_output(const filter *self, PyObject *out, int64_t frames, bool interleaved,
                       pk_py_array *output, pk_fir_chunk *chunk) {
    int64_t channels = self->desc.outputs ? self->desc.outputs : self->desc.channels;
    bool is_complex = self->desc.complex_samples || self->desc.complex_taps;
    pk_shape shape;
    if (out != Py_None) {
        if (!pk_py_output(out, "out", pk_py_sample_type(is_complex), output) ||
            !read_shape(output, "out", channel_axes(channels, "time"), &shape))
            return false;
    } else {
        shape =
            channels ? pk_shape_new(2, (int64_t[]){channels, frames}) : pk_shape_new(1, &frames);
        if (channels && interleaved) {
            shape.strides[0] = 1;
            shape.strides[1] = channels;
        }
        if (!pk_py_check(pk_shape_check(&shape)) || !pk_py_new_samples(&shape, is_complex, output))
            return false;
    }
    chunk->output = output->data;
    chunk->capacity = shape.dims[shape.rank - 1];
    chunk->output_strides = strides_of(&shape);
    return true;
}

/* The caller has checked that no other call is using the filter. It is marked as busy at once,
 * since borrowing `out` may let other threads run. */
static PyObject *run(filter *self, pk_status (*call)(pk_fir *, const pk_fir_chunk *, int64_t *),
                     pk_fir_chunk *chunk, PyObject *out, int64_t frames, bool interleaved) {
    pk_py_array output;
    output.owner = NULL; /* clearing all of it would be slow */
    PyObject *result = NULL;
    pk_py_take_turn(&self->turn);
    if (get_output(self, out, frames, interleaved, &output, chunk)) {
        bool is_brief = chunk->frames > 0 && chunk->frames <= self->brief_frames;
        PyThreadState *thread = is_brief ? NULL : pk_py_begin_change();
        pk_status status = call(self->fir, chunk, &frames);
        if (!is_brief)
            pk_py_end_change(thread);
        if (pk_py_check(status))
            result = frames < chunk->capacity ? pk_py_first_frames(&output, frames)
                                              : Py_NewRef(out == Py_None ? output.owner : out);
    }
    pk_py_end_turn(&self->turn);
    pk_py_release(&output);
    return result;
}

static bool count_outputs(const filter *self, int64_t frames, int64_t *outputs) {
    if (!is_free(self))
        return false;
    *outputs = pk_fir_output_frames(self->fir, frames);
    return *outputs >= 0 || pk_py_fail(PyExc_ValueError, "%lld frames are too %s",
                                       (long long)frames, frames < 0 ? "few" : "many for one call");
}

/* A cast to another type of IQ would keep the old scale and offset, so it is bad advice. */
static bool refuse_iq_type(const char *wanted) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError))
        return false;
    PyErr_Clear();
    return pk_py_fail(
        PyExc_TypeError,
        "chunk must be an array of %s; for samples of another type, make the Fir with their dtype",
        wanted);
}

/* Borrows pairs of integers, and gives their shape in samples. Pairs that lie apart are copied. */
static bool borrow_iq(const pk_fir_desc *desc, PyObject *given, pk_py_array *input,
                      pk_shape *shape) {
    static const int types[] = {
        [PK_IQ_CI16] = PK_PY_INT16, [PK_IQ_CI8] = PK_INT8, [PK_IQ_CU8] = PK_UINT8};
    static const char *const names[] = {
        [PK_IQ_CI16] = "int16", [PK_IQ_CI8] = "int8", [PK_IQ_CU8] = "uint8"};
    unsigned type = PK_PY_TYPE(types[desc->iq]);
    axes wanted = channel_axes(desc->channels, "time");
    wanted.has_pairs = true;
    if (!pk_py_input(given, "chunk", type, input))
        return refuse_iq_type(names[desc->iq]);
    if (!read_shape(input, "chunk", wanted, shape))
        return false;
    int rank = shape->rank - 1;
    if (shape->strides[rank] != 1 || shape->strides[0] % 2 || shape->strides[rank - 1] % 2) {
        PyObject *dense = PyObject_CallMethod(input->owner, "copy", NULL);
        pk_py_release(input);
        bool ok = dense && pk_py_input(dense, "chunk", type, input) &&
                  read_shape(input, "chunk", wanted, shape);
        Py_XDECREF(dense);
        if (!ok)
            return false;
    }
    shape->rank = rank;
    for (int a = 0; a < rank; a++)
        shape->strides[a] /= 2;
    return true;
}

static bool borrow_chunk(const pk_fir_desc *desc, PyObject *given, pk_py_array *input,
                         pk_shape *shape) {
    if (desc->iq)
        return borrow_iq(desc, given, input, shape);
    return pk_py_input(given, "chunk", pk_py_sample_type(desc->complex_samples), input) &&
           read_shape(input, "chunk", channel_axes(desc->channels, "time"), shape);
}

/* The general parser is slow, so the usual calls do without it. */
static bool read_call(PyObject *arguments, PyObject *keywords, PyObject **chunk, PyObject **out) {
    static char *names[] = {"chunk", "out", NULL};
    Py_ssize_t count = PyTuple_Size(arguments);
    Py_ssize_t at = 0;
    PyObject *key = NULL;
    bool is_usual = keywords ? count == 1 && PyDict_Size(keywords) == 1 &&
                                   PyDict_Next(keywords, &at, &key, out) && PyUnicode_Check(key) &&
                                   PyUnicode_CompareWithASCIIString(key, "out") == 0
                             : count == 1 || count == 2;
    if (!is_usual)
        return PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:Fir", names, chunk, out);
    *chunk = PyTuple_GetItem(arguments, 0);
    *out = count == 2 ? PyTuple_GetItem(arguments, 1) : *out;
    return true;
}

static PyObject *fir_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    filter *self = (filter *)object;
    PyObject *given = NULL;
    PyObject *out = Py_None;
    if (!read_call(arguments, keywords, &given, &out) || !is_made(self))
        return NULL;
    pk_py_array input;
    pk_shape shape;
    int64_t frames = 0;
    PyObject *result = NULL;
    if (borrow_chunk(&self->desc, given, &input, &shape) &&
        count_outputs(self, shape.dims[shape.rank - 1], &frames)) {
        pk_fir_chunk chunk = {self->desc.iq ? NULL : input.data, shape.dims[shape.rank - 1],
                              strides_of(&shape), .iq = input.data};
        bool interleaved = llabs(chunk.input_strides.channel) < llabs(chunk.input_strides.frame);
        result = run(self, pk_fir_process_strided, &chunk, out, frames, interleaved);
    }
    pk_py_release(&input);
    return result;
}

static PyObject *fir_flush(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"out", NULL};
    filter *self = (filter *)object;
    PyObject *out = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:flush", names, &out) ||
        !is_free(self))
        return NULL;
    return run(self, pk_fir_flush_strided, &(pk_fir_chunk){0}, out, pk_fir_flush_frames(self->fir),
               self->desc.interleaved);
}

static PyObject *fir_output_length(PyObject *self, PyObject *length) {
    int64_t frames = 0;
    return pk_py_int(length, "length", 0, &frames) && count_outputs((filter *)self, frames, &frames)
               ? PyLong_FromLongLong(frames)
               : NULL;
}

static PyObject *fir_flush_length(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    filter *self = (filter *)object;
    return is_free(self) ? PyLong_FromLongLong(pk_fir_flush_frames(self->fir)) : NULL;
}

static PyObject *fir_reset(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    filter *self = (filter *)object;
    if (!is_free(self))
        return NULL;
    pk_fir_reset(self->fir);
    return Py_NewRef(Py_None);
}

static PyObject *fir_copy(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    filter *self = (filter *)object;
    filter *copy = (filter *)PyType_GenericAlloc(Py_TYPE(object), 0);
    if (!copy)
        return NULL;
    copy->desc = self->desc;
    copy->brief_frames = self->brief_frames;
    if (is_free(self) && pk_py_check(pk_fir_copy(self->fir, &copy->fir)))
        return (PyObject *)copy;
    Py_DECREF(copy);
    return NULL;
}

static PyObject *fir_set_taps(PyObject *object, PyObject *arguments) {
    filter *self = (filter *)object;
    PyObject *objects[2];
    pk_py_array taps = {0};
    int64_t count = 0;
    int64_t crossfade = 0;
    bool ok = PyArg_ParseTuple(arguments, "OO", &objects[0], &objects[1]) && is_made(self) &&
              pk_py_int(objects[1], "crossfade", 0, &crossfade) &&
              borrow_taps(&self->desc, objects[0], &taps, &count);
    if (ok) {
        pk_fir_taps *prepared = NULL;
        PyThreadState *thread = PyEval_SaveThread();
        pk_status status = pk_fir_prepare(self->fir, taps.data, count, &prepared);
        PyEval_RestoreThread(thread);
        ok = pk_py_check(status) && pk_py_check(pk_fir_swap(self->fir, prepared, crossfade));
    }
    pk_py_release(&taps);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *fir_set_frequency(PyObject *object, PyObject *given) {
    filter *self = (filter *)object;
    double frequency = PyFloat_AsDouble(given);
    bool ok = !PyErr_Occurred() && is_made(self) &&
              pk_py_check(pk_fir_set_frequency(self->fir, frequency));
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *fir_describe(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    filter *self = (filter *)object;
    if (!is_made(self))
        return NULL;
    const pk_fir_info *info = pk_fir_get_info(self->fir);
    return Py_BuildValue("ssL", info->isa, info->algorithm, (long long)info->transform);
}

bool pk_py_add_fir(PyObject *module) {
    static PyMethodDef methods[] = {
        {"flush", PK_PY_METHOD(fir_flush), METH_VARARGS | METH_KEYWORDS,
         "flush($self, out=None)\n--\n\nWhat remains of upfirdn's length. Then the filter resets."},
        {"output_length", fir_output_length, METH_O,
         "output_length($self, length, /)\n--\n\nThe outputs that a chunk of that length would "
         "give now."},
        {"flush_length", fir_flush_length, METH_NOARGS,
         "flush_length($self)\n--\n\nThe outputs that flush() would give now."},
        {"reset", fir_reset, METH_NOARGS,
         "reset($self)\n--\n\nForgets the history and the phases, and keeps the newest taps and "
         "frequency."},
        {"set_frequency", fir_set_frequency, METH_O,
         "set_frequency($self, frequency, /)\n--\n\nRetunes from the next chunk on, with no jump "
         "in the phase."},
        {"_copy", fir_copy, METH_NOARGS},
        {"_set_taps", fir_set_taps, METH_VARARGS},
        {"_describe", fir_describe, METH_NOARGS},
        {NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, fir_init},
        {Py_tp_dealloc, fir_dealloc},
        {Py_tp_call, fir_call},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"patchkern._core.Fir", sizeof(filter), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return pk_py_add_type(module, &spec);
}
