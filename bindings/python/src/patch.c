/* Patches. This gives plain tuples, lists and dicts, which patch.py wraps. */
#include "plans.h"

typedef struct {
    PyObject_HEAD const pk_patch *patch;
} patch_object;

static PyObject *patch_type;

static const pk_patch *patch_of(PyObject *self) {
    return ((patch_object *)self)->patch;
}

static bool read_strides(PyObject *object, const char *name, int rank, int64_t *values,
                         const int64_t **field) {
    *field = object == Py_None ? NULL : values;
    return pk_py_per_axis(object, name, rank, INT64_MIN, values);
}

static bool read_inner_stride(PyObject *object, const char *name, int64_t *value) {
    return pk_py_int(object, name, INT64_MIN, value) &&
           (*value || object == Py_None || pk_py_fail(PyExc_ValueError, "%s is 0", name));
}

static PyObject *patch_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *shape, *kernel, *stride, *dilation, *padding, *inner[2], *storage[2];
    int ceil_mode = 0;
    if (!PyArg_ParseTuple(arguments, "O!OOOOpOOOO", &PyTuple_Type, &shape, &kernel, &stride,
                          &dilation, &padding, &ceil_mode, &inner[0], &inner[1], &storage[0],
                          &storage[1]))
        return NULL;
    int rank = (int)PyTuple_Size(shape);
    pk_patch_spec spec = {.rank = rank};
    int64_t strides[2][PK_MAX_SPATIAL];
    if (!pk_py_window(rank, kernel, stride, dilation, padding, &spec.window) ||
        !pk_py_per_axis(shape, "input_shape", rank, 0, spec.input_shape) ||
        !read_inner_stride(inner[0], "input_inner_stride", &spec.input_inner_stride) ||
        !read_inner_stride(inner[1], "output_inner_stride", &spec.output_inner_stride) ||
        !read_strides(storage[0], "input_storage_strides", rank, strides[0],
                      &spec.input_storage_strides) ||
        !read_strides(storage[1], "output_storage_strides", rank, strides[1],
                      &spec.output_storage_strides))
        return NULL;
    if (ceil_mode && spec.window.padding == PK_PAD_EXPLICIT)
        spec.window.padding = PK_PAD_POOL_CEIL;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !pk_py_check(pk_patch_create(&spec, &((patch_object *)self)->patch)))
        Py_CLEAR(self);
    return self;
}

PyObject *pk_py_patch(const pk_patch *patch) {
    PyObject *self = PyType_GenericAlloc((PyTypeObject *)patch_type, 0);
    if (self && !pk_py_check(pk_patch_copy(patch, &((patch_object *)self)->patch)))
        Py_CLEAR(self);
    return self;
}

static void patch_dealloc(PyObject *self) {
    pk_patch_destroy(patch_of(self));
    pk_py_free(self);
}

