/*
 * A change is visible once its call has returned, even to a thread that has not synchronised with
 * the caller. Engines rely on that when they change a cursor and then test a flag of their own for
 * sleepers, while the sleeper sets the flag and then asks. Only real cores can show a fault here.
 */
#include "support/fixture.h"
#include "support/random.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

enum {
    ROUNDS = 100000,
    MOST_SECONDS = 2 /* fewer rounds where threads are slow or share a core */
};

typedef enum change {
    BY_STEP,
    BY_SEGMENT,
    BY_ADD,
    BY_FLOOR,
    CHANGES
} change;

typedef struct duel {
    lmk_set *set;
    change kind;
    _Atomic uint64_t begun, flag, answered; /* each a round's number */
    _Atomic bool saw_change, over;
} duel;

static void await(_Atomic uint64_t *counter, uint64_t round)
{
    for (uint32_t spins = 0; *counter < round; spins++)
        if (spins > 1000)
            sched_yield();
}

static lmk_pos target_of(change kind, uint64_t round)
{
    return kind == BY_SEGMENT ? (lmk_pos){round, 0} : at(kind == BY_ADD ? ROUNDS - round : round);
}

static void *flag_then_ask(void *argument)
{
    duel *self = argument;
    for (uint64_t round = 1;; round++) {
        await(&self->begun, round);
        if (self->over)
            return NULL;
        self->flag = round;
        lmk_pos seen = lmk_set_floor(self->set);
        if (self->kind != BY_FLOOR)
            lmk_set_slowest(self->set, &seen);
        self->saw_change = lmk_pos_compare(seen, target_of(self->kind, round)) == 0;
        self->answered = round;
    }
}

static uint64_t rounds_where_both_missed(duel *self, lmk_cursor **cursor)
{
    uint64_t missed = 0, random = 1;
    const time_t end = time(NULL) + MOST_SECONDS;
    for (uint64_t round = 1; round <= ROUNDS && time(NULL) < end; round++) {
        const lmk_pos target = target_of(self->kind, round);
        lmk_cursor *added = NULL;
        slowest_of(self->set);
        self->begun = round;
        for (volatile uint32_t delay = random_below(&random, 200); delay > 0; delay--)
            ;
        if (self->kind == BY_ADD)
            lmk_set_add(self->set, NULL, &target, NULL, &added);
        else if (self->kind == BY_FLOOR)
            lmk_set_raise_floor(self->set, target);
        else
            lmk_cursor_advance(*cursor, target);
        const bool saw_flag = self->flag == round;
        await(&self->answered, round);
        missed += !saw_flag && !self->saw_change;
        if (added) {
            lmk_cursor_release(*cursor);
            *cursor = added;
        }
    }
    return missed;
}

TEST(visibility, a_change_or_the_askers_flag_is_always_seen)
{
    for (change kind = 0; kind < CHANGES; kind++) {
        ledger book = {0};
        duel self = {.set = new_set(&book), .kind = kind};
        lmk_cursor *cursor = add_at(self.set, NULL, at(kind >= BY_ADD ? ROUNDS : 0));
        pthread_t asker;
        REQUIRE(pthread_create(&asker, NULL, flag_then_ask, &self) == 0);
        CHECK_EQUAL(rounds_where_both_missed(&self, &cursor), 0);
        self.over = true;
        self.begun = UINT64_MAX;
        pthread_join(asker, NULL);
        FINISH(self.set, &book, cursor);
    }
}
