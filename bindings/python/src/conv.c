/* _core.Conv: a pk_conv and its latest plans. conv.py casts the weights and gives the defaults. */
#include "conv.h"

#include <limits.h>

const char *const pk_py_borders[] = {"zeros",    "reflect",   "replicate",
                                     "circular", "symmetric", NULL};

enum { OPERANDS = 3 };

static PyObject *conv_type;
static char *operand_names[] = {"x", "out", "residual", NULL};
static PyObject *operand_keys[OPERANDS];

pk_py_conv *pk_py_as_conv(PyObject *object) {
    if (!PyObject_TypeCheck(object, (PyTypeObject *)conv_type) || !((pk_py_conv *)object)->conv) {
        PyErr_Format(PyExc_TypeError, "%R is not an initialised Conv", (PyObject *)Py_TYPE(object));
        return NULL;
    }
    return (pk_py_conv *)object;
}

/* Creating */

/* NULL when the keyword is missing or None. */
static PyObject *option(PyObject *keywords, const char *name) {
    PyObject *value = keywords ? PyDict_GetItemString(keywords, name) : NULL;
    return value == Py_None ? NULL : value;
}

static bool read_flag(PyObject *keywords, const char *name, bool *flag) {
    PyObject *value = option(keywords, name);
    int truth = value ? PyObject_IsTrue(value) : 0;
    *flag = truth > 0;
    return truth >= 0;
}

static bool read_text(PyObject *keywords, const char *name, const char **text) {
    PyObject *value = option(keywords, name);
    if (value && !PyUnicode_Check(value))
        return pk_py_fail(PyExc_ValueError, "%s is %R; it must be a string", name, value);
    return !value || PyArg_Parse(value, "s", text);
}

static bool read_ints(PyObject *keywords, const char *name, int count, int64_t least,
                      int64_t *values) {
    return pk_py_per_axis(option(keywords, name), name, count, least, values);
}

static bool read_geometry(PyObject *keywords, pk_conv_desc *desc) {
    /* In the order of pk_border. */
    int rank = desc->weight_shape.rank - 2;
    int border = 0;
    if (rank < 1 || rank > PK_MAX_SPATIAL)
        return pk_py_fail(PyExc_ValueError,
                          "weight has %d axes; it must have 2 for channels and 1 to %d more",
                          rank + 2, PK_MAX_SPATIAL);
    bool ok =
        pk_py_window(rank, NULL, option(keywords, "stride"), option(keywords, "dilation"),
                     option(keywords, "padding"), &desc->window) &&
        read_ints(keywords, "groups", 1, 1, &desc->groups) &&
        read_flag(keywords, "transposed", &desc->transposed) &&
        read_ints(keywords, "output_padding", rank, 0, desc->output_padding) &&
        read_ints(keywords, "output_size", rank, 1, desc->output_size) &&
        pk_py_choice(option(keywords, "padding_mode"), "padding_mode", pk_py_borders, &border);
    desc->border = (pk_border)border;
    return ok;
}

static bool read_choices(PyObject *keywords, pk_py_conv *self, pk_conv_desc *desc) {
    int64_t tile[PK_MAX_SPATIAL] = {0};
    int64_t limit = 0;
    bool ok = read_text(keywords, "algorithm", &desc->algorithm) &&
              read_text(keywords, "isa", &desc->isa) &&
              read_ints(keywords, "tile", desc->weight_shape.rank - 2, 1, tile) &&
              read_ints(keywords, "transform_limit", 1, 1, &limit) &&
              read_flag(keywords, "measure", &self->measure) &&
              read_flag(keywords, "cold_weights", &self->cold_weights) &&
              read_flag(keywords, "flush_denormals", &self->options.flush_denormals) &&
              pk_py_threads(option(keywords, "threads"), &self->options.threads);
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        self->tile[a] = tile[a] < INT_MAX ? (int)tile[a] : INT_MAX;
    desc->transform_limit = (size_t)limit;
    return ok;
}

/* The library takes a bare pointer for each vector over the output channels. */
static bool read_channel_vector(PyObject *object, const char *name, pk_type type,
                                const pk_conv_desc *desc, pk_py_array *vector) {
    if (!object || object == Py_None)
        return true;
    if (!pk_py_input(object, name, PK_PY_TYPE(type), vector))
        return false;
    const pk_shape *shape = &vector->layout.shape;
    int64_t channels = desc->weight_shape.dims[0];
    if (desc->transposed &&
        __builtin_mul_overflow(desc->weight_shape.dims[1], desc->groups, &channels))
        return pk_py_fail(PyExc_ValueError, "groups is %lld, which is too many",
                          (long long)desc->groups);
    if (shape->rank == 1 && shape->dims[0] == channels && (channels < 2 || shape->strides[0] == 1))
        return true;
    pk_py_refuse_shape(name, shape, 1, &channels, ", one for each output channel");
    return false;
}

