#include "trust/play.h"

#include "set/core/waking.h"
#include "support/invariants.h"
#include "support/ledger.h"
#include "trust/fiber.h"
#include "trust/ticks.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    STEPS_MAX = 20000,
    SWITCHES_SHOWN = 32,
    NOBODY = PLAYERS
};

typedef struct player {
    fiber *fiber;
    bool finished;
    probe paused_at;  /* PROBE_COUNT between calls */
    bool awaits_bias; /* it is revoking the bias, rather than waiting for a cursor */
    lmk_watch *watch; /* of its wait */
    uint32_t ticket;  /* that it sleeps on */
    uint32_t spoken;  /* lines of its script */
    uint32_t own;     /* the subject that it added, or 0 */
    sight known[NAMED_CURSORS + 1];
    turn call;
} player;

typedef struct handover {
    uint32_t player, step;
    probe point;
} handover;

struct stage {
    const plot *story;
    director *pick;
    void *context;
    lmk_set *set;
    ledger book;
    player players[PLAYERS], stagehand;
    player *running; /* NULL while probes are to pass */
    uint32_t next, steps, switch_count;
    handover switches[SWITCHES_SHOWN];
    uint64_t stalls[PROBE_COUNT + 1];
    void (*outer_hook)(probe point);
    referee judge;
};

/* The probe hook has no context. */
static stage *open_stage;

static bool rule(stage *self, bool held, const char *text)
{
    return referee_rule(&self->judge, held, text);
}

/* ---- Taking turns ---- */

/* A player that would spin or sleep in the kernel is held back until it would not. */
static bool is_ready(stage *self, const player *one)
{
    switch (one->paused_at) {
    case PROBE_LOCK_BLOCKED:
        return !ck_spinlock_fas_locked(&self->set->lock.held);
    case PROBE_SPIN_BLOCKED:
        return one->awaits_bias
                   ? !self->set->bias.record->busy
                   : !ck_spinlock_fas_locked(&self->judge.subjects[one->call.subject].handle->lock);
    case PROBE_WAIT_BEFORE_SLEEP:
        return one->call.kind == CALL_WAIT_BRIEFLY ||
               event_ticket(&one->watch->woken) != one->ticket;
    default:
        return !one->finished;
    }
}

static uint32_t choose_next(stage *self, uint32_t running)
{
    uint32_t ready = 0;
    for (uint32_t i = 0; i < PLAYERS; i++)
        ready |= (uint32_t)is_ready(self, &self->players[i]) << i;
    rule(self, ++self->steps < STEPS_MAX, "no call spins while another is stalled");
    return ready && !self->judge.broken ? self->pick(self->context, ready, running) : NOBODY;
}

static void take_turns(stage *self, player *one, probe point)
{
    const uint32_t number = (uint32_t)(one - self->players);
    one->paused_at = point;
    self->next = choose_next(self, number);
    if (self->next == number)
        return;
    self->stalls[point] += self->next != NOBODY;
    if (self->switch_count < SWITCHES_SHOWN)
        self->switches[self->switch_count++] = (handover){number, self->steps, point};
    fiber_yield(one->fiber);
}

static bool takes_no_lock(call_kind kind)
{
    return kind == CALL_ADVANCE || kind == CALL_ADVANCE_IF || kind == CALL_POSITION ||
           kind == CALL_SIZE || kind == CALL_EACH || kind == CALL_FLOOR || kind == CALL_INTERRUPT;
}

/* It is the one whose count cannot run out. */
static lmk_watch *watch_being_armed(const lmk_set *set)
{
    lmk_watch *watch = set->watches->made;
    while ((uint32_t)watch->countdown < UINT32_MAX / 2)
        watch = watch->next_made;
    return watch;
}

