/*
 * The checks that lowmark's own back ends pass, to run on yours. They cover what store.h and log.h
 * promise of a store that works; crashes and outages are for your own tests.
 */
#ifndef LOWMARK_CONFORMANCE_H
#define LOWMARK_CONFORMANCE_H

#include <lowmark/log.h>
#include <lowmark/store.h>

LMK_BEGIN_DECLS

/* What to check. Only size and store are required. */
typedef struct lmk_conformance_options {
    size_t size; /* sizeof(lmk_conformance_options) */
    void *context;
    const lmk_store *store;
    const lmk_log *log;     /* the store's; without it, the checks of the log are left out */
    const lmk_store *rival; /* a second connection to the same store, for the races */
    /*
     * Runs task(first) and task(second) at the same time, on two threads, and returns when both
     * have. Without it, the races are left out.
     */
    void (*run_together)(void *context, void (*task)(void *argument), void *first, void *second);
    /* Told of each check that ran, by name: LMK_OK, or LMK_FAILED and what went wrong. */
    void (*report)(void *context, lmk_status status, const char *message);
} lmk_conformance_options;

/*
 * Runs every check, and gives LMK_OK or LMK_FAILED, with the first failure in error; or
 * LMK_INVALID. Use a scratch store that nothing else is using, and whose clock runs: this writes
 * records whose keys begin with "lowmark-conformance/", and prunes the whole log.
 */
LMK_API lmk_status lmk_check_conformance(const lmk_conformance_options *options, lmk_error *error);

LMK_END_DECLS
#endif
