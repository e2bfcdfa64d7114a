/* A 64-bit hash, which tells whether weights have changed. It does not resist an adversary. */
#ifndef PK_ORT_DIGEST_H
#define PK_ORT_DIGEST_H

#include <stddef.h>
#include <stdint.h>

/* It is one-to-one in each argument, so a change in a single word always shows. */
static inline uint64_t pk_ort_mix(uint64_t digest, uint64_t word) {
    digest = (digest ^ word) * 0x9E3779B97F4A7C15U;
    return digest ^ digest >> 29;
}

uint64_t pk_ort_mix_bytes(uint64_t digest, const void *bytes, size_t count);

#endif