/* A list of ints with None for dead taps, or of tuples when `width` is not 0. */
static PyObject *list_of(int64_t count, int width, const int64_t *values) {
    PyObject *list = PyList_New(count);
    for (int64_t i = 0; list && i < count; i++) {
        PyObject *item = width                      ? pk_py_tuple(width, values + i * width)
                         : values[i] == PK_DEAD_TAP ? Py_NewRef(Py_None)
                                                    : PyLong_FromLongLong(values[i]);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

/* A tuple of (begin, end) pairs. */
static PyObject *box_of(int rank, const pk_range *ranges) {
    PyObject *box = PyTuple_New(rank);
    for (int a = 0; box && a < rank; a++) {
        PyObject *pair = pk_py_tuple(2, (int64_t[]){ranges[a].begin, ranges[a].end});
        if (!pair || PyTuple_SetItem(box, a, pair) < 0)
            Py_CLEAR(box);
    }
    return box;
}

static int64_t *new_values(int64_t count) {
    int64_t *values = PyMem_Calloc((size_t)count + 1, sizeof *values);
    if (!values)
        PyErr_NoMemory();
    return values;
}

static PyObject *invalid_zones(const pk_patch *patch) {
    PyObject *list = PyList_New(patch->invalid_output_zone_count);
    for (int i = 0; list && i < patch->invalid_output_zone_count; i++) {
        PyObject *box = box_of(patch->spec.rank, patch->invalid_output_zones[i]);
        if (!box || PyList_SetItem(list, i, box) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *spec_fields(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_patch_spec *spec = &patch_of(self)->spec;
    int rank = spec->rank;
    return Py_BuildValue("NLLNNNi", pk_py_tuple(rank, spec->input_shape),
                         (long long)spec->input_inner_stride, (long long)spec->output_inner_stride,
                         pk_py_tuple(rank, spec->window.kernel),
                         pk_py_tuple(rank, spec->window.stride),
                         pk_py_tuple(rank, spec->window.dilation), (int)spec->window.padding);
}

static PyObject *fields(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_patch *patch = patch_of(self);
    int rank = patch->spec.rank;
    pk_range extremes[PK_MAX_SPATIAL];
    for (int a = 0; a < rank; a++)
        extremes[a] = (pk_range){patch->data_field_min_max[a][0], patch->data_field_min_max[a][1]};
    /* clang-format off */
    return Py_BuildValue("{sisNsNsNsNsNsNsNsNsNsNsNsNsL}",
        "rank", rank,
        "pad_before", pk_py_tuple(rank, patch->pad_before),
        "pad_after", pk_py_tuple(rank, patch->pad_after),
        "padded", PyBool_FromLong(patch->padded),
        "output_shape", pk_py_tuple(rank, patch->output_shape),
        "data_field_min_max", box_of(rank, extremes),
        "op_strides_times_input_storage_strides",
            pk_py_tuple(rank, patch->op_strides_times_input_storage_strides),
        "valid_output_zone", box_of(rank, patch->valid_output_zone),
        "invalid_output_zones", invalid_zones(patch),
        "valid_zone_id",
            patch->valid_zone_id < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(patch->valid_zone_id),
        "zone_strides", pk_py_tuple(rank, patch->zone_strides),
        "input_storage_strides", pk_py_tuple(rank, patch->input_storage_strides),
        "output_storage_strides", pk_py_tuple(rank, patch->output_storage_strides),
        "zone_count", (long long)patch->zone_count);
    /* clang-format on */
}

static PyObject *table(const pk_patch *patch, void (*fill)(const pk_patch *, int64_t *),
                       int64_t count, int width) {
    int64_t *values = new_values(count * (width ? width : 1));
    if (!values)
        return NULL;
    fill(patch, values);
    PyObject *list = list_of(count, width, values);
    PyMem_Free(values);
    return list;
}

static PyObject *data_field(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_patch *patch = patch_of(self);
    return table(patch, pk_patch_data_field, patch->tap_count, patch->spec.rank);
}

static PyObject *tap_offsets(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_patch *patch = patch_of(self);
    return table(patch, pk_patch_standard_layout_data_field, patch->tap_count, 0);
}

static PyObject *centers_offsets(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    const pk_patch *patch = patch_of(self);
    return table(patch, pk_patch_centers_offsets, patch->output_count, 0);
}

static PyObject *at(PyObject *self, PyObject *arguments) {
    const pk_patch *patch = patch_of(self);
    PyObject *given = NULL;
    int hint = 0;
    int64_t coords[PK_MAX_SPATIAL] = {0};
    if (!PyArg_ParseTuple(arguments, "O!i", &PyTuple_Type, &given, &hint) ||
        !pk_py_per_axis(given, "coords", patch->spec.rank, 0, coords))
        return NULL;
    int64_t *offsets = new_values(patch->tap_count);
    bool ok = offsets && pk_py_check(pk_patch_at_hint(patch, coords, (pk_hint)hint, offsets));
    PyObject *list = ok ? list_of(patch->tap_count, 0, offsets) : NULL;
    PyMem_Free(offsets);
    return list;
}

static PyObject *offset_for(PyObject *self, PyObject *arguments) {
    const pk_patch *patch = patch_of(self);
    PyObject *given = NULL;
    long long tap = 0;
    int64_t coords[PK_MAX_SPATIAL] = {0};
    int64_t offset = 0;
    if (!PyArg_ParseTuple(arguments, "O!L", &PyTuple_Type, &given, &tap) ||
        !pk_py_per_axis(given, "coords", patch->spec.rank, 0, coords) ||
        !pk_py_check(pk_patch_global_offset_for(patch, coords, tap, &offset)))
        return NULL;
    return offset == PK_DEAD_TAP ? Py_NewRef(Py_None) : PyLong_FromLongLong(offset);
}

static bool read_zone(const pk_patch *patch, PyObject *id, pk_zone *zone) {
    int64_t number = 0;
    return pk_py_int(id, "id", 0, &number) && pk_py_check(pk_patch_zone(patch, number, zone));
}

static PyObject *fields_of(int rank, const pk_zone *zone) {
    return Py_BuildValue("LNNLLNNNL", (long long)zone->id, pk_py_tuple(rank, zone->coords),
                         PyBool_FromLong(zone->valid), (long long)zone->input_zone_offset,
                         (long long)zone->output_zone_offset, box_of(rank, zone->output_ranges),
                         pk_py_tuple(rank, zone->output_shape), box_of(rank, zone->tap_ranges),
                         (long long)zone->tap_count);
}

static PyObject *zone_fields(PyObject *self, PyObject *id) {
    pk_zone zone;
    return read_zone(patch_of(self), id, &zone) ? fields_of(patch_of(self)->spec.rank, &zone)
                                                : NULL;
}

static bool read_box(int rank, PyObject *begins, PyObject *ends, pk_range *box) {
    int64_t values[2][PK_MAX_SPATIAL] = {0};
    bool ok = pk_py_per_axis(begins, "box", rank, INT64_MIN, values[0]) &&
              pk_py_per_axis(ends, "box", rank, INT64_MIN, values[1]);
    for (int a = 0; a < rank; a++)
        box[a] = (pk_range){values[0][a], values[1][a]};
    return ok;
}

static PyObject *zones_in(PyObject *self, PyObject *arguments) {
    const pk_patch *patch = patch_of(self);
    PyObject *begins = NULL;
    PyObject *ends = NULL;
    pk_range box[PK_MAX_SPATIAL];
    pk_zone zone;
    if (!PyArg_ParseTuple(arguments, "OO", &begins, &ends) ||
        !read_box(patch->spec.rank, begins, ends, box))
        return NULL;
    PyObject *list = PyList_New(0);
    for (bool more = pk_patch_first_zone(patch, box, &zone); list && more;
         more = pk_patch_next_zone(patch, box, &zone)) {
        PyObject *item = fields_of(patch->spec.rank, &zone);
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static PyObject *zone_taps(PyObject *self, PyObject *id) {
    pk_zone zone;
    int64_t *values = read_zone(patch_of(self), id, &zone) ? new_values(2 * zone.tap_count) : NULL;
    if (!values)
        return NULL;
    int64_t count = zone.tap_count;
    pk_zone_values_offsets(patch_of(self), &zone, values, values + count);
    PyObject *lists =
        Py_BuildValue("NN", list_of(count, 0, values), list_of(count, 0, values + count));
    PyMem_Free(values);
    return lists;
}

static bool called(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

static PyObject *scan(PyObject *self, PyObject *visit) {
    int rank = patch_of(self)->spec.rank;
    pk_scanner now;
    for (bool more = pk_scanner_start(&now, patch_of(self)); more; more = pk_scanner_next(&now))
        if (!called(PyObject_CallFunction(
                visit, "LNLNL", (long long)now.zone.id, pk_py_tuple(rank, now.output_coords),
                (long long)now.output_offset, pk_py_tuple(rank, now.input_coords),
                (long long)now.input_center_offset)))
            return NULL;
    return Py_NewRef(Py_None);
}

/* The zone is given by its box, since it may have been clipped. */
static PyObject *scan_zone(PyObject *self, PyObject *arguments) {
    const pk_patch *patch = patch_of(self);
    PyObject *begins = NULL;
    PyObject *ends = NULL;
    pk_range box[PK_MAX_SPATIAL];
    PyObject *visit = NULL;
    int by_line = 0;
    pk_zone zone;
    if (!PyArg_ParseTuple(arguments, "OOOp", &begins, &ends, &visit, &by_line) ||
        !read_box(patch->spec.rank, begins, ends, box))
        return NULL;
    if (!pk_patch_first_zone(patch, box, &zone))
        return Py_NewRef(Py_None);
    pk_zone_scanner now;
    pk_zone_scanner_start(&now, patch, &zone);
    do {
        pk_range line = now.inner_loop_output_range;
        if (!called(PyObject_CallFunction(
                visit, "NLLi(LL)LLL", pk_py_tuple(patch->spec.rank, now.output_coords),
                (long long)now.output_offset, (long long)now.input_center_offset,
                now.inner_loop_axis, (long long)line.begin, (long long)line.end,
                (long long)now.inner_loop_len, (long long)now.inner_loop_output_stride,
                (long long)now.inner_loop_input_full_stride)))
            return NULL;
    } while (by_line ? pk_zone_scanner_next_line(&now) : pk_zone_scanner_next(&now));
    return Py_NewRef(Py_None);
}

bool pk_py_add_patch(PyObject *module) {
    static PyMethodDef methods[] = {
        {"spec", spec_fields, METH_NOARGS},
        {"fields", fields, METH_NOARGS},
        {"data_field", data_field, METH_NOARGS},
        {"tap_offsets", tap_offsets, METH_NOARGS},
        {"centers_offsets", centers_offsets, METH_NOARGS},
        {"at", at, METH_VARARGS},
        {"offset_for", offset_for, METH_VARARGS},
        {"zone", zone_fields, METH_O},
        {"zones_in", zones_in, METH_VARARGS},
        {"zone_taps", zone_taps, METH_O},
        {"scan", scan, METH_O},
        {"scan_zone", scan_zone, METH_VARARGS},
        {NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, patch_new}, {Py_tp_dealloc, patch_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"patchkern._core.Patch", sizeof(patch_object), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    if (pk_py_add_type(module, &spec))
        patch_type = PyObject_GetAttrString(module, "Patch");
    return patch_type != NULL;
}