static void on_probe(probe point)
{
    stage *self = open_stage;
    player *one = self->running;
    if (!one)
        return;
    self->running = NULL;
    referee_observe(&self->judge, &one->call);
    if (point == PROBE_LOCK_BLOCKED || point == PROBE_LOCK_TAKEN)
        rule(self,
             !takes_no_lock(one->call.kind) || one->paused_at == PROBE_RELEASE_BEFORE_LOCK ||
                 one->paused_at == PROBE_LOCK_BLOCKED,
             "a [no lock] call takes the lock only to drop a last handle");
    one->awaits_bias =
        point == PROBE_BIAS_REVOKED || (one->awaits_bias && point == PROBE_SPIN_BLOCKED);
    if (point == PROBE_SPIN_BLOCKED && !one->awaits_bias)
        rule(self, referee_may_await_rebase(&self->judge, &one->call),
             "only a seek or a long move waits for a rebase");
    if (point == PROBE_WATCH_LINKED) {
        one->watch = watch_being_armed(self->set);
        one->ticket = event_ticket(&one->watch->woken);
    }
    lmki_simulated_thread = 0;
    take_turns(self, one, point);
    lmki_simulated_thread = (uintptr_t)one;
    self->running = one;
}

/* ---- Making calls ---- */

static bool count_visit(void *context, lmk_cursor *cursor)
{
    const referee *judge = &open_stage->judge;
    for (uint32_t i = 0; i < judge->subject_count; i++)
        if (lmk_cursor_data(cursor) == &judge->subjects[i] && judge->subjects[i].releases == 0)
            return ++((turn *)context)->visits[i];
    return rule(open_stage, false, "data is not released before a visit");
}

static lmk_status call_on_cursor(turn *call, lmk_cursor *cursor, lmk_pos *pos)
{
    const lmk_pos to = tick_pos(call->tick);
    switch (call->kind) {
    case CALL_ADVANCE:
        return lmk_cursor_advance(cursor, to);
    case CALL_ADVANCE_IF:
        return lmk_cursor_advance_if(cursor, call->expected.generation, to);
    case CALL_POSITION:
        return lmk_cursor_position(cursor, pos, &call->generation);
    case CALL_SEEK:
        return lmk_cursor_seek(cursor, to);
    case CALL_REJOIN:
        return lmk_cursor_rejoin(cursor, to, pos);
    case CALL_UNTRACK:
        return lmk_cursor_untrack(cursor);
    case CALL_REMOVE:
        return lmk_cursor_remove(cursor);
    case CALL_REMOVE_IF:
        return lmk_cursor_remove_if(cursor, call->expected.generation,
                                    tick_pos(call->expected.tick));
    case CALL_RANK:
        call->answer = (uint32_t)lmk_cursor_rank(cursor);
        return LMK_OK;
    default:
        lmk_cursor_release(cursor);
        return LMK_OK;
    }
}

static lmk_status call_on_set(turn *call, lmk_set *set, lmk_pos *pos)
{
    const lmk_pos at = tick_pos(call->tick);
    switch (call->kind) {
    case CALL_SLOWEST:
        return lmk_set_slowest(set, pos);
    case CALL_NTH:
        return lmk_set_nth_slowest(set, call->tick, pos);
    case CALL_WAIT:
        return lmk_set_wait_reached(set, at, -1);
    case CALL_WAIT_BRIEFLY:
        return lmk_set_wait_reached(set, at, 1);
    case CALL_SIZE:
        call->answer = (uint32_t)lmk_set_size(set);
        break;
    case CALL_COUNT:
        call->answer = (uint32_t)lmk_set_count_at_or_before(set, at);
        break;
    case CALL_EVICT:
        call->answer = (uint32_t)lmk_set_evict_before(set, at);
        break;
    case CALL_FLOOR:
        *pos = lmk_set_floor(set);
        break;
    case CALL_RAISE_FLOOR:
        *pos = lmk_set_raise_floor(set, at);
        break;
    case CALL_EACH:
        lmk_set_each(set, count_visit, call);
        break;
    default:
        lmk_set_interrupt(set);
    }
    return LMK_OK;
}

/* The call's kind and arguments are filled in. Only the stagehand runs without a pause. */
static void make_call(stage *self, player *one, const char *name)
{
    turn *call = &one->call;
    subject *target = &self->judge.subjects[call->subject];
    lmk_cursor *cursor = target->handle;
    const lmk_pos at = tick_pos(call->tick);
    lmk_pos pos = tick_pos(0);
    referee_begin(&self->judge, call);
    self->running = one->fiber ? one : NULL;
    lmki_simulated_thread = (uintptr_t)one;
    if (call->kind == CALL_ADD)
        call->status = lmk_set_add(self->set, name, &at, target, &target->handle);
    else if (call->kind < CALL_SIZE)
        call->status = call_on_cursor(call, cursor, &pos);
    else
        call->status = call_on_set(call, self->set, &pos);
    self->running = NULL;
    lmki_simulated_thread = 0;
    call->answer += tick_of(pos); /* a call gives a count or a position, and the other stays 0 */
    referee_end(&self->judge, call);
}

