#include "support/probes.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Thread_local uint64_t passed[PROBE_COUNT];
static _Thread_local actor *this_actor;
static _Thread_local void (*this_listener)(void *context, probe point);
static _Thread_local void *listener_context;

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

static void on_probe(probe point)
{
    passed[point]++;
    void (*const listener)(void *, probe) = this_listener;
    if (listener) {
        this_listener = NULL;
        listener(listener_context, point);
        this_listener = listener;
    }
    actor *self = this_actor;
    if (!self || self->stop_at != point || self->passes_left-- > 0)
        return;
    self->parked = true;
    while (self->parked)
        nap();
}

void probes_reset(void)
{
    lmki_probe_hook = on_probe;
    memset(passed, 0, sizeof passed);
    this_listener = NULL;
}

void probes_listen(void (*listener)(void *context, probe point), void *context)
{
    probes_reset();
    this_listener = listener;
    listener_context = context;
}

uint64_t probes_passed(probe point)
{
    return passed[point];
}

static void *act(void *argument)
{
    actor *self = this_actor = argument;
    self->script(self->argument);
    self->finished = true;
    return NULL;
}

static bool await_stop(actor *self)
{
    while (!self->parked && !self->finished)
        nap();
    return self->parked;
}

static void spawn(actor *self, void (*script)(void *argument), void *argument, probe point,
                  uint32_t passes)
{
    lmki_probe_hook = on_probe;
    *self =
        (actor){.script = script, .argument = argument, .stop_at = point, .passes_left = passes};
    if (pthread_create(&self->thread, NULL, act, self) != 0)
        abort();
}

bool actor_start(actor *self, void (*script)(void *argument), void *argument, probe point,
                 uint32_t passes)
{
    spawn(self, script, argument, point, passes);
    return await_stop(self);
}

void actor_launch(actor *self, void (*script)(void *argument), void *argument)
{
    spawn(self, script, argument, PROBE_COUNT, 0);
}

static void resume(actor *self, probe point, uint32_t passes)
{
    if (!self->parked)
        return;
    self->stop_at = point;
    self->passes_left = passes;
    self->parked = false;
}

bool actor_continue(actor *self, probe point, uint32_t passes)
{
    resume(self, point, passes);
    return await_stop(self);
}

void actor_release(actor *self)
{
    resume(self, PROBE_COUNT, 0);
}

void actor_join(actor *self)
{
    actor_release(self);
    pthread_join(self->thread, NULL);
}
