/* Allocator hooks that keep count, check each free against its allocation, and fail on demand. */
#ifndef LOWMARK_TESTS_LEDGER_H
#define LOWMARK_TESTS_LEDGER_H

#include <lowmark/set.h>
#include <stdatomic.h>

/* Start it as all zero. */
typedef struct ledger {
    _Atomic uint64_t bytes;
    _Atomic uint64_t requests; /* failed ones too */
    _Atomic uint64_t failures;
    _Atomic uint64_t frees;
    _Atomic uint64_t misfits;    /* requests that aligned_alloc or posix_memalign may refuse */
    _Atomic uint64_t bad_frees;  /* with another size or alignment than was asked for */
    _Atomic uint64_t releases;   /* calls of release_data */
    _Atomic uint64_t fail_at;    /* fails the request with this number, from 1 */
    _Atomic uint64_t most_bytes; /* fails a request that would pass this, unless it is 0 */
    _Atomic bool fail_all;
} ledger;

/* Options for a set that uses the ledger, which is its context. */
lmk_set_options ledger_options(ledger *book);

#endif
