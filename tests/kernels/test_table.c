/* Every kernel of every dispatch table but pooling's, alone, against a plain loop. */
#include "kernels/broadcast/skip.h"
#include "kernels/copy/copy.h"
#include "kernels/copy/halves.h"
#include "kernels/elementwise/accumulate.h"
#include "kernels/elementwise/activate.h"
#include "kernels/elementwise/blend.h"
#include "kernels/elementwise/combine.h"
#include "kernels/elementwise/normalize.h"
#include "kernels/elementwise/recode.h"
#include "kernels/passes/rows.h"
#include "kernels/quantized/words.h"
#include "kernels/signal/fft.h"
#include "kernels/signal/fir.h"
#include "kernels/signal/peaks.h"
#include "kernels/signal/resample.h"
#include "kernels/sliding/slide.h"
#include "kernels/sliding/stencil.h"
#include "kernels/winograd/energy.h"
#include "kernels/winograd/transforms.h"
#include "kernels/winograd/weights.h"
#include "src/base/isa.h"
#include "tests/kernels/checks.h"

#define CHECK(name, cases)                                                                         \
    { #name, check_##name, cases }

static const struct {
    const char *name;
    kernel_check *check;
    int64_t cases;
} checks[] = {CHECK(tile, 1500),         CHECK(skip, 300),          CHECK(slide, 800),
              CHECK(stencil, 500),       CHECK(forward, 300),       CHECK(inverse, 500),
              CHECK(energies, 300),      CHECK(maxima, 200),        CHECK(searches, 500),
              CHECK(rewrites, 200),      CHECK(fir_row, 300),       CHECK(fir_dots, 200),
              CHECK(fft, 100),           CHECK(activate, 50),       CHECK(combine, 200),
              CHECK(blend, 100),         CHECK(recode, 300),        CHECK(range, 100),
              CHECK(accumulate, 300),    CHECK(copy, 1000),         CHECK(words, 400),
              CHECK(digits, 50),         CHECK(widen, 100),         CHECK(reduce, 400),
              CHECK(total, 50),          CHECK(weigh, 100),         CHECK(quadruple, 50),
              CHECK(row_slide, 200),     CHECK(lines, 200),         CHECK(moments, 100),
              CHECK(halves, 300),        CHECK(mix, 100),           CHECK(byte_stencil, 300),
              CHECK(exact_forward, 300), CHECK(exact_inverse, 500), CHECK(locate, 50),
              CHECK(interpolate, 50)};
static int current;

static const pk_kernels *kernels_of(const char *level) {
    const pk_kernels *kernels = NULL;
    assert_ok(pk_kernels_for(level, &kernels));
    return kernels;
}

static void check_on_each_level(pk_random *random) {
    for_each_level(level) {
        pk_random same = *random;
        pk_test_note("%s on %s", checks[current].name, level);
        run_check(checks[current].check, kernels_of(level), &same);
    }
}

static void kernels_match_plain_loops(void **state) {
    (void)state;
    for (current = 0; current < PK_COUNT(checks); current++)
        pk_test_run_cases(checks[current].cases, check_on_each_level);
}

/* The linker marks the ends of the program's code, so a word between them is a function. */
extern const char code_begin[] __asm__("__executable_start"), code_end[] __asm__("etext");

static void expect_tested(const char *name, const void *record, size_t size) {
    for (size_t at = 0; record && at + sizeof(uintptr_t) <= size; at += sizeof(uintptr_t)) {
        uintptr_t entry = 0;
        memcpy(&entry, (const char *)record + at, sizeof entry);
        if (entry >= (uintptr_t)code_begin && entry < (uintptr_t)code_end && !was_tested(entry))
            pk_test_fail("the function at byte %zu of %s has no test", at, name);
    }
}

/* Also takes the family out of a copy of the table. */
#define EXPECT_TESTED(family) (expect_tested(#family, family, sizeof *(family)), (family) = NULL)

static void expect_words_tested(const pk_word_kernels *given) {
    pk_word_kernels words = given ? *given : (pk_word_kernels){0};
    EXPECT_TESTED(words.tile), EXPECT_TESTED(words.slide), EXPECT_TESTED(words.winograd);
    EXPECT_TESTED(given);
}

static void every_entry_has_a_test(void **state) {
    (void)state;
    for_each_level(level) {
        for (int n = 0; n < 30 * PK_COUNT(checks); n++) {
            pk_random random = {.state = (uint64_t)n};
            run_check(checks[n % PK_COUNT(checks)].check, kernels_of(level), &random);
        }
        pk_kernels k = *kernels_of(level);
        EXPECT_TESTED(k.activate), EXPECT_TESTED(k.recode), EXPECT_TESTED(k.tile);
        EXPECT_TESTED(k.slide), EXPECT_TESTED(k.stencil), EXPECT_TESTED(k.winograd);
        EXPECT_TESTED(k.energy), EXPECT_TESTED(k.peaks), EXPECT_TESTED(k.copy);
        EXPECT_TESTED(k.accumulate), EXPECT_TESTED(k.fft), EXPECT_TESTED(k.fir);
        EXPECT_TESTED(k.combine), EXPECT_TESTED(k.blend), EXPECT_TESTED(k.skip);
        EXPECT_TESTED(k.rows), EXPECT_TESTED(k.normalize), EXPECT_TESTED(k.halves);
        EXPECT_TESTED(k.weights), EXPECT_TESTED(k.resample);
        expect_words_tested(k.pairs), expect_words_tested(k.quads);
        k.pairs = k.quads = NULL;
        k.pool = NULL; /* tests/pool covers it. */
        for (size_t at = offsetof(pk_kernels, lanes) + sizeof k.lanes; at < sizeof k; at++)
            if (((const char *)&k)[at])
                pk_test_fail("the family at byte %zu of the table has no test", at);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(kernels_match_plain_loops),
        pk_unit_test(every_entry_has_a_test),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
