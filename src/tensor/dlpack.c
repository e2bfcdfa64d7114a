/* DLPack in and out. Its ABI is fixed, so it is restated here and the library builds without its
 * header; the tests use the real one. */
#include "patchkern/tensor.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/shape/layout.h"

enum { DEVICE_CPU = 1 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4 };

struct DLManagedTensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *dims, *strides;
    uint64_t byte_offset;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
};

typedef struct {
    struct DLManagedTensor managed;
    pk_shape shape;
} exported;

static const uint8_t codes[] = {
    [PK_FLOAT32] = CODE_FLOAT, [PK_FLOAT16] = CODE_FLOAT, [PK_BFLOAT16] = CODE_BFLOAT,
    [PK_INT8] = CODE_INT,      [PK_UINT8] = CODE_UINT,    [PK_INT32] = CODE_INT,
    [PK_INT64] = CODE_INT,     [PK_FLOAT64] = CODE_FLOAT,
};

static pk_status find_type(const struct DLManagedTensor *managed, pk_type *type) {
    for (*type = 0; *type < sizeof codes; ++*type)
        if (managed->code == codes[*type] && managed->bits == 8 * pk_type_size(*type) &&
            managed->lanes == 1)
            return PK_OK;
    return pk_fail(PK_UNSUPPORTED, "the DLPack dtype has code %d, %d bits and %d lanes: no pk_type",
                   managed->code, managed->bits, managed->lanes);
}

static void delete_imported(void *user) {
    struct DLManagedTensor *managed = user;
    if (managed->deleter)
        managed->deleter(managed);
}

pk_status pk_tensor_from_dlpack(struct DLManagedTensor *managed, pk_tensor **tensor) {
    PK_REQUIRE(managed);
    if (managed->device_type != DEVICE_CPU)
        return pk_fail(PK_UNSUPPORTED, "the DLPack device type is %d; it must be the CPU, 1",
                       managed->device_type);
    pk_layout layout = {0};
    PK_TRY(find_type(managed, &layout.type));
    PK_TRY(pk_shape_offset(managed->rank, managed->dims, managed->strides, 0, &layout.shape));
    char *data = managed->data ? (char *)managed->data + managed->byte_offset : NULL;
    return pk_tensor_wrap(&layout, data, delete_imported, managed, tensor);
}

static void delete_exported(struct DLManagedTensor *managed) {
    pk_tensor_release(managed->manager);
    pk_free(managed);
}

pk_status pk_tensor_to_dlpack(pk_tensor *tensor, struct DLManagedTensor **managed) {
    PK_REQUIRE(tensor, managed);
    const pk_layout *layout = pk_tensor_layout(tensor);
    if (layout->channel_block)
        return pk_fail(PK_UNSUPPORTED, "channel_block is %d, but DLPack has only strides",
                       layout->channel_block);
    exported *made = pk_alloc(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    made->shape = layout->shape;
    made->managed = (struct DLManagedTensor){
        .data = pk_shape_size(&made->shape) ? pk_origin(pk_tensor_data(tensor), layout) : NULL,
        .device_type = DEVICE_CPU,
        .rank = made->shape.rank,
        .code = codes[layout->type],
        .bits = (uint8_t)(8 * pk_type_size(layout->type)),
        .lanes = 1,
        .dims = made->shape.dims,
        .strides = made->shape.strides,
        .manager = pk_tensor_retain(tensor),
        .deleter = delete_exported,
    };
    *managed = &made->managed;
    return PK_OK;
}
