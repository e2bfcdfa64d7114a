/* Tensors: a layout over memory that they share with their views. The memory lives until the last
 * of them is released. Counts are atomic, so any thread may retain, view and release. */
#ifndef PATCHKERN_TENSOR_H
#define PATCHKERN_TENSOR_H

#include "shape.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A view is a tensor too: it can be viewed again, and goes wherever a tensor goes. */
typedef struct pk_tensor pk_tensor;

struct DLManagedTensor; /* from <dlpack/dlpack.h> */

/* Over zeroed memory of the library's, which starts on a cache line. */
PK_API pk_status pk_tensor_create(const pk_layout *layout, pk_tensor **tensor);

/* Over the caller's memory. After the last view is gone it calls release(user), unless that is
 * NULL; after a failure it does not. */
PK_API pk_status pk_tensor_wrap(const pk_layout *layout, void *data, void (*release)(void *user),
                                void *user, pk_tensor **tensor);

/* Each retain, and each call that gives a tensor, needs one release. Both accept NULL. */
PK_API pk_tensor *pk_tensor_retain(pk_tensor *tensor);
PK_API void pk_tensor_release(pk_tensor *tensor);

/* The pointer that the layout's offsets count from. */
PK_API void *pk_tensor_data(const pk_tensor *tensor);
PK_API const pk_layout *pk_tensor_layout(const pk_tensor *tensor);
PK_API const pk_shape *pk_tensor_shape(const pk_tensor *tensor);

/* The same memory under another shape, as the pk_shape functions derive from the tensor's. It must
 * stay between the memory's ends. */
PK_API pk_status pk_tensor_view(pk_tensor *tensor, const pk_shape *shape, pk_tensor **view);

/* The view of begin..end on one axis, by pk_shape_range's rules. */
PK_API pk_status pk_tensor_slice(pk_tensor *tensor, int64_t axis, int64_t begin, int64_t end,
                                 pk_tensor **view);

/* A view as a tensor that starts at its own first element, with an offset of 0. It copies nothing.
 */
PK_API pk_status pk_tensor_as_tensor(pk_tensor *view, pk_tensor **tensor);

/* Takes over a CPU tensor, whose deleter runs after the last view is gone. After a failure it is
 * still the caller's. */
PK_API pk_status pk_tensor_from_dlpack(struct DLManagedTensor *managed, pk_tensor **tensor);

/* Shares the memory until the consumer calls the deleter. */
PK_API pk_status pk_tensor_to_dlpack(pk_tensor *tensor, struct DLManagedTensor **managed);

/* Copies between any two layouts of the same dims and type, which share no element. */
PK_API pk_status pk_copy(const pk_layout *to_layout, void *to, const pk_layout *from_layout,
                         const void *from);

#ifdef __cplusplus
}
#endif
#endif
