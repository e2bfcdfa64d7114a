#include "tests/support/random.h"

#include "tests/support/settings.h"

/* SplitMix64. */
uint64_t pk_random_bits(pk_random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

pk_random pk_random_for_case(int64_t number) {
    pk_random random = {.state = pk_test_seed()};
    random.state = pk_random_bits(&random) + (uint64_t)number;
    return (pk_random){.state = pk_random_bits(&random)};
}

int64_t pk_random_int(pk_random *random, int64_t low, int64_t high) {
    uint64_t span = (uint64_t)high - (uint64_t)low;
    uint64_t bits = random->size ? 0 : pk_random_bits(random);
    for (uint64_t left = span; left && random->size; left >>= 8, random->size--)
        bits = bits << 8 | *random->bytes++;
    return (int64_t)((uint64_t)low + (span == UINT64_MAX ? bits : bits % (span + 1)));
}

bool pk_random_chance(pk_random *random, int percent) {
    return pk_random_int(random, 0, 99) >= 100 - percent;
}

float pk_random_float(pk_random *random, float low, float high) {
    return low + (high - low) * (float)(pk_random_bits(random) >> 40) * 0x1p-24F;
}

void pk_random_fill(pk_random *random, float *values, int64_t count, float low, float high) {
    for (int64_t i = 0; i < count; i++)
        values[i] = pk_random_float(random, low, high);
}

void pk_random_fill_integers(pk_random *random, float *values, int64_t count, int low, int high) {
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(low + (int)(pk_random_bits(random) % (uint64_t)(high - low + 1)));
}
