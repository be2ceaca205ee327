/* Stands in for your error handling. Unlike assert, it always runs its argument. */
#ifndef RECIPES_EXPECT_H
#define RECIPES_EXPECT_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect_at(condition, #condition, __FILE__, __LINE__)

static inline void expect_at(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    exit(EXIT_FAILURE);
}

#endif
