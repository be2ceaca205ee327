/*
 * Advance against the flush and the optimistic read (marks.h, flush.c, published.h), with x86
 * store buffers. Any one of three cursors may be marked already. One thread advances, one asks, and
 * a third does either; then someone asks again.
 *
 *     ROOT -+- PAGE(0) -+- LEAF(0)
 *           |           +- LEAF(1)
 *           +- PAGE(1) --- LEAF(2)
 *
 * Checked: an answer is whole, and includes every advance that returned before the query began.
 * An answer here is the set of cursors filed as moved, so that no loss can hide behind a minimum.
 */
#define ROOT 0
#define PAGE(page) (1 + (page))
#define LEAF(cursor) (3 + (cursor))
#define SEQUENCE 6
#define SEGMENT 7 /* the two halves of the published answer */
#define OFFSET 8
#define WORDS 9
#define THREADS 3
#include "store_buffers.inc"

#define ON_PAGE(page) ((page) == 0 -> 3 : 4)
#define LEAF_MARKS (load(LEAF(0)) | load(LEAF(1)) << 1 | load(LEAF(2)) << 2)

/* Sets of cursors, a bit for each. */
byte moved;    /* by its word, which changes only by a locked instruction */
byte filed;    /* as moved, in the index */
byte returned; /* an advance on it has */

bool locked;
byte sequence; /* as the lock's holder sees it */

inline marks_set_from_page(page)
{
    store(PAGE(page), 1);
    store(ROOT, 1)
}

inline marks_set(cursor)
{
    store(LEAF(cursor), 1);
    marks_set_from_page(cursor / 2)
}

/* An advance's: no load comes between them and a locked instruction, so no buffer shows. */
inline marks_set_and_drain(cursor)
{
#ifdef FAULT_MARKS_TOP_DOWN
    memory[ROOT] = 1;
    memory[PAGE(cursor / 2)] = 1;
    memory[LEAF(cursor)] = 1
#else
    memory[LEAF(cursor)] = 1;
    memory[PAGE(cursor / 2)] = 1;
    memory[ROOT] = 1
#endif
}

inline return_if_all_set(cursor)
{
    if
    :: load(LEAF(cursor)) ->
#ifdef FAULT_STOPS_AT_A_SET_MARK
        goto done
#else
        if
        :: load(PAGE(cursor / 2)) ->
            if
            :: load(ROOT) -> goto done
            :: else
            fi
        :: else
        fi
#endif
    :: else
    fi
}

proctype advancer(byte me; byte cursor)
{
#ifdef FAULT_STAYING_PUT_DOES_NOT_MARK
    if
    :: moved & 1 << cursor -> goto done
    :: else
    fi;
#endif
    if
    :: !load(LEAF(cursor)) -> marks_set_and_drain(cursor) /* the early marks */
    :: else
    fi;
#ifdef FAULT_TESTS_MARKS_BEFORE_THE_COMMIT
    if
    :: load(LEAF(cursor)) && load(PAGE(cursor / 2)) && load(ROOT) ->
        moved = moved | 1 << cursor;
        goto done
    :: else
    fi;
#endif
    if
    :: atomic { !(moved & 1 << cursor) -> moved = moved | 1 << cursor }
    :: moved & 1 << cursor /* it stays put */
    fi;
    return_if_all_set(cursor);
#ifdef FAULT_LATE_MARKS_STAY_BUFFERED
    marks_set(cursor);
#else
    marks_set_and_drain(cursor);
#endif
done:
    returned = returned | 1 << cursor
}

inline step_sequence()
{
    atomic { sequence++; store(SEQUENCE, sequence) }
}

inline withdraw()
{
    if
    :: sequence % 2 == 0 -> step_sequence()
    :: else
    fi
}

inline gather_page(page)
{
    if
    :: pages & 1 << page ->
        store(PAGE(page), 0);
        leaves = LEAF_MARKS & ON_PAGE(page);
        do
        :: atomic { leaves & 1 -> store(LEAF(0), 0); leaves = leaves - 1; cursors = cursors | 1 }
        :: atomic { leaves == 2 -> store(LEAF(1), 0); leaves = 0; cursors = cursors | 2 }
        :: atomic { leaves == 4 -> store(LEAF(2), 0); leaves = 0; cursors = cursors | 4 }
        :: leaves == 0 -> break
        od;
        batch_pages = batch_pages | 1 << page
    :: else
    fi
}

inline expose_page(page)
{
    if
    :: LEAF_MARKS & ON_PAGE(page) -> marks_set_from_page(page)
    :: else
    fi
}

