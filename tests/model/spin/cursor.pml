/*
 * One cursor's word, bases and generation (cursor.h, advance.c, seek.c). Two threads advance it, by
 * short steps and by rebases; the lock's holder seeks, evicts, removes conditionally or watches,
 * twice. All of them read it as lmk_cursor_position and the flush do.
 *
 * Checked: whatever a read or a commit accepts is the true position and generation at that instant.
 * So no read is torn, no advance goes back, and neither a late ack nor a stale remove_if gets in.
 */
#define LEFT 1 /* untracked, evicted or removed */
#define WATCHED 2
#define SELECTOR 4
#define PARITY 8
#define ONE_STEP 16
#define BASE(word) ((word) / SELECTOR % 2)

/* A position is written as segment * 10 + offset. */
#define SEGMENT(pos) ((pos) / 10)
#define OFFSET(pos) ((pos) % 10)

byte word, generation;
byte segment[2];
short bias[2];
bool rebasing;

byte true_pos, true_generation;

#define VIEW_IS_TRUE (seen_pos == true_pos && seen_generation == true_generation)

inline glance()
{
    seen = word;
    seen_pos = 10 * segment[BASE(seen)];
    seen_pos = seen_pos + bias[BASE(seen)] + seen / ONE_STEP;
#ifdef FAULT_PARITY_IGNORED
    seen_generation = generation
#else
    seen_generation = generation + (generation ^ seen / PARITY) % 2
#endif
}

inline cursor_read()
{
    do
    :: glance();
       if
       :: atomic { word == seen -> assert(VIEW_IS_TRUE) } break
       :: else
       fi
    od
}

#ifdef FAULT_ONE_BASE
#define FLIP 0
#else
#define FLIP SELECTOR
#endif
#ifdef FAULT_REBASE_KEEPS_THE_COUNTER
#define GROWTH 0
#else
#define GROWTH ONE_STEP
#endif

inline prepare_rebase()
{
    next = (seen ^ FLIP) + GROWTH;
    segment[BASE(next)] = SEGMENT(to);
    bias[BASE(next)] = OFFSET(to) - next / ONE_STEP
}

inline commit(new_pos, new_generations)
{
    d_step {
        done = word == seen;
        if
        :: done ->
            assert(VIEW_IS_TRUE);
            word = next;
            true_pos = new_pos;
            true_generation = true_generation + new_generations
        :: else
        fi;
        next = 0
    }
}

inline lock_rebasing()
{
    atomic { !rebasing -> rebasing = true }
}

inline try_rebase()
{
#ifndef FAULT_ADVANCE_SKIPS_THE_REBASE_LOCK
    lock_rebasing();
#endif
    if
#ifndef FAULT_REBASES_FROM_A_STALE_WORD
    :: word != seen
#endif
    :: else -> prepare_rebase(); commit(to, 0)
    fi;
#ifndef FAULT_ADVANCE_SKIPS_THE_REBASE_LOCK
    rebasing = false
#endif
}

#define SHORT_STEP (SEGMENT(to) == SEGMENT(seen_pos) && to > seen_pos)

inline short_step()
{
    next = seen + (to - seen_pos) * ONE_STEP;
    commit(to, 0)
}

proctype advancer(byte to)
{
    byte seen, seen_generation, next;
    short seen_pos;
    bool done;
    /* The fast path trusts a glance: its CAS is the second look. */
    glance();
    if
    :: !(seen & (LEFT | WATCHED)) && SHORT_STEP -> short_step()
    :: else
    fi;
    do
    :: done -> break
    :: else ->
        cursor_read();
        if
        :: seen & LEFT || to <= seen_pos -> break
        :: !(seen & LEFT) && SHORT_STEP -> short_step()
        :: else -> try_rebase()
        fi
    od
}

inline commit_generation(new_pos)
{
#ifdef FAULT_GENERATION_STORED_FIRST
    generation = seen_generation + 1;
#endif
#ifndef FAULT_PARITY_NOT_FLIPPED
    next = next ^ PARITY;
#endif
    commit(new_pos, 1);
    if
    :: done -> generation = seen_generation + 1
    :: else
    fi
}

inline seek()
{
#ifndef FAULT_SEEK_SKIPS_THE_REBASE_LOCK
    lock_rebasing();
#endif
    do
    :: done -> break
    :: else -> cursor_read(); prepare_rebase(); next = next & ~LEFT; commit_generation(to)
    od;
#ifndef FAULT_SEEK_SKIPS_THE_REBASE_LOCK
    rebasing = false
#endif
}

/* Untrack, evict and remove_if decide on a view, and commit only if it still holds. */
inline try_leave()
{
    cursor_read();
    if
    :: !(seen & LEFT) -> next = seen | LEFT; commit_generation(seen_pos)
    :: else
    fi
}

proctype holder()
{
    byte seen, seen_generation, next, to, calls;
    short seen_pos;
    bool done;
    do
    :: calls == 2 -> break
    :: else ->
        if
        :: to = calls; seek()
        :: try_leave()
        :: word = word ^ WATCHED
        fi;
        atomic { calls++; done = false; seen = 0; seen_pos = 0; seen_generation = 0; to = 0 }
    od
}

init
{
    atomic {
        if
        :: run advancer(2)
        :: run advancer(11)
        fi;
        if
        :: run advancer(12)
        :: run advancer(23)
        fi;
        run holder()
    }
}
