/* The provider's options, as a session gives them. */
#ifndef PK_ORT_OPTIONS_H
#define PK_ORT_OPTIONS_H

#include <stdatomic.h>
#include <stdio.h>

#include "runtime.h"

typedef struct pk_ort_options {
    int threads;           /* the size of the runtime's thread pool */
    bool claims_all;       /* claim every node that can run, even where that gains nothing */
    const char *algorithm; /* for pk_compile_desc; NULL for "auto" */
    bool saves_context;    /* the session is to save its compiled model */
    /* With a transform_limit, the bytes of it that the session's convs have left. Otherwise NULL.
     */
    atomic_llong *transform_room;
    struct pk_ort_store *store; /* used only while a graph loads */
    FILE *profile;              /* or NULL */
    const OrtLogger *logger;
    OrtSessionOptions *session; /* a copy */
} pk_ort_options;

/* An unknown option or value is an error that names it. Release the options even then. */
OrtStatus *pk_ort_options_read(const OrtSessionOptions *session, const OrtLogger *logger,
                               pk_ort_options *options);
void pk_ort_options_release(pk_ort_options *options);

#endif
