/*
 * Waiting and interrupting (wait.c). Two threads wait for different positions while two cursors
 * advance step by step. Any mover may stop early, a waiter may time out, a cursor may be untracked,
 * and the set may be interrupted. floor.pml justifies finding a laggard in one step.
 *
 * Checked: a wait returns LMK_OK only when no cursor is behind, and once all is quiet, nobody is
 * asleep who has a reason to wake.
 */
#define NONE 9 /* the position of a cursor that is not tracked */
#define END 2

/* A cursor's word. */
byte pos[2] = { 0, 1 };
bool watched[2];

byte progress; /* the event count */
byte wake_at = NONE, wake_ticket;
bool locked, interrupted;

#define REACHED(target) (pos[0] >= (target) && pos[1] >= (target))

inline lock()
{
    atomic { !locked -> locked = true }
}

inline wake_watchers(cursor)
{
#ifdef FAULT_SIGNALS_BEFORE_CLEARING
    progress++;
    watched[cursor] = false
#else
    watched[cursor] = false;
    progress++
#endif
}

active [2] proctype advancer()
{
    byte cursor = _pid, to;
    bool was_watched;
    do
    :: atomic {
           pos[cursor] < END -> pos[cursor]++;
           to = pos[cursor];
           was_watched = watched[cursor]
       }
       if
#ifdef FAULT_WAKES_ONLY_PAST_THE_TARGET
       :: was_watched && to > wake_at -> wake_watchers(cursor)
#else
       :: was_watched && to >= wake_at -> wake_watchers(cursor)
#endif
       :: else
       fi;
       atomic { to = 0; was_watched = false }
    :: break
    od
}

inline untrack(cursor)
{
    lock();
    atomic { pos[cursor] = NONE; was_watched = watched[cursor] }
#ifndef FAULT_LEAVING_DOES_NOT_WAKE
    if
    :: was_watched -> wake_watchers(cursor)
    :: else
    fi;
#endif
    locked = false
}

inline interrupt()
{
#ifdef FAULT_INTERRUPT_SIGNALS_FIRST
    progress++;
    interrupted = true
#else
    interrupted = true;
    progress++
#endif
}

active proctype bystander()
{
    bool was_watched;
    if
    :: untrack(0)
    :: interrupt()
    :: skip
    fi
}

inline set_wake_at()
{
    if
#if defined(FAULT_WAKE_AT_NOT_LOWERED)
    :: ticket != wake_ticket || wake_at == NONE -> wake_at = target
#elif defined(FAULT_WAKE_AT_OVERWRITTEN)
    :: true -> wake_at = target
#else
    :: ticket != wake_ticket || target < wake_at -> wake_at = target
#endif
    :: else
    fi;
    wake_ticket = ticket
}

inline watch_laggard()
{
    lock();
    ticket = progress;
#ifndef FAULT_WAKE_AT_SET_AFTER_WATCHING
    set_wake_at();
#endif
    do
    :: REACHED(target) -> laggard = NONE; break
    :: atomic { pos[0] < target -> laggard = 0; seen = pos[0] } goto watch
    :: atomic { pos[1] < target -> laggard = 1; seen = pos[1] }
watch:
       if
#ifndef FAULT_WATCHES_WITHOUT_CAS
       :: pos[laggard] != seen
       :: atomic { pos[laggard] == seen -> watched[laggard] = true } break
#else
       :: watched[laggard] = true; break
#endif
       fi
    od;
#ifdef FAULT_WAKE_AT_SET_AFTER_WATCHING
    set_wake_at();
#endif
#ifdef FAULT_TICKET_TAKEN_LAST
    ticket = progress;
#endif
    atomic { locked = false; seen = 0 }
}

inline give_up()
{
    lock();
#ifdef FAULT_GIVING_UP_RAISES_WAKE_AT
    wake_at = NONE;
#else
    wake_at = 0;
#endif
    locked = false
}

proctype waiter(byte target; bool times_out)
{
    byte ticket, laggard, seen;
    do
    ::
#ifdef FAULT_INTERRUPT_TESTED_BEFORE_THE_TICKET
       if
       :: interrupted -> break
       :: else
       fi;
#endif
       watch_laggard();
       if
       :: laggard == NONE -> assert(REACHED(target)); break
#ifndef FAULT_INTERRUPT_TESTED_BEFORE_THE_TICKET
       :: laggard != NONE && interrupted -> give_up(); break
#endif
       :: else
       fi;
       if
       :: atomic { progress != ticket -> ticket = 0; laggard = 0 }
       :: times_out -> give_up(); break
       :: atomic { timeout -> assert(!REACHED(target) && !interrupted) } break
       fi
    od
}

init
{
    if
    :: atomic { run waiter(1, false); run waiter(END, false) }
    :: atomic { run waiter(1, false); run waiter(END, true) }
    :: atomic { run waiter(1, true); run waiter(END, false) }
    fi
}
