/*
 * A move walks the list of watches without the lock (waking.h, waking.c). Three watches are listed
 * at 2, 4 and 6. The lock's holder takes one of them out and puts it back at any position, or
 * leaves it out, and then does that again. The move goes from 1 or 5 to 5 or 7.
 *
 * Checked: the move counts every watch that it passed and that was left alone meanwhile, and never
 * waits for the holder. watch.pml covers a watch that is armed during the move.
 */
#define NULL 0
#define WATCHES 3 /* numbered from 1 */
#define BIT(watch) (1 << (watch))

byte version, lowest = 1, highest = 3;
byte position[WATCHES + 1] = { 0, 2, 4, 6 };
byte higher[WATCHES + 1] = { 0, 2, 3, 0 };
byte lower[WATCHES + 1] = { 0, 0, 1, 2 };

byte touched; /* by the holder, a bit for each */

inline link_neighbours(below, above)
{
    if
    :: below -> higher[below] = above
    :: else -> lowest = above
    fi;
    if
    :: above -> lower[above] = below
    :: else -> highest = below
    fi
}

inline unlist()
{
    d_step { touched = touched | BIT(watch); below = lower[watch]; above = higher[watch] }
#ifdef FAULT_ONLY_LISTING_STEPS_THE_VERSION
    link_neighbours(below, above)
#else
    version++;
    link_neighbours(below, above);
    version++
#endif
}

inline list_at(pos)
{
    position[watch] = pos;
    d_step {
        below = highest;
        above = NULL;
        do
        :: below && pos < position[below] -> above = below; below = lower[below]
        :: else -> break
        od;
        skip
    }
    version++;
    link_neighbours(watch, above);
    link_neighbours(below, watch);
    version++
}

active proctype holder()
{
    byte calls, watch, below, above;
    do
    :: calls < 2 ->
        select(watch : 1 .. WATCHES);
        unlist();
        if
        :: list_at(1)
        :: list_at(5)
        :: list_at(8)
        :: break
        fi;
        d_step { calls++; watch = 0; below = 0; above = 0 }
    :: break
    od
}

#define IS_OWED(watch) (!(touched & BIT(watch)) && from < position[watch] && position[watch] <= to)
#define IS_SERVED(watch) (!IS_OWED(watch) || counted & BIT(watch))

/* It searches from both ends. */
inline first_watch_past()
{
    watch = lowest;
    top = highest;
    do
    :: watch && from >= position[watch] ->
        if
        :: top && from < position[top] && version == seen -> past = top; top = lower[top]
#ifdef FAULT_SEARCH_STOPS_ONE_TOO_HIGH
        :: else -> watch = higher[past]; break
#else
        :: else -> watch = past; break
#endif
        fi;
        watch = higher[watch]
    :: else -> break
    od;
    atomic { top = NULL; past = NULL }
}

proctype mover(byte from; byte to)
{
    byte seen, watch, top, past, counted, steps;
    /* An advance first tests whether it can have passed any. */
    seen = version & ~1;
    watch = lowest;
    top = highest;
    if
    :: watch && top && to >= position[watch] && from < position[top]
    :: else ->
        if
#ifndef FAULT_FIRST_TEST_NOT_VALIDATED
        :: version != seen
#endif
        :: else -> goto done
        fi
    fi;
    seen = version & ~1;
    first_watch_past();
    do
    :: watch && to >= position[watch] ->
#ifndef FAULT_VERSION_CHECKED_ONLY_AT_THE_END
        if
        :: version != seen -> break
        :: else
        fi;
#endif
        d_step { counted = counted | BIT(watch); steps++; assert(steps <= WATCHES) }
        watch = higher[watch]
    :: else -> break
    od;
    if
#ifndef FAULT_NO_FALLBACK
    :: version != seen -> counted = BIT(1) | BIT(2) | BIT(3) /* the list of all that were made */
#endif
    :: else
    fi;
done:
    assert(IS_SERVED(1) && IS_SERVED(2) && IS_SERVED(3))
}

init
{
    if
    :: run mover(1, 5)
    :: run mover(1, 7)
    :: run mover(5, 7)
    fi
}
