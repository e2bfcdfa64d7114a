/* A multiply-add rounds once, whatever the C library's fmaf does. */
#include "common/fused.h"
#include "tests/support/test.h"

static void expect(float a, float b, float c, float want) {
    float got[] = {pk_fused(a, b, c), pk_fused_in_doubles(a, b, c)};
    if (got[0] != want || got[1] != want)
        pk_test_fail("%a * %a + %a is %a and %a, expected %a", a, b, c, got[0], got[1], want);
}

/* Each product lies halfway between two floats, and the addend is too small for a double's sum. */
static void a_tiny_addend_breaks_a_tie(void **state) {
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        float s = (float)sign;
        expect(s * 4097, 4097, s * 0x1p-60F, s * 16785410.0F);
        expect(s * 4097, 4097, 0, s * 16785408.0F);
        expect(s * 4097, 4099, s * -0x1p-60F, s * 16793602.0F);
        expect(s * 4097, 4099, 0, s * 16793604.0F);
        expect(s * INFINITY, 2, 1, s * INFINITY);
    }
}

/* An int64 holds the exact result, and its conversion rounds once. */
static void check_whole_numbers(pk_random *random) {
    const int64_t most = 1 << 24;
    int64_t a = pk_random_int(random, -most, most);
    int64_t b = pk_random_int(random, -most, most);
    int64_t c = pk_random_int(random, -most, most) * ((int64_t)1 << pk_random_int(random, 0, 30));
    expect((float)a, (float)b, (float)c, (float)(a * b + c));
}

static void whole_numbers_round_once(void **state) {
    (void)state;
    pk_test_run_cases(100000, check_whole_numbers);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(a_tiny_addend_breaks_a_tie),
                                       pk_unit_test(whole_numbers_round_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
