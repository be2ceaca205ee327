/*
 * The cursor set: which reader is slowest, how many have yet to read an entry, and what may be
 * deleted.
 *
 * A set holds the cursors of one log. A cursor at P still needs P and all that follows; at the end
 * of a segment, move it to {segment + 1, 0}. A cursor is tracked, untracked, evicted or removed.
 * Only tracked ones count in queries and hold data back; a call that needs one returns the state's
 * own status: LMK_UNTRACKED, LMK_EVICTED or LMK_REMOVED.
 *
 * Threads: any call may come from any thread, also on the same cursor, except lmk_set_destroy.
 * There is no hidden thread and no global state. A forked child may use a set if no call was in
 * progress at the fork.
 *
 * Locking: calls marked [no lock] never wait for the set's lock. Others may.
 *
 * Queries: a query sees every change that returned before it began. Each advance that overlaps it
 * is seen or not, on its own. An answer can be out of date when it returns: only the floor
 * authorises deleting data.
 *
 * Floor: the floor never falls, and no tracked cursor is ever below it.
 *
 * Failure: a call that fails has changed nothing. Only create, add, seek and rejoin can return
 * LMK_NO_MEMORY. A NULL that is not allowed gives LMK_INVALID; a call that returns no status does
 * nothing and returns 0, NULL or {0, 0}.
 *
 * Memory: removed cursors that no handle holds are swept without any query: at most max(64, size)
 * remain, and none once the set is empty.
 */
#ifndef LOWMARK_SET_H
#define LOWMARK_SET_H

#include <lowmark/position.h>
#include <lowmark/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

LMK_BEGIN_DECLS

/* The longest name, in bytes without the NUL. */
#define LMK_NAME_MAX 1048576

/* The most cursors in one set, counting removed ones that a handle still holds. */
#define LMK_CURSORS_MAX 134217728

/* The cursors of one log. */
typedef struct lmk_set lmk_set;

/*
 * A handle on one cursor. Each one from add, find, retain or slowest_cursor is released once. A
 * handle outlives its cursor's removal, and never refers to a later cursor of the same name.
 */
typedef struct lmk_cursor lmk_cursor;

/*
 * Zero in any field but size is its default. A size below this first layout's is LMK_INVALID; so
 * is a larger one than the library knows, unless the rest is zero.
 */
typedef struct lmk_set_options {
    size_t size;   /* sizeof(lmk_set_options) */
    lmk_pos floor; /* what is already gone */
    void *context; /* for the callbacks below */
    /*
     * Once for non-NULL data, as soon as its cursor is removed and the last handle, lent ones
     * included, is gone; on that thread, with no lock held. It may call back in, except during
     * lmk_set_destroy.
     */
    void (*release_data)(void *context, void *data);
    /* Both or neither: all of this set's memory. Thread-safe; must not call back in. */
    void *(*allocate)(void *context, size_t size, size_t alignment);
    void (*deallocate)(void *context, void *block, size_t size, size_t alignment);
} lmk_set_options;

/* ---- The set and its members ---- */

/* Makes an empty set. options may be NULL. LMK_INVALID or LMK_NO_MEMORY leave *set alone. */
LMK_API lmk_status lmk_set_create(const lmk_set_options *options, lmk_set **set);

/*
 * Removes every cursor. No other call on the set or its handles may overlap this one. Handles stay
 * valid; the memory goes with the last of them.
 */
LMK_API void lmk_set_destroy(lmk_set *set);

/*
 * Adds a cursor. name is any bytes but NUL, and is copied. name NULL: anonymous, and removed when
 * its last handle is released. at NULL: untracked. cursor NULL: no handle wanted.
 *
 * LMK_INVALID for an empty name, or an anonymous cursor without a handle; LMK_EXISTS if the name
 * is taken; LMK_BELOW_FLOOR; LMK_LIMIT past LMK_NAME_MAX or LMK_CURSORS_MAX; LMK_NO_MEMORY. After
 * a failure, data is still the caller's.
 */
LMK_API lmk_status lmk_set_add(lmk_set *set, const char *name, const lmk_pos *at, void *data,
                               lmk_cursor **cursor);

/* Gives a new handle on the cursor of that name, or LMK_NOT_FOUND. Names are checked as in add. */
LMK_API lmk_status lmk_set_find(lmk_set *set, const char *name, lmk_cursor **cursor);

/* Removes the cursor of that name, or gives LMK_NOT_FOUND. Names are checked as in add. */
LMK_API lmk_status lmk_set_remove(lmk_set *set, const char *name);

/*
 * [no lock] to walk; dropping a cursor's last handle on the way may take it. Visits each cursor
 * that is present throughout exactly once, in no set order, until visit returns false. The handle
 * is lent for the visit, which may make any call but destroy.
 */
LMK_API void lmk_set_each(lmk_set *set, bool (*visit)(void *context, lmk_cursor *cursor),
                          void *context);

/* ---- Handles ---- */

/* [no lock] Takes another handle on the cursor, and returns it. */
LMK_API lmk_cursor *lmk_cursor_retain(lmk_cursor *cursor);

/* Gives a handle up. The last one removes an anonymous cursor, and may run release_data. */
LMK_API void lmk_cursor_release(lmk_cursor *cursor);

/* [no lock] The cursor's name, valid as long as the handle; NULL if it is anonymous. */
LMK_API const char *lmk_cursor_name(const lmk_cursor *cursor);

/* [no lock] The data given to lmk_set_add. */
LMK_API void *lmk_cursor_data(const lmk_cursor *cursor);