inline expose_directory()
{
    if
    :: load(PAGE(0)) || load(PAGE(1)) -> store(ROOT, 1)
    :: else
    fi
}

inline file_cursor(cursor)
{
    filed = filed | moved & cursors & 1 << cursor
}

inline file_batch(with_directory)
{
#ifndef FAULT_NO_FENCE
    drained;
#endif
#ifndef FAULT_PAGES_NOT_READ_AGAIN
    if
    :: batch_pages & 1 -> expose_page(0)
    :: else
    fi;
    if
    :: batch_pages & 2 -> expose_page(1)
    :: else
    fi;
#endif
#ifndef FAULT_DIRECTORY_NOT_READ_AGAIN
    if
    :: with_directory -> expose_directory()
    :: else
    fi;
#endif
    file_cursor(0);
    file_cursor(1);
    d_step { file_cursor(2); cursors = 0; batch_pages = 0 }
}

/* The guess at a lone mover can be stale, so here it is any cursor. */
inline flush_one(cursor)
{
    store(LEAF(cursor), 0);
    store(PAGE(cursor / 2), 0);
    store(ROOT, 0);
    filed = filed | moved & 1 << cursor;
#ifndef FAULT_NO_FENCE_FOR_ONE
    drained;
#endif
#ifndef FAULT_WORD_NOT_READ_AGAIN
    if
    :: moved & ~filed & 1 << cursor -> marks_set(cursor)
    :: else
    fi;
#endif
#ifndef FAULT_NEIGHBOURS_NOT_EXPOSED
    expose_page(cursor / 2);
#endif
    expose_directory()
}

inline flush_all()
{
    store(ROOT, 0);
    pages = load(PAGE(0));
    pages = pages | load(PAGE(1)) << 1;
    gather_page(0);
    if
    :: batch_pages -> file_batch(false) /* the batch is full */
    :: skip
    fi;
    gather_page(1);
    pages = 0;
    file_batch(true)
}

inline flush()
{
#ifndef FAULT_WITHDRAWS_TOO_LATE
    withdraw();
#endif
    if
    :: flush_one(0)
    :: flush_one(1)
    :: flush_one(2)
    :: skip
    fi;
    if
    :: load(ROOT) -> flush_all()
    :: else
    fi;
#ifdef FAULT_WITHDRAWS_TOO_LATE
    withdraw()
#endif
}

/* The lock's holder is one thread to the memory system: a hand-over drains its buffer. */
inline query_with_lock()
{
    atomic { !locked -> locked = true; me = 2 }
    if
    :: load(ROOT) -> flush()
    :: else
    fi;
    assert((filed & due) == due);
    if
    :: withdraw();
       store(SEGMENT, filed);
       store(OFFSET, filed);
       step_sequence()
    :: skip /* a count or a rank publishes nothing */
    fi;
    atomic { drained -> locked = false }
}

/* It has no stores of its own in flight, so it reads memory. */
inline optimistic_read()
{
#ifdef FAULT_READS_ROOT_FIRST
    pending = memory[ROOT];
    version = memory[SEQUENCE] & ~1;
#else
#ifdef FAULT_ACCEPTS_AN_ODD_SEQUENCE
    version = memory[SEQUENCE];
#else
    version = memory[SEQUENCE] & ~1;
#endif
    pending = memory[ROOT];
#endif
    if
    :: !pending ->
        segment = memory[SEGMENT];
        offset = memory[OFFSET];
#ifndef FAULT_NO_SECOND_LOOK
        pending = memory[SEQUENCE] != version;
#endif
        assert(pending || segment == offset && (segment & due) == due)
    :: else
    fi
}

proctype querier(bool may_lock)
{
    byte me, due, version, segment, offset, pages, leaves, batch_pages, cursors;
    bool pending;
    due = returned;
    if
    :: may_lock -> query_with_lock()
    :: !may_lock -> optimistic_read()
    fi
}

init
{
    byte cursor, may_lag;
    atomic {
        select(cursor : 0 .. 3);
        if
        :: cursor < 3 -> memory[LEAF(cursor)] = 1; memory[PAGE(cursor / 2)] = 1; memory[ROOT] = 1
        :: else
        fi;
        run advancer(0, 0);
        run querier(true);
        if
        :: select(cursor : 0 .. 2); run advancer(1, cursor); may_lag = cursor == 0
        :: run querier(true)
        :: run querier(false)
        fi;
        cursor = 0
    }
    _nr_pr <= THREADS + 1 + may_lag; /* with two on one cursor, the first may still be stalled */
    if
    :: run querier(true)
    :: run querier(false)
    fi
}
