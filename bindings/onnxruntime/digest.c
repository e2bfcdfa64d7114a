#include "digest.h"

#include <string.h>

/* Each lane hashes its own stretch, so that several streams come from memory at once. */
uint64_t pk_ort_mix_bytes(uint64_t digest, const void *bytes, size_t count) {
    enum { LANES = 8, WORD = sizeof(uint64_t) };
    const unsigned char *first = bytes;
    size_t stretch = count / LANES / WORD * WORD;
    uint64_t lanes[LANES] = {0};
    for (size_t at = 0; at < stretch; at += WORD)
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++) {
            uint64_t word = 0;
            memcpy(&word, first + i * stretch + at, WORD);
            lanes[i] = pk_ort_mix(lanes[i], word);
        }
    digest = pk_ort_mix(digest, count);
    for (int i = 0; i < LANES; i++)
        digest = pk_ort_mix(digest, lanes[i]);
    for (size_t at = LANES * stretch; at < count; at++)
        digest = pk_ort_mix(digest, first[at]);
    return digest;
}
