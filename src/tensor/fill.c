#include "patchkern/fill.h"

#include <math.h>

#include "common/integer.h"
#include "src/base/error.h"
#include "src/shape/layout.h"
#include "src/tensor/operand.h"

/* Doubles hold every integer up to here. */
static const double EXACT_INTEGERS = 0x1p53;

static const struct {
    int64_t low, high;
} limits[PK_FLOAT64 + 1] = {
    [PK_INT8] = {INT8_MIN, INT8_MAX},
    [PK_UINT8] = {0, UINT8_MAX},
    [PK_INT32] = {INT32_MIN, INT32_MAX},
    [PK_INT64] = {INT64_MIN, INT64_MAX},
};

static bool is_integer(pk_type type) {
    return limits[type].high > 0;
}

static pk_status check_integer(int64_t value, pk_type type) {
    if (is_integer(type) && (value < limits[type].low || value > limits[type].high))
        return pk_fail(PK_INVALID, "the fill gives %" PRId64 ", which %s cannot hold", value,
                       pk_type_name(type));
    return PK_OK;
}

static pk_status check_real(double value, pk_type type) {
    if (!is_integer(type))
        return PK_OK;
    if (value != trunc(value) || fabs(value) > EXACT_INTEGERS)
        return pk_fail(PK_INVALID, "the fill gives %g, which %s cannot hold exactly", value,
                       pk_type_name(type));
    return check_integer((int64_t)value, type);
}

static pk_status check_pattern(const pk_fill *fill, int64_t size, pk_type type) {
    int64_t last = 0;
    PK_TRY(pk_check_count("fill.modulus", fill->modulus, 1, INT64_MAX));
    if (__builtin_add_overflow(fill->shift, pk_clamp(size, 1, fill->modulus) - 1, &last))
        return pk_fail(PK_TOO_LARGE, "fill.shift is %" PRId64 ", so the pattern overflows",
                       fill->shift);
    PK_TRY(check_integer(fill->shift, type));
    return check_integer(last, type);
}

static pk_status check_list(const pk_fill *fill, int64_t size, pk_type type) {
    bool real = fill->kind == PK_FILL_FLOAT_VALUES;
    if (fill->count != size)
        return pk_fail(PK_INVALID, "the fill lists %" PRId64 " values for %" PRId64 " elements",
                       fill->count, size);
    const void *list = real ? (const void *)fill->float_values : fill->values;
    PK_TRY(pk_check_given(real ? "fill.float_values" : "fill.values", list || size == 0));
    for (int64_t p = 0; p < size; p++)
        PK_TRY(real ? check_real(fill->float_values[p], type)
                    : check_integer(fill->values[p], type));
    return PK_OK;
}

static pk_status check_random(pk_fill *fill, pk_type type) {
    if (fill->low == 0 && fill->high == 0) {
        fill->low = is_integer(type) ? (double)pk_max(limits[type].low, INT8_MIN) : -1;
        fill->high = is_integer(type) ? fill->low + UINT8_MAX : 1;
    }
    if (fill->low > fill->high || !isfinite(fill->high - fill->low))
        return pk_fail(PK_INVALID,
                       "fill.low is %g and high is %g; they must be finite and in order", fill->low,
                       fill->high);
    PK_TRY(check_real(fill->low, type));
    return check_real(fill->high, type);
}

/* Checks a fill for that many elements, and fills in its defaults. */
static pk_status resolve(pk_fill *fill, int64_t size, pk_type type) {
    switch (fill->kind) {
    case PK_FILL_EXTERNAL:
        return pk_fail(PK_INVALID, "the fill is external, so the caller must supply the data");
    case PK_FILL_ZERO:
        *fill = (pk_fill){.kind = PK_FILL_CONSTANT};
        return PK_OK;
    case PK_FILL_PATTERN:
        return check_pattern(fill, size, type);
    case PK_FILL_CONSTANT:
        return check_real(fill->value, type);
    case PK_FILL_VALUES:
    case PK_FILL_FLOAT_VALUES:
        return check_list(fill, size, type);
    case PK_FILL_RANDOM:
        return check_random(fill, type);
    }
    return pk_fail(PK_INVALID, "fill.kind is %d, which is unknown", (int)fill->kind);
}

/* SplitMix64's output function. */
static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

