/*
 * Walks against the freeing of pages (slots.c, each.c, members.c). A page has one slot. Its owner
 * releases the anonymous cursor there, adds another and may release that too, while two threads
 * walk and one takes a handle as lmk_set_slowest_cursor does.
 *
 * Checked: nobody touches a freed page, a cursor present throughout a walk is visited, and each
 * cursor's data is released once, after the last use of a handle.
 */
#define NULL 0

/* Pages and cursors are numbered from 1, and no number is used again. */
byte link = 1, pages_made = 1;
bool freed[3];
byte occupant[3], references[3]; /* of each page's slot */
bool data_released[3];
byte walks;
bool locked, trim_owed;

inline lock()
{
    atomic { !locked -> locked = true }
}

inline free_if_unused(page)
{
#ifdef FAULT_COUNTS_WALKS_BEFORE_UNLINKING
    if
    :: walks > 0 -> trim_owed = true
    :: else -> link = NULL; freed[page] = true
    fi
#else
    link = NULL;
    if
#ifndef FAULT_FREES_DURING_A_WALK
    :: walks > 0 ->
#ifndef FAULT_NOT_LINKED_AGAIN
        link = page;
#endif
        trim_owed = true
#endif
    :: else -> freed[page] = true
    fi
#endif
}

inline bury(page)
{
    d_step {
        assert(!freed[page] && occupant[page] && !data_released[occupant[page]]);
        data_released[occupant[page]] = true;
        occupant[page] = NULL
    }
    free_if_unused(page)
}

inline release(page)
{
    assert(!freed[page] && occupant[page] && !data_released[occupant[page]]);
    if
    :: atomic { references[page] > 1 -> references[page]-- }
    :: else ->
#ifdef FAULT_LAST_HANDLE_DROPPED_BEFORE_THE_LOCK
        atomic { references[page]--; last = references[page] == 0 }
        lock();
#else
        lock();
        atomic { references[page]--; last = references[page] == 0 }
#endif
        if
#ifndef FAULT_LAST_HANDLE_NOT_CHECKED_AGAIN
        :: !last
#endif
        :: else -> bury(page)
        fi;
        locked = false
    fi
}

/* A page that was kept for a walk still counts as having room, so the next add lands in it. */
inline add(page)
{
    lock();
    if
    :: freed[pages_made] -> pages_made++; link = pages_made
    :: else
    fi;
    page = pages_made;
    if
    :: occupant[page] -> page = NULL /* a handle still holds the slot */
    :: else -> atomic { occupant[page] = 2; references[page] = 1 }
    fi;
    locked = false
}

proctype owner()
{
    byte mine = 1;
    bool last;
    release(mine);
    add(mine);
    if
    :: mine -> release(mine)
    :: skip
    fi
}

proctype walker()
{
    byte entered, at_start, visited;
    bool last;
    at_start = occupant[pages_made];
    walks++;
    entered = link;
    if
    :: entered ->
        atomic {
            assert(!freed[entered]);
            if
#ifndef FAULT_RETAINS_A_FREE_SLOT
            :: references[entered] == 0 -> entered = NULL
#endif
            :: else -> references[entered]++; visited = occupant[entered]
            fi
        }
    :: else
    fi;
    if
    :: entered -> release(entered)
    :: else
    fi;
    atomic {
        walks--;
        assert(!at_start || visited == at_start || references[pages_made] == 0 ||
               occupant[pages_made] != at_start)
    }
    if
    :: atomic { trim_owed && walks == 0 && !locked -> locked = true; trim_owed = false }
       entered = link;
       if
       :: entered && !occupant[entered] -> free_if_unused(entered)
       :: else
       fi;
       locked = false
    :: else
    fi
}

proctype querier()
{
    byte found;
    bool last;
    lock();
    if
    :: occupant[pages_made] -> found = pages_made; references[found]++
    :: else
    fi;
    locked = false;
    if
    :: found -> release(found)
    :: else
    fi
}

init
{
    atomic {
        occupant[1] = 1;
        references[1] = 1;
        run owner();
        run walker();
        run walker();
        run querier()
    }
    _nr_pr == 1;
    assert(data_released[1])
}
