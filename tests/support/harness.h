/*
 * Tests on CUnit that register themselves:
 *
 *     TEST(suite, what_it_shows) { CHECK_STATUS(call(), LMK_OK); }
 *
 * Checks are not thread-safe: other threads record what they saw, and the test checks it after
 * joining them. Each check gives back whether it held.
 */
#ifndef LOWMARK_TESTS_HARNESS_H
#define LOWMARK_TESTS_HARNESS_H

#include <lowmark/position.h>
#include <lowmark/status.h>
#include <stdbool.h>
#include <stdint.h>

/* Both strings must outlive the run. For constructors that register a table of tests. */
void harness_register(const char *suite, const char *name, void (*test)(void));

#define TEST(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void register_##suite##_##name(void)                       \
    {                                                                                              \
        harness_register(#suite, #name, suite##_##name);                                           \
    }                                                                                              \
    static void suite##_##name(void)

bool harness_check(bool held, const char *text, const char *file, int line);
bool harness_check_equal(uint64_t got, uint64_t want, const char *text, const char *file, int line);
bool harness_check_status(lmk_status got, lmk_status want, const char *text, const char *file,
                          int line);
bool harness_check_pos(lmk_pos got, lmk_pos want, const char *text, const char *file, int line);
bool harness_check_text(const char *got, const char *want, const char *text, const char *file,
                        int line);
_Noreturn void harness_abandon(const char *text, const char *file, int line);

#define CHECK(condition) harness_check((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, want)                                                                     \
    harness_check_equal((uint64_t)(got), (uint64_t)(want), #got, __FILE__, __LINE__)
#define CHECK_STATUS(got, want) harness_check_status((got), (want), #got, __FILE__, __LINE__)
#define CHECK_POS(got, want) harness_check_pos((got), (want), #got, __FILE__, __LINE__)
#define CHECK_TEXT(got, want) harness_check_text((got), (want), #got, __FILE__, __LINE__)

/* Ends the test at once unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : harness_abandon(#condition, __FILE__, __LINE__))
#define REQUIRE_OK(call) REQUIRE(CHECK_STATUS(call, LMK_OK))

#endif
