/* Hints to the compiler. */
#ifndef LOWMARK_BASE_COMPILER_H
#define LOWMARK_BASE_COMPILER_H

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NOINLINE __attribute__((noinline))

/* Unoptimised, each copy keeps the branches that its arguments rule out, and no test can reach. */
#ifdef __OPTIMIZE__
#define ALWAYS_INLINE inline __attribute__((always_inline))
#else
#define ALWAYS_INLINE inline
#endif

enum {
    CACHE_LINE = 64
};

#endif