bool pk_py_encoding(PyObject *object, pk_encoding *encoding) {
    PyObject *empty = NULL;
    return PyArg_Parse(object, "(Ofi)", &empty, &encoding->scale, &encoding->zero_point) &&
           pk_py_type_of(empty, "the result", &encoding->type);
}

/* quantized.py gives all four keywords, and dense arrays, which `lists` then borrows. */
static bool read_quantization(PyObject *keywords, pk_quantization *to, pk_py_array *lists) {
    PyObject *output = option(keywords, "output_encoding");
    PyObject *scales = option(keywords, "weight_scale");
    PyObject *zero_points = option(keywords, "weight_zero_point");
    if (!output || !scales || !zero_points)
        return pk_py_fail(PyExc_TypeError, "a quantization is incomplete");
    if (!pk_py_encoding(option(keywords, "input_encoding"), &to->input) ||
        !pk_py_encoding(output, &to->output) ||
        !pk_py_input(scales, "weight_scale", PK_PY_TYPE(PK_FLOAT32), &lists[0]) ||
        !pk_py_input(zero_points, "weight_zero_point", PK_PY_TYPE(PK_INT32), &lists[1]))
        return false;
    to->weight_scales = lists[0].data;
    to->weight_scale_count = pk_shape_size(&lists[0].layout.shape);
    to->weight_zero_points = lists[1].data;
    to->weight_zero_point_count = pk_shape_size(&lists[1].layout.shape);
    return true;
}

static bool create(pk_py_conv *self, const pk_conv_desc *desc) {
    pk_conv *conv = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_conv_create(desc, &conv);
    PyEval_RestoreThread(thread);
    self->conv = conv;
    return pk_py_check(status);
}

static int conv_init(PyObject *object, PyObject *arguments, PyObject *keywords) {
    pk_py_conv *self = (pk_py_conv *)object;
    PyObject *weight_object = NULL;
    PyObject *bias_object = NULL;
    if (!PyArg_ParseTuple(arguments, "O|O:Conv", &weight_object, &bias_object))
        return -1;
    if (self->input_types) {
        PyErr_SetString(PyExc_TypeError, "a Conv is initialised only once");
        return -1;
    }
    self->input_types = PK_PY_TYPE(PK_FLOAT32);

    pk_py_array weight = {0};
    pk_py_array bias = {0};
    pk_py_array lists[2] = {0};
    pk_quantization quantization = {0};
    bool quantized = option(keywords, "input_encoding") != NULL;
    bool ok = pk_py_input(weight_object, "weight",
                          quantized ? PK_PY_ANY_TYPE : PK_PY_TYPE(PK_FLOAT32), &weight) &&
              (!quantized || read_quantization(keywords, &quantization, lists));
    self->input_types = PK_PY_TYPE(quantization.input.type);
    self->output_types = PK_PY_TYPE(quantization.output.type);
    pk_conv_desc desc = {.weights = weight.data,
                         .weight_shape = weight.layout.shape,
                         .weight_type = weight.layout.type,
                         .quantization = quantized ? &quantization : NULL};
    ok = ok && read_geometry(keywords, &desc) && read_choices(keywords, self, &desc) &&
         pk_py_activation(option(keywords, "activation"), &desc.activation) &&
         read_channel_vector(bias_object, "bias", quantized ? PK_INT32 : PK_FLOAT32, &desc, &bias);
    desc.bias = quantized ? NULL : bias.data;
    quantization.bias = bias.data;
    ok = ok && create(self, &desc);
    pk_py_release(&weight);
    pk_py_release(&bias);
    pk_py_release(&lists[0]);
    pk_py_release(&lists[1]);
    return ok ? 0 : -1;
}

static void conv_dealloc(PyObject *object) {
    pk_py_conv *self = (pk_py_conv *)object;
    pk_cache_clear(&self->plans);
    pk_conv_destroy(self->conv);
    pk_py_free(object);
}

/* Calling */

/* An operand that is not given has rank 0. */
typedef struct {
    pk_py_array input, output, residual;
    PyObject *out; /* as the caller gave it, or None */
    pk_cached *plan;
} call;

static void destroy_plan(void *plan) {
    pk_plan_destroy(plan);
}

/* Finds the plan for the call's layouts, or makes it without the GIL. */
static bool take_plan(pk_py_conv *self, call *job) {
    pk_layout key[OPERANDS] = {job->input.layout, job->output.layout, job->residual.layout};
    self->plans.has_outer_lock = true;
    job->plan = pk_cache_find(&self->plans, OPERANDS, key);
    if (job->plan)
        return true;
    pk_conv_plan_desc desc = {.input = job->input.layout,
                              .output = job->output.layout,
                              .residual = job->residual.layout,
                              .cold_weights = self->cold_weights,
                              .measure = self->measure};
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        desc.tile[a] = self->tile[a];
    pk_plan *plan = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pk_status status = pk_conv_plan(self->conv, &desc, &plan);
    PyEval_RestoreThread(thread);
    if (!pk_py_check(status))
        return false;
    job->plan = pk_cache_add(&self->plans, PK_MOST_CACHED, OPERANDS, key, plan, destroy_plan);
    return job->plan || pk_py_fail(PyExc_MemoryError, "no memory to keep a plan");
}

