/* Partial loads and stores for the four-lane ISAs, which have no masked moves. */
#define PK_LANES 4
#define PK_FREE_PARTS 0

typedef int32_t pk_bits __attribute__((vector_size(16)));
typedef int pk_part;

PK_INLINE pk_part pk_first_lanes(int64_t count) {
    return (pk_part)count;
}

PK_INLINE pk_vec pk_load_part(const float *from, pk_part part) {
    return (pk_vec){part > 0 ? from[0] : 0, part > 1 ? from[1] : 0, part > 2 ? from[2] : 0,
                    part > 3 ? from[3] : 0};
}

PK_INLINE void pk_store_part(float *to, pk_vec x, pk_part part) {
    PK_UNROLL
    for (int lane = 0; lane < PK_LANES; lane++)
        if (lane < part)
            to[lane] = x[lane];
}
