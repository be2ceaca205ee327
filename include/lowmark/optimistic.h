/*
 * Optimistic changes to one record of a store: delete it only if it is what the caller means, or
 * take it through a transaction whose action has effects outside the store.
 *
 * A fence is an LMK_OP_CHECK of a lease's record at its token. It joins every commit that a call
 * makes, and the call gives LMK_NOT_HELD once it fails.
 *
 * Callbacks run on the caller's thread with no lock held, and may use the store. Every call that
 * takes a store may also give LMK_INVALID, LMK_LIMIT or a store error, having changed nothing.
 */
#ifndef LOWMARK_OPTIMISTIC_H
#define LOWMARK_OPTIMISTIC_H

#include <lowmark/store.h>

LMK_BEGIN_DECLS

/* ---- Deleting ---- */

/* Give match, version or both. Zero in any other field but size is its default. */
typedef struct lmk_delete_options {
    size_t size; /* sizeof(lmk_delete_options) */
    void *context;
    /* Is this the record meant? If not, it may put what differs in why, for the warning. */
    bool (*match)(void *context, const lmk_record *record, lmk_error *why);
    uint64_t version; /* the version that it must have */
    const lmk_op *fence;
    bool unlogged;     /* append no log row */
    lmk_bytes payload; /* of the log row */
    /* Warned, with LMK_CHANGED, of each record that is kept. */
    void (*report)(void *context, lmk_status status, const char *message);
} lmk_delete_options;

/*
 * Reads a record, tests it, and deletes that very version or nothing: it would rather leave an
 * orphan than delete the wrong record. *version (may be NULL) is the record's with the first two
 * outcomes, and else LMK_ABSENT.
 *
 *     LMK_OK          deleted
 *     LMK_CHANGED     kept: it is not the one meant, or was written after the test
 *     LMK_NOT_FOUND   there was none
 *     LMK_REMOVED     it passed the test, and somebody else deleted it first
 *     LMK_UNKNOWN     contact was lost; calling again is safe
 */
LMK_API lmk_status lmk_delete_if(const lmk_store *store, lmk_bytes key,
                                 const lmk_delete_options *options, uint64_t *version,
                                 lmk_error *error);

/* ---- Transactions ---- */

/* The state of a resource that has no record. All other states are the caller's to number. */
#define LMK_STATE_EMPTY UINT32_C(0)

/* The longest value of a resource, in bytes. */
#define LMK_RESOURCE_VALUE_MAX (LMK_VALUE_MAX - 2048)

/* What transactions keep in a record: a state and the caller's value. */
typedef struct lmk_resource {
    uint64_t version; /* the record's */
    uint32_t state;
    uint32_t prior_state; /* if transient: the state that a roll-back restores */
    bool transient;       /* a transaction is under way, or was abandoned */
    lmk_bytes value;
} lmk_resource;

/*
 * Interprets a record that transactions wrote, or gives LMK_FORMAT. The value points into the
 * record. A zeroed record, as LMK_NOT_FOUND leaves it, is an empty resource.
 */
LMK_API lmk_status lmk_resource_decode(const lmk_record *record, lmk_resource *resource);

/*
 * One kind of change to a resource. Each callback may be NULL; those with an error may put the
 * reason there when they return false.
 */
typedef struct lmk_transaction {
    size_t size; /* sizeof(lmk_transaction) */
    void *context;
    /* The precondition. */
    bool (*allowed)(void *context, const lmk_resource *resource);
    /* Held while act runs, to keep rivals out; 0 for none. It needs a fence, which is its owner. */
    uint32_t transient_state;
    /* What the resource becomes. LMK_STATE_EMPTY purges its record. */
    uint32_t final_state;
    /* The work outside the store. It needs a transient state, or two rivals could both do it. */
    bool (*act)(void *context, const lmk_resource *resource, lmk_error *error);
    /*
     * Runs after act, and has no effects of its own. It may change the final state, and the value,
     * which starts as the old one; a new one must stay valid until the call returns.
     */
    bool (*finish)(void *context, const lmk_resource *resource, uint32_t *state, lmk_bytes *value,
                   lmk_error *error);
    /*
     * Takes back however much of act was done, and may have to do so twice. It gets the resource in
     * its transient state, and is started only while that is still ours.
     */
    bool (*undo)(void *context, const lmk_resource *resource, lmk_error *error);
    const lmk_op *fence;
    bool unlogged;     /* append no log rows; by default each write has one */
    lmk_bytes payload; /* of those rows */
} lmk_transaction;

/* What a transaction left behind, whatever its outcome. */
typedef struct lmk_transact_result {
    uint64_t version; /* of the record, as the call last read or wrote it; LMK_ABSENT for none */
    bool acted;       /* act was started, and undo has not taken it back */
    bool stranded;    /* the record may still be in our transient state: see lmk_recover */
} lmk_transact_result;

/*
 * Tests the precondition, writes the transient state, acts, and writes the final state. Each write
 * is conditional on the last, and carries a stamp by which it is recognised if the reply is lost.
 * When act, finish or the final write fails, it undoes and restores the first state; a rival's
 * write is never overwritten. result may be NULL.
 *
 *     LMK_OK           done
 *     LMK_REFUSED      the precondition is false; nothing was written
 *     LMK_CHANGED      conflict: the resource is in a transient state, or a rival wrote it
 *     LMK_NOT_HELD     the fence failed
 *     LMK_FAILED       act or finish failed
 *     LMK_UNRECORDED   act succeeded, but the final write failed
 *     LMK_UNKNOWN      a write may have taken effect, or may yet; nothing was undone
 *     LMK_FORMAT       transactions did not write this record
 */
LMK_API lmk_status lmk_transact(const lmk_store *store, lmk_bytes key,
                                const lmk_transaction *transaction, lmk_transact_result *result,
                                lmk_error *error);

/*
 * Rolls back a transient state whose owner is dead, which is when its fence no longer holds; the
 * old owner can then write nothing more. To roll back for an owner that lives but has given up,
 * pass the record's version as abandoned; else LMK_ABSENT.
 *
 * It uses only undo, context, fence, unlogged and payload. undo needs a fence: the recovery first
 * makes itself the owner, so that only one node undoes, and can be recovered in its turn.
 *
 *     LMK_OK           the prior state is back
 *     LMK_NOT_FOUND    the resource is not in a transient state
 *     LMK_REFUSED      the owner lives
 *     LMK_FAILED       undo failed, and the transient state stays
 *
 * Also LMK_CHANGED, LMK_NOT_HELD, LMK_UNKNOWN and LMK_FORMAT, as for lmk_transact. After a store
 * error, too, result (may be NULL) tells if the recovery is left as the owner.
 */
LMK_API lmk_status lmk_recover(const lmk_store *store, lmk_bytes key,
                               const lmk_transaction *transaction, uint64_t abandoned,
                               lmk_transact_result *result, lmk_error *error);

LMK_END_DECLS
#endif
