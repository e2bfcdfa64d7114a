/* ONNX Runtime's C API, and the plugin's ways of failing and logging through it. */
#ifndef PK_ORT_RUNTIME_H
#define PK_ORT_RUNTIME_H

#include <string.h>

#include "abi.h"
#include "patchkern/graph.h"

#define PK_ORT_PROVIDER "PatchkernExecutionProvider"

/* The most integers in an attribute, a parameter or a shape. */
enum { PK_ORT_LONGEST_LIST = 16 };

/* Set when the runtime loads the plugin. */
extern const OrtApi *pk_ort;
extern const char *pk_ort_release; /* such as "1.24.2" */

static inline bool pk_ort_is_before(const char *release) {
    return strverscmp(pk_ort_release, release) < 0;
}

#define PK_ORT_TRY(call)                                                                           \
    do {                                                                                           \
        OrtStatus *failure_ = (call);                                                              \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

__attribute__((format(printf, 2, 3))) OrtStatus *pk_ort_fail(OrtErrorCode code, const char *format,
                                                             ...);
OrtStatus *pk_ort_no_memory(void);

/* NULL for PK_OK, or else the library's message. */
OrtStatus *pk_ort_status(pk_status status);

/* Whether a call succeeded, where the reason is of no use. */
bool pk_ort_ok(OrtStatus *status);

/* Free the copy. */
OrtStatus *pk_ort_copy_text(const char *text, char **copy);

bool pk_ort_logs(const OrtLogger *logger, OrtLoggingLevel level);
__attribute__((format(printf, 3, 4))) void
pk_ort_log(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...);

/* A tensor's type and dims, as far as they are known. */
typedef struct pk_ort_form {
    bool usable; /* a tensor of a type and a rank that the library has */
    pk_type type;
    bool is_half; /* the runtime's tensor is float16, which the plugin sees as float32 */
    int rank;     /* 0 also when it is unknown, which the API does not tell apart */
    int64_t dims[PK_MAX_RANK]; /* -1 where unknown, and 0 past the rank */
    const void *contents;      /* of an input during a run */
} pk_ort_form;

OrtStatus *pk_ort_form_of_info(const OrtTensorTypeAndShapeInfo *info, pk_ort_form *form);
OrtStatus *pk_ort_form_of_value(const OrtValue *value, pk_ort_form *form);

/* Whether the rank and every dim are known. */
bool pk_ort_is_fixed(const pk_ort_form *form);

#endif