/*
 * [no lock] Where a tracked cursor is. Also fills its outputs with LMK_EVICTED: where the cursor
 * stopped. The generation (may be NULL) changes with each seek, rejoin, untrack and eviction.
 */
LMK_API lmk_status lmk_cursor_position(const lmk_cursor *cursor, lmk_pos *pos,
                                       uint64_t *generation);

/* ---- Moving ---- */

/*
 * [no lock] The hot path: forward only (else LMK_BACKWARD), staying put is LMK_OK, no allocation.
 * Lock-free, except that a change of segment or a very long step may wait for another thread that
 * is making such a move, or a seek, on this same cursor.
 */
LMK_API lmk_status lmk_cursor_advance(lmk_cursor *cursor, lmk_pos to);

/*
 * [no lock] lmk_cursor_advance, but LMK_CHANGED if the tracked cursor is in another generation: a
 * late ack cannot undo a rewind.
 */
LMK_API lmk_status lmk_cursor_advance_if(lmk_cursor *cursor, uint64_t generation, lmk_pos to);

/*
 * Moves in any direction; tracks an untracked cursor. LMK_BELOW_FLOOR or LMK_EVICTED where data is
 * lost.
 */
LMK_API lmk_status lmk_cursor_seek(lmk_cursor *cursor, lmk_pos to);

/*
 * A seek that accepts the loss: revives an evicted cursor, and lands on max(to, floor), which it
 * stores in *landed unless that is NULL.
 */
LMK_API lmk_status lmk_cursor_rejoin(lmk_cursor *cursor, lmk_pos to, lmk_pos *landed);

/*
 * Keeps the cursor in the set, but stops it counting and holding data back. LMK_OK if untracked
 * already. An evicted cursor stays evicted, and gives LMK_EVICTED.
 */
LMK_API lmk_status lmk_cursor_untrack(lmk_cursor *cursor);

/* Removes the cursor and frees its name; LMK_REMOVED if done already. The handle stays valid. */
LMK_API lmk_status lmk_cursor_remove(lmk_cursor *cursor);

/*
 * Optimistic delete of a tracked or evicted cursor: LMK_CHANGED unless both values are still what
 * lmk_cursor_position gave. Atomic against advance.
 */
LMK_API lmk_status lmk_cursor_remove_if(lmk_cursor *cursor, uint64_t generation, lmk_pos pos);

/* ---- Queries ---- */

/* [no lock] How many cursors the set has. Counts untracked and evicted ones too. */
LMK_API size_t lmk_set_size(const lmk_set *set);

/*
 * The lowest position of a tracked cursor, or LMK_TOO_FEW. An optimistic read that writes no
 * shared memory, if nothing changed since the last call.
 */
LMK_API lmk_status lmk_set_slowest(lmk_set *set, lmk_pos *pos);

/* A new handle on one of the slowest cursors, or LMK_TOO_FEW. pos may be NULL. */
LMK_API lmk_status lmk_set_slowest_cursor(lmk_set *set, lmk_cursor **cursor, lmk_pos *pos);

/* The position of the nth slowest tracked cursor, from n = 0, or LMK_TOO_FEW. */
LMK_API lmk_status lmk_set_nth_slowest(lmk_set *set, size_t n, lmk_pos *pos);

/* The same from the front: n + 1 cursors have all that precedes the nth fastest. */
LMK_API lmk_status lmk_set_nth_fastest(lmk_set *set, size_t n, lmk_pos *pos);

/* How many tracked cursors are at or before pos: the reads still to come of the entry there. */
LMK_API size_t lmk_set_count_at_or_before(lmk_set *set, lmk_pos pos);

/* That count at this cursor's position, itself included; 0 unless it is tracked. */
LMK_API size_t lmk_cursor_rank(lmk_cursor *cursor);

/* What a set holds and has done. */
typedef struct lmk_set_stats {
    size_t size;                   /* sizeof(lmk_set_stats), set by the caller */
    size_t tracked, pending, dead; /* cursors; dead ones await compaction */
    size_t bytes;                  /* all that the set has allocated */
    uint64_t flushes, compactions;
} lmk_set_stats;

/*
 * Changes nothing, and does not flush. LMK_INVALID if stats->size is below this first layout's;
 * fields that the library does not know are zeroed.
 */
LMK_API lmk_status lmk_set_get_stats(lmk_set *set, lmk_set_stats *stats);

/* ---- Retention ---- */

/* [no lock] The floor: all before it may be deleted. */
LMK_API lmk_pos lmk_set_floor(const lmk_set *set);

/*
 * Raises the floor to min(limit, slowest) and returns the floor; all before it may be deleted.
 * With no tracked cursor that is limit, for good: never pass more than the log's end, and hold an
 * anonymous cursor at the floor while reloading cursors after a restart.
 */
LMK_API lmk_pos lmk_set_raise_floor(lmk_set *set, lmk_pos limit);

/*
 * Evicts the tracked cursors before pos, and returns how many. Atomic against advance, cursor by
 * cursor. It does not raise the floor.
 */
LMK_API size_t lmk_set_evict_before(lmk_set *set, lmk_pos pos);

/*
 * Back-pressure: sleeps until it sees no tracked cursor before pos. timeout_ns 0 polls, < 0 is for
 * ever. LMK_TIMEOUT or LMK_INTERRUPTED otherwise.
 */
LMK_API lmk_status lmk_set_wait_reached(lmk_set *set, lmk_pos pos, int64_t timeout_ns);

/* [no lock] For shutdown: from now on, every wait that would sleep returns LMK_INTERRUPTED. */
LMK_API void lmk_set_interrupt(lmk_set *set);

LMK_END_DECLS
#endif
