/* What the extension's topics share. A function that returns false or NULL has raised. */
#ifndef PK_PYTHON_BINDING_H
#define PK_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "patchkern/patchkern.h"

/* From Python 3.12 on these take no reference, which 3.11 needs. Return Py_NewRef(Py_None). */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

/* Each topic adds its functions and types to the module. */
#define PK_TOPIC(name) bool pk_py_add_##name(PyObject *module);
#include "topics.h"
#undef PK_TOPIC

bool pk_py_add_type(PyObject *module, PyType_Spec *spec);

/* The end of a heap type's tp_dealloc. */
void pk_py_free(PyObject *self);

/* For a PyMethodDef whose function takes keywords, or is METH_FASTCALL. */
#define PK_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* Errors */

/* Raises pk_last_error(): MemoryError for PK_NO_MEMORY, and ValueError for any other failure. */
bool pk_py_check(pk_status status);

/* Raises, with PyErr_Format's formats, and yields false. A macro, so that analysers see that. */
#define pk_py_fail(exception, ...) (PyErr_Format(exception, __VA_ARGS__), false)

/* Raises "NAME has shape GIVEN; it must be DIMS", followed by the remark. */
void pk_py_refuse_shape(const char *name, const pk_shape *given, int rank, const int64_t *dims,
                        const char *remark);

/* The names of the pk_border values, and then NULL. */
extern const char *const pk_py_borders[];

/* Arrays */

/* Element types are pk_type's, and this one, which reads as float32 with a last axis of 2. */
#define PK_PY_COMPLEX64 16
/* These read as float16, for its size. */
#define PK_PY_UINT16 17
#define PK_PY_INT16 18

/* Sets of element types. */
#define PK_PY_TYPE(type) (1U << (type))
#define PK_PY_ANY_TYPE (PK_PY_TYPE(PK_FLOAT64 + 1) - 1) /* of pk_type */

/* Borrowed memory. The layout's offset is 0, and `data` is the element at index 0. */
typedef struct pk_py_array {
    PyObject *owner; /* a reference to a NumPy array over that memory */
    void *data;
    pk_layout layout;
    bool is_complex;
    int type; /* the element type */
} pk_py_array;

/* Borrows a NumPy array, a buffer or a DLPack tensor whose element type is among `types`. Only an
 * input that is misaligned, or lazily negated or conjugated, is copied. `name` is for messages. */
bool pk_py_input(PyObject *object, const char *name, unsigned types, pk_py_array *array);
bool pk_py_output(PyObject *object, const char *name, unsigned types, pk_py_array *array);

/* The object, or a copy of a PyTorch tensor whose negation or conjugation is pending. It refuses a
 * tensor that is being traced or has no memory, and a copy where the memory is wanted `in_place`.
 */
PyObject *pk_py_resolve(PyObject *object, const char *name, bool in_place);

/* Makes an uninitialised array with the dims and strides of a dense layout, aligned to 64 bytes.
 * To return it, return array->owner and do not release it. */
bool pk_py_new_array(const pk_layout *layout, pk_py_array *array);

/* The same for complex64, from a shape that counts complex elements. */
bool pk_py_new_complex_array(const pk_shape *shape, pk_py_array *array);

/* The element type of an array; an empty one stands for its dtype. */
bool pk_py_type_of(PyObject *object, const char *name, pk_type *type);

/* For an operand with the output's shape. To the library, rank 0 would say that it is not given. */
static inline bool pk_py_has_axes(const char *name, const pk_py_array *array) {
    return array->layout.shape.rank > 0 ||
           pk_py_fail(PyExc_ValueError, "%s has no axes; it must have the output's shape", name);
}

/* array[..., :frames] */
PyObject *pk_py_first_frames(const pk_py_array *array, int64_t frames);

/* Accepts an array that is all zeros, and one that failed to be borrowed or made. */
static inline void pk_py_release(pk_py_array *array) {
    Py_CLEAR(array->owner);
}

/* Arguments. An object that is NULL or None leaves the result as it is. */

bool pk_py_int(PyObject *object, const char *name, int64_t least, int64_t *value);

/* One int, or one per axis, each at least `least`. */
bool pk_py_per_axis(PyObject *object, const char *name, int rank, int64_t least, int64_t *values);

/* A sequence of at most `most` ints. */
bool pk_py_int_list(PyObject *object, const char *name, int most, int *count, int64_t *values);

/* Sets those fields of a window over `rank` spatial axes. Padding is an int, an int or a pair per
 * axis, or a name. */
bool pk_py_window(int rank, PyObject *kernel, PyObject *stride, PyObject *dilation,
                  PyObject *padding, pk_window *window);

/* The index of a string among `names`, which end with NULL. */
bool pk_py_choice(PyObject *object, const char *name, const char *const *names, int *index);

/* A name, ("leaky_relu", slope) or ("clamp", min, max). */
bool pk_py_activation(PyObject *object, pk_activation *activation);

bool pk_py_threads(PyObject *object, int *threads);

/* Results */

/* A tuple of ints. */
PyObject *pk_py_tuple(int count, const int64_t *values);

/* A list of name(0), name(1) and so on, up to the first NULL. */
PyObject *pk_py_names(const char *(*name)(int index));

/* The whole text of a function that writes as snprintf does. */
PyObject *pk_py_text(size_t (*write)(const void *, char *, size_t), const void *subject);

#endif