/* Python's parser costs as much as a small convolution, so it sees only the unusual calls. */
static bool unpack(PyObject *arguments, PyObject *keywords, PyObject *values[OPERANDS]) {
    Py_ssize_t count = PyTuple_Size(arguments);
    Py_ssize_t left = count + (keywords ? PyDict_Size(keywords) : 0);
    for (int i = 0; i < OPERANDS && left > 0; i++) {
        PyObject *value =
            i < count ? PyTuple_GetItem(arguments, i) : PyDict_GetItem(keywords, operand_keys[i]);
        values[i] = value ? value : Py_None;
        left -= value != NULL;
    }
    return (count > 0 && left == 0) ||
           PyArg_ParseTupleAndKeywords(arguments, keywords, "O|OO:Conv", operand_names, &values[0],
                                       &values[1], &values[2]);
}

static bool borrow_operands(const pk_py_conv *self, PyObject *arguments, PyObject *keywords,
                            call *job) {
    PyObject *values[OPERANDS] = {Py_None, Py_None, Py_None};
    if (!unpack(arguments, keywords, values))
        return false;
    PyObject *input = values[0];
    PyObject *residual = values[2];
    job->out = values[1];
    unsigned types = self->output_types;
    return pk_py_input(input, "x", self->input_types, &job->input) &&
           (job->out == Py_None || (pk_py_output(job->out, "out", types, &job->output) &&
                                    pk_py_has_axes("out", &job->output))) &&
           (residual == Py_None || (pk_py_input(residual, "residual", types, &job->residual) &&
                                    pk_py_has_axes("residual", &job->residual)));
}

/* Borrows the operands and takes their plan. Whether or not it fails, end() must follow. */
static bool begin(PyObject *object, PyObject *arguments, PyObject *keywords, call *job) {
    pk_py_conv *self = (pk_py_conv *)object;
    *job = (call){.out = Py_None};
    return (self->conv || pk_py_as_conv(object)) &&
           borrow_operands(self, arguments, keywords, job) && take_plan(self, job);
}

static void end(call *job) {
    pk_cached_release(job->plan);
    pk_py_release(&job->input);
    pk_py_release(&job->output);
    pk_py_release(&job->residual);
}

static PyObject *run(const pk_py_conv *self, call *job) {
    const pk_plan *plan = job->plan->value;
    pk_py_array *output = &job->output;
    if (!output->owner && !pk_py_new_array(&pk_plan_get_info(plan)->output, output))
        return NULL;
    pk_buffers buffers = {
        .input = job->input.data, .output = output->data, .residual = job->residual.data};
    if (!pk_py_run(plan, &buffers, &self->options))
        return NULL;
    return Py_NewRef(job->out == Py_None ? output->owner : job->out);
}

static PyObject *conv_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    call job;
    PyObject *result =
        begin(self, arguments, keywords, &job) ? run((pk_py_conv *)self, &job) : NULL;
    end(&job);
    return result;
}

static PyObject *conv_describe(PyObject *self, PyObject *arguments, PyObject *keywords) {
    call job;
    PyObject *result =
        begin(self, arguments, keywords, &job) ? pk_py_describe_plan(job.plan->value) : NULL;
    end(&job);
    return result;
}

static PyObject *conv_memory_bytes(PyObject *self, void *Py_UNUSED(closure)) {
    return pk_py_as_conv(self) ? PyLong_FromSize_t(pk_conv_memory_bytes(((pk_py_conv *)self)->conv))
                               : NULL;
}

static PyObject *algorithms(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return pk_py_names(pk_algorithm_name);
}

bool pk_py_add_conv(PyObject *module) {
    static PyMethodDef methods[] = {
        {"_describe", PK_PY_METHOD(conv_describe), METH_VARARGS | METH_KEYWORDS},
        {NULL},
    };
    static PyGetSetDef properties[] = {
        {"memory_bytes", conv_memory_bytes, NULL,
         "The bytes held now, in packed and transformed weights."},
        {NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_init, conv_init},  {Py_tp_dealloc, conv_dealloc}, {Py_tp_call, conv_call},
        {Py_tp_methods, methods}, {Py_tp_getset, properties},    {0},
    };
    static PyType_Spec spec = {"patchkern._core.Conv", sizeof(pk_py_conv), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    static PyMethodDef functions[] = {
        {"algorithms", algorithms, METH_NOARGS,
         "algorithms()\n--\n\nThe algorithms that a Conv can be forced to use."},
        {NULL},
    };
    for (int i = 0; i < OPERANDS; i++) {
        operand_keys[i] = PyUnicode_InternFromString(operand_names[i]);
        if (!operand_keys[i])
            return false;
    }
    if (PyModule_AddFunctions(module, functions) == 0 && pk_py_add_type(module, &spec))
        conv_type = PyObject_GetAttrString(module, "Conv");
    return conv_type != NULL;
}
