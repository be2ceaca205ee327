/*
 * A change is visible once its call has returned, even to a thread that has not synchronised with
 * the caller. Engines rely on that when they change a cursor and then test a flag of their own for
 * sleepers, while the sleeper sets the flag and then asks. Only real cores can show a fault here.
 */
#include "support/fixture.h"
#include "support/random.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <time.h>

enum {
    ROUNDS = 100000,
    MOST_SECONDS = 2 /* fewer rounds where threads are slow or share a core */
};

typedef enum change {
    BY_STEP,
    BY_SEGMENT,
    BY_ADD,
    BY_ADD_FOR_A_WALK,
    BY_FLOOR,
    CHANGES
} change;

typedef struct duel {
    struct {
        alignas(128) _Atomic uint64_t round;
    } flag; /* apart from the rest, so that reading it is quick */
    lmk_set *set;
    _Atomic uint64_t announced, ready, begun, answered; /* each a round's number */
    change kind;
    _Atomic bool saw_change, over;
} duel;

static void await(_Atomic uint64_t *counter, uint64_t round)
{
    for (uint32_t spins = 0; *counter < round; spins++)
        if (spins > 1000)
            sched_yield();
}

static bool adds(change kind)
{
    return kind == BY_ADD || kind == BY_ADD_FOR_A_WALK;
}

static lmk_pos target_of(change kind, uint64_t round)
{
    return kind == BY_SEGMENT ? (lmk_pos){round, 0} : at(round);
}

static bool keep_lowest(void *context, lmk_cursor *cursor)
{
    lmk_pos *lowest = context, pos;
    if (lmk_cursor_position(cursor, &pos, NULL) == LMK_OK && lmk_pos_compare(pos, *lowest) < 0)
        *lowest = pos;
    return true;
}

static lmk_pos ask(lmk_set *set, change kind)
{
    lmk_pos seen = at(ROUNDS + 1);
    if (kind == BY_FLOOR)
        seen = lmk_set_floor(set);
    else if (kind == BY_ADD_FOR_A_WALK)
        lmk_set_each(set, keep_lowest, &seen);
    else
        lmk_set_slowest(set, &seen);
    return seen;
}

static void dawdle(uint64_t *random)
{
    for (volatile uint32_t delay = random_below(random, 400); delay > 0; delay--)
        ;
}

static void *flag_then_ask(void *argument)
{
    duel *self = argument;
    uint64_t random = 2;
    for (uint64_t round = 1;; round++) {
        await(&self->announced, round);
        if (self->over)
            return NULL;
        /* What we have cached is slow for the other thread to store to. */
        ask(self->set, self->kind);
        self->ready = round;
        await(&self->begun, round);
        dawdle(&random);
        self->flag.round = round;
        const lmk_pos seen = ask(self->set, self->kind);
        self->saw_change = lmk_pos_compare(seen, target_of(self->kind, round)) == 0;
        self->answered = round;
    }
}

static uint64_t rounds_where_both_missed(duel *self, lmk_cursor *cursor)
{
    uint64_t missed = 0, random = 1;
    const time_t end = time(NULL) + MOST_SECONDS;
    for (uint64_t round = 1; round <= ROUNDS && time(NULL) < end; round++) {
        const lmk_pos target = target_of(self->kind, round);
        lmk_cursor *added = NULL;
        self->announced = round;
        await(&self->ready, round);
        self->begun = round;
        dawdle(&random);
        if (adds(self->kind))
            lmk_set_add(self->set, NULL, &target, NULL, &added);
        else if (self->kind == BY_FLOOR)
            lmk_set_raise_floor(self->set, target);
        else
            lmk_cursor_advance(cursor, target);
        const bool saw_flag = self->flag.round == round;
        await(&self->answered, round);
        missed += !saw_flag && !self->saw_change;
        lmk_cursor_release(added);
    }
    return missed;
}

TEST(visibility, a_change_or_the_askers_flag_is_always_seen)
{
    for (change kind = 0; kind < CHANGES; kind++) {
        ledger book = {0};
        duel self = {.set = new_set(&book), .kind = kind};
        lmk_cursor *cursor = kind <= BY_SEGMENT ? add_at(self.set, NULL, at(0)) : NULL;
        pthread_t asker;
        REQUIRE(pthread_create(&asker, NULL, flag_then_ask, &self) == 0);
        CHECK_EQUAL(rounds_where_both_missed(&self, cursor), 0);
        self.over = true;
        self.announced = UINT64_MAX;
        pthread_join(asker, NULL);
        FINISH(self.set, &book, cursor);
    }
}
