/* Hints to the compiler. */
#ifndef LOWMARK_BASE_COMPILER_H
#define LOWMARK_BASE_COMPILER_H

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

enum {
    CACHE_LINE = 64
};

#endif
