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
    const lmk_log *log;     /* the store's log; if NULL, the checks of the log are skipped */
    const lmk_store *rival; /* a second connection to the same store, for the races */
    /*
     * Runs task(first) and task(second) at the same time, on two threads, and returns when both
     * have. If NULL, the checks of racing writers are skipped.
     */
    void (*run_together)(void *context, void (*task)(void *argument), void *first, void *second);
    /* Called after each check, with LMK_OK and its name, or LMK_FAILED and what went wrong. */
    void (*report)(void *context, lmk_status status, const char *message);
} lmk_conformance_options;

/*
 * Runs every check. Use a scratch store whose clock runs: this writes records whose keys begin with
 * "lowmark-conformance/", and prunes the whole log. No other call on the store may overlap it. The
 * callbacks must return, and the thread must not be cancelled meanwhile.
 *
 *     LMK_OK        every check passed
 *     LMK_FAILED    a check failed, and error describes the first
 *     LMK_INVALID   options is NULL, has a wrong size, or has no store
 */
LMK_API lmk_status lmk_check_conformance(const lmk_conformance_options *options, lmk_error *error);

LMK_END_DECLS
#endif
