/*
 * Pins against the floor (pins.h, pin.c, retention.c). A pinner that may hold a pin at 4 pins 1,
 * may unpin it, and pins 2. Another pinner pins 2, and two threads raise the floor. floor.pml
 * justifies reading a latch in one step.
 *
 * Checked: the floor never falls or passes a pin that was granted. A pin is refused only if the
 * floor has passed it. Once all is quiet, nothing but a granted pin holds the floor.
 */
#define NONE 9
#define END 4
#define min(a, b) ((a) < (b) -> (a) : (b))
#define max(a, b) ((a) > (b) -> (a) : (b))

byte floor, intent;
byte oldest[2];
bool has_pins[2], locked;

byte granted[2] = NONE; /* each pinner's oldest pin, as its owner knows it */

inline lock()
{
    atomic { !locked -> locked = true }
}

inline publish_oldest_pin()
{
    if
    :: granted[me] == NONE -> has_pins[me] = false
    :: else -> oldest[me] = granted[me]
    fi
}

inline publish(at)
{
#ifdef FAULT_FLAG_STORED_BEFORE_THE_POSITION
    has_pins[me] = true;
    seen = intent;
    oldest[me] = at
#else
    oldest[me] = at;
    has_pins[me] = true;
#ifdef FAULT_PIN_READS_THE_FLOOR_ONLY
    seen = floor
#else
    seen = intent
#endif
#endif
}

inline pin_as_oldest(at)
{
    if
    :: at < floor
    :: else ->
        publish(at);
        if
        :: at < seen ->
#ifdef FAULT_LATE_PIN_DOES_NOT_LOCK
            seen = floor;
#elif !defined(FAULT_INTENT_REFUSES)
            lock();
            seen = floor;
            locked = false;
#endif
            skip
        :: else
        fi;
        if
        :: atomic { at < seen -> assert(at < floor); seen = 0 }
#ifndef FAULT_REFUSED_PIN_STAYS
            publish_oldest_pin()
#endif
        :: atomic { at >= seen -> assert(floor <= at); granted[me] = at; seen = 0 }
        fi
    fi
}

proctype busy_pinner(byte me; byte standing)
{
    byte seen;
    pin_as_oldest(1);
    if
    :: granted[me] == 1 ->
        granted[me] = standing;
        publish_oldest_pin();
        pin_as_oldest(2)
    :: skip
    fi
}

proctype pinner(byte me)
{
    byte seen;
    pin_as_oldest(2)
}

inline lower_to(owner, pos)
{
    if
    :: has_pins[owner] -> pos = min(pos, oldest[owner])
    :: else
    fi
}

inline lower_to_oldest(pos)
{
    lower_to(0, pos);
    lower_to(1, pos)
}

inline raise_floor()
{
    lock();
    lower_to_oldest(wanted);
    if
    :: wanted > floor ->
#ifdef FAULT_INTENT_STORED_AFTER_THE_LOOK
        lower_to_oldest(wanted);
        intent = max(wanted, floor);
#else
        intent = wanted;
#ifndef FAULT_NO_SECOND_LOOK
        lower_to_oldest(wanted);
#endif
#ifdef FAULT_INTENT_FALLS_BELOW_THE_FLOOR
        intent = wanted;
#else
        intent = max(wanted, floor);
#endif
#endif
        d_step { floor = max(wanted, floor); assert(floor <= min(granted[0], granted[1])) }
    :: else
    fi;
    atomic { locked = false; wanted = 0 }
}

proctype raiser(byte wanted)
{
    raise_floor()
}

init
{
    byte wanted = END;
    atomic {
        if
        :: granted[0] = END; oldest[0] = END; has_pins[0] = true
        :: skip
        fi;
        run busy_pinner(0, granted[0]);
        run pinner(1);
        run raiser(2);
        run raiser(3)
    }
    _nr_pr == 1;
    raise_floor();
    assert(floor == min(END, min(granted[0], granted[1])))
}