static void speak(stage *self, player *one, line next)
{
    const bool adds = next.kind == CALL_ADD;
    const uint32_t role = adds || next.kind == CALL_RELEASE ? OWN_CURSOR : next.cursor;
    if (next.kind < CALL_SIZE && role == OWN_CURSOR && adds != !one->own)
        return;
    if (adds && self->judge.subject_count == SUBJECTS_MAX)
        return;
    const uint32_t number = adds                 ? referee_enrol(&self->judge)
                            : role == OWN_CURSOR ? one->own
                                                 : role;
    turn *call = &one->call;
    *call = (turn){next.kind, number, next.tick, .expected = one->known[role]};
    make_call(self, one, NULL);
    if (next.kind == CALL_POSITION)
        one->known[role] = (sight){call->status, call->answer, call->generation};
    if (next.kind == CALL_RELEASE)
        one->own = 0;
    if (adds && call->status == LMK_OK) {
        one->own = number;
        one->known[role] = self->judge.subjects[number].sights[1];
    }
}

/* One fiber serves every play: a finished player is next resumed with a new script. */
static void perform(void *argument)
{
    player *one = argument;
    for (stage *self = open_stage;;) {
        const line *lines = self->story->scripts[one - self->players].lines;
        speak(self, one, lines[one->spoken++]);
        one->finished = one->spoken == SCRIPT_LINES || lines[one->spoken].kind == CALL_NONE;
        take_turns(self, one, PROBE_COUNT);
    }
}

/* ---- Before and after ---- */

static void stagehand_calls(stage *self, call_kind kind, uint32_t number, uint32_t tick,
                            const char *name)
{
    self->stagehand.call = (turn){kind, number, tick, .status = LMK_OK};
    make_call(self, &self->stagehand, name);
}

/*
 * Extras push the named cursors past the root pages, and the third into a page of its own. They
 * then leave, which brings two sweeps and stops one short of the next.
 */
static void add_cursors(stage *self)
{
    enum {
        EXTRAS = 3 * 64 - 1
    };
    static const struct {
        const char *name;
        uint32_t tick, extras_before;
    } cast[NAMED_CURSORS] = {{"a", 4, 106}, {"b", 5, 106}, {"c", 8, 168}};
    lmk_cursor *extras[EXTRAS];
    uint32_t count = 0;
    for (uint32_t i = 0; i <= NAMED_CURSORS; i++) {
        while (self->story->crowded && count < (i < NAMED_CURSORS ? cast[i].extras_before : EXTRAS))
            if (lmk_set_add(self->set, NULL, NULL, NULL, &extras[count++]) != LMK_OK)
                abort();
        if (i < NAMED_CURSORS)
            stagehand_calls(self, CALL_ADD, referee_enrol(&self->judge), cast[i].tick,
                            cast[i].name);
    }
    while (count > 0)
        lmk_cursor_release(extras[--count]);
}

static void cue(stage *self, player *one, const script *part)
{
    *one = (player){one->fiber, part->lines[0].kind == CALL_NONE, .paused_at = PROBE_COUNT};
    for (uint32_t i = 0; i < NAMED_CURSORS; i++)
        one->known[i] = self->judge.subjects[i].sights[1];
}

static void set_scene(stage *self)
{
    lmk_set_options options = ledger_options(&self->book);
    options.release_data = referee_release_data;
    if (lmk_set_create(&options, &self->set) != LMK_OK)
        abort();
    referee_init(&self->judge, self->set);
    self->steps = self->switch_count = 0;
    add_cursors(self);
    const script *opening = &self->story->opening;
    cue(self, &self->stagehand, opening);
    for (uint32_t i = 0; i < SCRIPT_LINES && opening->lines[i].kind != CALL_NONE; i++)
        speak(self, &self->stagehand, opening->lines[i]);
    for (uint32_t i = 0; i < PLAYERS; i++)
        cue(self, &self->players[i], &self->story->scripts[i]);
}

