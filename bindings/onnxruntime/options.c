#include "options.h"

#include <errno.h>
#include <stdlib.h>

#include "patchkern/cpu.h"
#include "src/conv/algorithms/algorithm.h"

/* The runtime keeps a provider's options among the session's, under this prefix. */
static const char PREFIX[] = "ep.patchkernexecutionprovider.";

static OrtStatus *read_threads(const char *text, pk_ort_options *options) {
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (end == text || *end || count < 0)
        return pk_ort_fail(ORT_INVALID_ARGUMENT, "threads is '%s'; it must be 0 or more", text);
    count = count ? count : pk_cpu()->cores;
    options->threads = count < PK_MAX_THREADS ? (int)count : PK_MAX_THREADS;
    return NULL;
}

static OrtStatus *read_claim(const char *text, pk_ort_options *options) {
    options->claims_all = strcmp(text, "all") == 0;
    if (options->claims_all || strcmp(text, "gainful") == 0)
        return NULL;
    return pk_ort_fail(ORT_INVALID_ARGUMENT, "claim is '%s'; it must be gainful or all", text);
}

/* The library's copy of a name outlives the session's. */
static OrtStatus *read_algorithm(const char *text, pk_ort_options *options) {
    if (strcmp(text, "auto") == 0)
        return NULL;
    return pk_ort_status(pk_algorithm_resolve(text, &options->algorithm));
}

static OrtStatus *read_limit(const char *text, pk_ort_options *options) {
    if (strcmp(text, "auto") == 0)
        return NULL;
    char *end = NULL;
    long long bytes = strtoll(text, &end, 10);
    if (end == text || *end || bytes < 0)
        return pk_ort_fail(ORT_INVALID_ARGUMENT,
                           "transform_limit is '%s'; it must be auto, or 0 or more bytes", text);
    options->transform_room = malloc(sizeof *options->transform_room);
    if (!options->transform_room)
        return pk_ort_no_memory();
    atomic_init(options->transform_room, bytes);
    return NULL;
}

static OrtStatus *read_profile(const char *path, pk_ort_options *options) {
    options->profile = fopen(path, "ae");
    if (options->profile)
        return NULL;
    return pk_ort_fail(ORT_INVALID_ARGUMENT, "profile is '%s': %s", path, strerror(errno));
}

static OrtStatus *read_option(const char *name, const char *text, pk_ort_options *options) {
    if (strcmp(name, "threads") == 0)
        return read_threads(text, options);
    if (strcmp(name, "claim") == 0)
        return read_claim(text, options);
    if (strcmp(name, "algorithm") == 0)
        return read_algorithm(text, options);
    if (strcmp(name, "transform_limit") == 0)
        return read_limit(text, options);
    if (strcmp(name, "profile") == 0)
        return read_profile(text, options);
    return pk_ort_fail(ORT_INVALID_ARGUMENT,
                       "the option '%s' is unknown; there are threads, claim, algorithm, "
                       "transform_limit and profile",
                       name);
}

static OrtStatus *read_entries(const OrtKeyValuePairs *entries, pk_ort_options *options) {
    const char *const *keys = NULL;
    const char *const *values = NULL;
    size_t count = 0;
    pk_ort->GetKeyValuePairs(entries, &keys, &values, &count);
    for (size_t i = 0; i < count; i++)
        if (strncmp(keys[i], PREFIX, strlen(PREFIX)) == 0)
            PK_ORT_TRY(read_option(keys[i] + strlen(PREFIX), values[i], options));
        else if (strcmp(keys[i], "ep.context_enable") == 0)
            options->saves_context = strcmp(values[i], "1") == 0;
    return NULL;
}

OrtStatus *pk_ort_options_read(const OrtSessionOptions *session, const OrtLogger *logger,
                               pk_ort_options *options) {
    *options = (pk_ort_options){.logger = logger};
    PK_ORT_TRY(read_threads("0", options));
    PK_ORT_TRY(pk_ort->CloneSessionOptions(session, &options->session));
    OrtKeyValuePairs *entries = NULL;
    PK_ORT_TRY(pk_ort->GetSessionOptionsConfigEntries(session, &entries));
    OrtStatus *status = read_entries(entries, options);
    pk_ort->ReleaseKeyValuePairs(entries);
    return status;
}

void pk_ort_options_release(pk_ort_options *options) {
    pk_ort->ReleaseSessionOptions(options->session);
    free(options->transform_room);
    if (options->profile)
        (void)fclose(options->profile);
}
