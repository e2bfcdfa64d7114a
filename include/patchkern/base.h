/* Statuses, messages, element types and memory: what every other header builds on. */
#ifndef PATCHKERN_BASE_H
#define PATCHKERN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On Windows the DLL takes its exports from a list, and has only functions, which need no
 * dllimport. So the same declarations serve the DLL and the static library, under any compiler. */
#ifndef PK_API
#ifdef _WIN32
#define PK_API
#else
#define PK_API __attribute__((visibility("default")))
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The version of these headers. docs/install.md says which versions are compatible. */
#define PK_VERSION "0.2.0"
#define PK_VERSION_MAJOR 0
#define PK_VERSION_MINOR 2
#define PK_VERSION_PATCH 0

/* A call that fails leaves its outputs untouched, and pk_last_error() says why. */
typedef enum pk_status {
    PK_OK = 0,
    PK_INVALID = 1,     /* an argument is wrong */
    PK_UNSUPPORTED = 2, /* this CPU, or the algorithm that was forced, cannot do it */
    PK_TOO_LARGE = 3,   /* a size is past a documented limit */
    PK_NO_MEMORY = 4
} pk_status;

typedef enum pk_type {
    PK_FLOAT32 = 0,
    PK_FLOAT16 = 1,
    PK_BFLOAT16 = 2,
    PK_INT8 = 3,
    PK_UINT8 = 4,
    PK_INT32 = 5,
    PK_INT64 = 6,
    PK_FLOAT64 = 7
} pk_type;

/* `allocate` need not align, and returns NULL when it fails. Any thread may call both functions. */
typedef struct pk_allocator {
    void *(*allocate)(void *user, size_t bytes);
    void (*release)(void *user, void *block);
    void *user;
} pk_allocator;

/* The version of the library that is loaded. */
PK_API const char *pk_version(void);

/* The message of this thread's latest failure. It holds until the next one. */
PK_API const char *pk_last_error(void);

/* Bytes per element; 0 for an unknown type. */
PK_API size_t pk_type_size(pk_type type);
PK_API const char *pk_type_name(pk_type type);

/* Routes later allocations to the host; NULL restores malloc. Each block goes back to the
 * allocator that made it. Call it while no other thread is in the library. */
PK_API void pk_set_allocator(const pk_allocator *allocator);

#ifdef __cplusplus
}
#endif
#endif
