/* A checker of every structural invariant of a set. */
#ifndef LOWMARK_TESTS_INVARIANTS_H
#define LOWMARK_TESTS_INVARIANTS_H

#include <lowmark/set.h>

/* NULL, or the first condition that does not hold. No call on the set may be in progress. */
const char *broken_invariant(lmk_set *set);

#endif
