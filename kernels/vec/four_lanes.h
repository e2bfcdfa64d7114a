/* Partial loads and stores for the four-lane ISAs, which have no masked moves. */
#define PK_LANES 4
#define PK_FREE_PARTS 0

typedef int32_t pk_bits __attribute__((vector_size(16)));
typedef unsigned pk_part; /* a bit per lane */

PK_INLINE pk_part pk_lanes_between(int64_t first, int64_t end) {
    return ((1U << end) - 1) & (~0U << first);
}

/* Not forced inline: these serve edges only, and unrolled loops would hold hundreds of copies. */
__attribute__((noinline, unused)) static pk_vec pk_load_part(const float *from, pk_part part) {
    typedef float unaligned __attribute__((aligned(1), may_alias));
    const unaligned *at = from;
    return (pk_vec){part & 1 ? at[0] : 0, part & 2 ? at[1] : 0, part & 4 ? at[2] : 0,
                    part & 8 ? at[3] : 0};
}

__attribute__((noinline, unused)) static void pk_store_part(float *to, pk_vec x, pk_part part) {
    PK_UNROLL
    for (int lane = 0; lane < PK_LANES; lane++)
        if (part >> lane & 1)
            to[lane] = x[lane];
}
