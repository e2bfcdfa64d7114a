/* The parts of the pooling kernels that are not inlined, and their table. */
#include "kernels/pool/shared_inline.h"

pk_vec PK_NAME(pk_pool_power)(pk_vec x, float power) {
    x = (pk_vec)pk_magnitude(x);
    if (power == 1)
        return x;
    if (power == 3)
        return x * x * x;
    if (power != 0.5F)
        return pk_pow(x, power);
    for (int lane = 0; lane < PK_LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

const pk_pool_kernels PK_NAME(pk_pool) = {
    {[PK_POOL_ADJACENT... PK_POOL_RUNS] = PK_NAME(pk_pool_sweep),
     [PK_POOL_STREAMED] = PK_NAME(pk_pool_stream),
     [PK_POOL_SQUARES] = PK_NAME(pk_pool_squares),
     [PK_POOL_COLUMNS] = PK_NAME(pk_pool_columns),
     [PK_POOL_SHUFFLE] = PK_NAME(pk_pool_shuffle)}};