static uint64_t random_bits(const pk_fill *fill, int64_t p) {
    return mix(mix(fill->seed) + ((uint64_t)p + 1) * 0x9e3779b97f4a7c15U);
}

static int64_t integer_at(const pk_fill *fill, int64_t p) {
    if (fill->kind == PK_FILL_PATTERN)
        return p % fill->modulus + fill->shift;
    if (fill->kind == PK_FILL_VALUES)
        return fill->values[p];
    if (fill->kind != PK_FILL_RANDOM)
        return (int64_t)(fill->kind == PK_FILL_CONSTANT ? fill->value : fill->float_values[p]);
    int64_t low = (int64_t)fill->low;
    return low + (int64_t)(random_bits(fill, p) % (uint64_t)((int64_t)fill->high - low + 1));
}

static inline double real_at(const pk_fill *fill, int64_t p) {
    if (fill->kind == PK_FILL_RANDOM)
        return fill->low +
               (fill->high - fill->low) * ((double)(int64_t)(random_bits(fill, p) >> 11) * 0x1p-53);
    if (fill->kind == PK_FILL_CONSTANT)
        return fill->value;
    return fill->kind == PK_FILL_FLOAT_VALUES ? fill->float_values[p] : (double)integer_at(fill, p);
}

/* The nearest 16-bit float with that many bits of fraction, and ties to even. */
static uint16_t to_short_float(double value, int fraction) {
    int bias = (1 << (14 - fraction)) - 1;
    int infinity = (2 * bias + 1) << fraction;
    int sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value))
        return (uint16_t)(infinity | 1 << (fraction - 1));
    int exponent = (int)pk_max(ilogb(value), 1 - bias);
    if (exponent > bias)
        return (uint16_t)(sign | infinity);
    int significand = (int)nearbyint(ldexp(fabs(value), fraction - exponent));
    return (uint16_t)(sign | (((exponent + bias - 1) << fraction) + significand));
}

static void put(const pk_fill *fill, int64_t p, pk_type type, void *data, int64_t at) {
    if (type == PK_FLOAT32)
        ((float *)data)[at] = (float)real_at(fill, p);
    else if (type == PK_FLOAT64)
        ((double *)data)[at] = real_at(fill, p);
    else if (type == PK_FLOAT16 || type == PK_BFLOAT16)
        ((uint16_t *)data)[at] = to_short_float(real_at(fill, p), type == PK_FLOAT16 ? 10 : 7);
    else if (type == PK_INT64)
        ((int64_t *)data)[at] = integer_at(fill, p);
    else if (type == PK_INT32)
        ((int32_t *)data)[at] = (int32_t)integer_at(fill, p);
    else
        ((uint8_t *)data)[at] = (uint8_t)integer_at(fill, p);
}

pk_status pk_fill_buffer(const pk_fill *fill, const pk_layout *layout, void *data) {
    PK_REQUIRE(fill);
    PK_TRY(pk_check_target("data", layout, data));
    pk_fill resolved = *fill;
    pk_shape rows = layout->shape;
    PK_TRY(resolve(&resolved, pk_shape_size(&rows), layout->type));
    if (pk_shape_size(&rows) == 0)
        return PK_OK;
    int64_t block = layout->channel_block;
    int64_t width = rows.rank > (block ? 2 : 0) ? rows.dims[--rows.rank] : 1;
    int64_t step = width > 1 ? rows.strides[rows.rank] : 0;
    pk_shape_iterator walk = pk_shape_iter(&rows);
    for (int64_t p = 0, at = 0; walk.left > 0; p += width) {
        int64_t channel = walk.index[1];
        pk_shape_next(&walk, &at);
        if (block)
            at += pk_blocked_offset(block, rows.strides[1], channel) - channel * rows.strides[1];
        for (int64_t i = 0; i < width; i++)
            put(&resolved, p + i, layout->type, data, at + i * step);
    }
    pk_zero_spare_lanes(layout, data);
    return PK_OK;
}

pk_status pk_fill_random(float *data, int64_t count, uint64_t seed, double low, double high) {
    pk_fill fill = {.kind = PK_FILL_RANDOM, .seed = seed, .low = low, .high = high};
    return pk_fill_buffer(&fill, &(pk_layout){.shape = pk_shape_new(1, &count)}, data);
}
