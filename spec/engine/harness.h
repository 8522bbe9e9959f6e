/* The harness of the C tests. A test file includes it once and needs no main():
 *
 *     TEST(addition_commutes) {
 *         int64_t a = random_between(-9, 9), b = random_between(-9, 9);
 *         CHECK_EQUAL(a + b, b + a);
 *     }
 *
 * A failed check ends its test, also from inside a helper; check only on the test's own thread.
 * Every test starts the generator afresh from LAMINA_SEED, so it can be replayed alone: `x_test NAME`. */
#ifndef LAMINA_SPEC_HARNESS_H
#define LAMINA_SPEC_HARNESS_H

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct harness_test {
    const char *name;
    void (*run)(void);
    struct harness_test *next;
} harness_test;

static harness_test *harness_tests;
static jmp_buf harness_escape;
static uint64_t harness_generator;

static inline void harness_add(harness_test *test) {
    harness_test **end = &harness_tests;
    while (*end != NULL) end = &(*end)->next;
    *end = test;
}

#define TEST(name)                                                                                           \
    static void test_##name(void);                                                                           \
    __attribute__((constructor)) static void add_##name(void) {                                              \
        static harness_test test = {#name, test_##name, NULL};                                               \
        harness_add(&test);                                                                                  \
    }                                                                                                        \
    static void test_##name(void)

/* ---- Checks ------------------------------------------------------------------------------------ */

__attribute__((noreturn, format(printf, 3, 4))) static inline void harness_fail(const char *file, int line,
                                                                                const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    longjmp(harness_escape, 1);
}

static inline void harness_check_equal(const char *file, int line, const char *what, int64_t actual,
                                       int64_t expected) {
    if (actual == expected) return;
    harness_fail(file, line, "%s is %" PRId64 ", expected %" PRId64, what, actual, expected);
}

static inline void harness_check_text(const char *file, int line, const char *what, const char *actual,
                                      const char *expected, bool whole) {
    if (actual == NULL) harness_fail(file, line, "%s is NULL, expected \"%s\"", what, expected);
    if (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL) return;
    harness_fail(file, line, "%s is \"%s\", expected %s\"%s\"", what, actual, whole ? "" : "it to contain ",
                 expected);
}

#define FAIL(...) harness_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQUAL(actual, expected)                                                                        \
    harness_check_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
#define CHECK_TEXT(actual, expected) harness_check_text(__FILE__, __LINE__, #actual, actual, expected, true)
#define CHECK_CONTAINS(actual, part) harness_check_text(__FILE__, __LINE__, #actual, actual, part, false)

/* ---- Seeded randomness ------------------------------------------------------------------------- */

/* SplitMix64. */
static inline uint64_t random_bits(void) {
    uint64_t bits = harness_generator += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* From 0 to `limit` - 1. */
static inline uint64_t random_below(uint64_t limit) {
    CHECK(limit > 0);
    return random_bits() % limit;
}

/* From `low` to `high`, both included. */
static inline int64_t random_between(int64_t low, int64_t high) {
    uint64_t count = (uint64_t)high - (uint64_t)low + 1;
    return (int64_t)((uint64_t)low + (count == 0 ? random_bits() : random_below(count)));
}

/* ---- Running ----------------------------------------------------------------------------------- */

static bool harness_passes(const harness_test *test, uint64_t seed) {
    harness_generator = seed;
    if (setjmp(harness_escape) != 0) return false;
    test->run();
    return true;
}

int main(int argc, char **argv) {
    const char *seed_text = getenv("LAMINA_SEED");
    uint64_t seed = seed_text == NULL ? 1 : strtoull(seed_text, NULL, 10);
    int passed = 0;
    int failed = 0;
    setlinebuf(stdout); /* A sanitizer ends the process without flushing. */
    for (const harness_test *test = harness_tests; test != NULL; test = test->next) {
        if (argc > 1 && strstr(test->name, argv[1]) == NULL) continue;
        if (harness_passes(test, seed)) {
            passed++;
        } else {
            printf("FAILED %s\n", test->name);
            failed++;
        }
    }
    printf("%s (seed %" PRIu64 "): %d passed, %d failed\n", argv[0], seed, passed, failed);
    return passed > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