/*
 * Once nobody is ready. The sleeper who asks least must have a cursor to wait for, and the
 * stagehand advances that. False if the play is over.
 */
static bool relieve_sleeper(stage *self)
{
    uint32_t tick = TICK_TORN;
    for (const player *one = self->players; one < self->players + PLAYERS; one++)
        if (!one->finished && rule(self, one->paused_at == PROBE_WAIT_BEFORE_SLEEP, "no deadlock"))
            tick = one->call.tick < tick ? one->call.tick : tick;
    if (tick == TICK_TORN || !rule(self, !self->judge.interrupted, "an interrupt wakes everyone") ||
        self->judge.broken)
        return false;
    for (uint32_t i = 0; i < self->judge.subject_count; i++) {
        const sight now = self->judge.subjects[i].sights[self->judge.subjects[i].last];
        if (now.state == LMK_OK && now.tick < tick) {
            stagehand_calls(self, CALL_ADVANCE, i, tick, NULL);
            return true;
        }
    }
    return rule(self, false, "no waiter is lost");
}

/* With no call in progress every answer is exact, so a lost mark shows. */
static void strike_scene(stage *self)
{
    const char *invariant = broken_invariant(self->set);
    if (!rule(self, !invariant, invariant))
        return;
    stagehand_calls(self, CALL_SLOWEST, 0, 0, NULL);
    for (uint32_t n = 1; n <= self->judge.subject_count; n++)
        stagehand_calls(self, CALL_NTH, 0, n, NULL);
    lmk_set_destroy(self->set);
    for (uint32_t i = 0; i < self->judge.subject_count; i++) {
        const subject *one = &self->judge.subjects[i];
        lmk_cursor_release(one->handle);
        rule(self, one->releases == (one->last > 0), "release_data runs exactly once");
    }
    rule(self, self->book.bytes == 0 && self->book.bad_frees == 0, "all memory goes back");
}

const char *stage_play(stage *self, const plot *story, director *pick, void *context)
{
    self->story = story;
    self->pick = pick;
    self->context = context;
    set_scene(self);
    do {
        self->next = choose_next(self, NOBODY);
        while (self->next != NOBODY)
            fiber_resume(self->players[self->next].fiber);
    } while (relieve_sleeper(self));
    if (!self->judge.broken)
        strike_scene(self);
    return self->judge.broken;
}

stage *stage_open(void)
{
    stage *self = open_stage = calloc(1, sizeof *self);
    if (!self)
        abort();
    for (uint32_t i = 0; i < PLAYERS; i++)
        self->players[i].fiber = fiber_create(perform, &self->players[i]);
    self->outer_hook = atomic_exchange(&lmki_probe_hook, on_probe);
    return self;
}

void stage_close(stage *self)
{
    lmki_probe_hook = self->outer_hook;
    for (uint32_t i = 0; i < PLAYERS; i++)
        fiber_destroy(self->players[i].fiber);
    free(self);
}

uint64_t stage_stalls(const stage *self, probe point)
{
    return self->stalls[point];
}

static void print_script(const char *title, const script *part)
{
    static const char *const names[CALL_KINDS] = {
        "",        "advance",     "advance_if", "position",  "seek",        "rejoin",
        "untrack", "remove",      "remove_if",  "rank",      "add",         "release",
        "size",    "each",        "floor",      "interrupt", "slowest",     "nth",
        "count",   "raise_floor", "evict",      "wait",      "wait_briefly"};
    printf("  %s:", title);
    for (const line *at = part->lines; at < part->lines + SCRIPT_LINES && at->kind; at++)
        printf(" %s(tick %u, cursor %u)", names[at->kind], at->tick, at->cursor);
    printf("\n");
}

void stage_print(const stage *self)
{
    print_script(self->story->crowded ? "crowded opening" : "opening", &self->story->opening);
    for (uint32_t i = 0; i < PLAYERS; i++)
        print_script((char[]){(char)('A' + i), 0}, &self->story->scripts[i]);
    for (const handover *at = self->switches; at < self->switches + self->switch_count; at++)
        if (at->point == PROBE_COUNT)
            printf("  step %u: %c stops after a call\n", at->step, 'A' + at->player);
        else
            printf("  step %u: %c stops at probe %d\n", at->step, 'A' + at->player, at->point);
    fflush(stdout);
}
