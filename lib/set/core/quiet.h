/*
 * Quiet cursors. If a cursor's marks are set, it is not the witness, and nobody waits, its advance
 * has nothing to tell anyone. That lasts until a flush or a publication, so a set that only trims
 * has it nearly always. A flag in the word records it, and an advance then touches no other line.
 *
 *     one advance:   finds the cursor marked already, and sets WORD_CANDIDATE in its CAS
 *     a later one:   reads that word, checks all three conditions, and sets WORD_QUIET in its CAS
 *     the holder of the lock:  ends a condition, then reads the word, and clears any flag in it
 *
 * All of these are seq_cst. If the check passed, the holder comes later and finds a flag, so either
 * the CAS fails or the holder undoes it. Other cursors cost the holder no atomic instruction. A
 * flag is only set with a move, so the word still never repeats.
 */
#ifndef LOWMARK_SET_CORE_QUIET_H
#define LOWMARK_SET_CORE_QUIET_H

#include "set/core/waking.h"
#include "set/storage/marks.h"

static ALWAYS_INLINE bool word_is_quiet(uint64_t word)
{
    return (word & (WORD_STATE | WORD_QUIET)) == (CURSOR_TRACKED | WORD_QUIET);
}

/* For a candidate. A new watch flushes only marked cursors, so the marks must be read first. */
static ALWAYS_INLINE bool quiet_may_begin(const lmk_set *set, const lmk_cursor *cursor,
                                          cursor_mark mark)
{
    return marks_all_set(mark) && !set_watching(set) &&
           atomic_load(&set->slowest.witness) != cursor;
}

/* With the lock held, once the cursor's mark is cleared or it is the witness. Returns the word. */
static ALWAYS_INLINE uint64_t quiet_end(lmk_cursor *cursor)
{
    const uint64_t word = atomic_load(&cursor->word);
    if (LIKELY(!(word & WORD_CANDIDATE)))
        return word;
    PROBE(QUIET_ENDING);
    atomic_fetch_and(&cursor->word, ~WORD_QUIET_FLAGS);
    return atomic_load(&cursor->word);
}

#endif
