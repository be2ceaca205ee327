/* Threads wait by yielding, not sleeping: waking one takes long enough to show in a short trial. */
#include "set/crew.h"

#include "harness/bench.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

struct crew {
    void (*work)(void *context, uint32_t thread);
    void *context;
    uint32_t threads;
    cpu_set_t cores;
    _Atomic uint32_t numbered, ready, started, done;
    pthread_t others[];
};

static void run_on(const cpu_set_t *cores)
{
    if (sched_setaffinity(0, sizeof *cores, cores) != 0)
        bench_fail("cannot choose a thread's core");
}

/* Left alone, the scheduler can keep two new threads on one core for a whole trial. */
static void pin(const crew *self, uint32_t thread)
{
    int skip = (int)thread % CPU_COUNT(&self->cores), core = 0;
    while (!CPU_ISSET(core, &self->cores) || skip-- > 0)
        core++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    run_on(&one);
}

static void await(const _Atomic uint32_t *counter, uint32_t value)
{
    while (atomic_load(counter) != value)
        sched_yield();
}

static void *serve(void *argument)
{
    crew *self = argument;
    uint32_t thread = atomic_fetch_add(&self->numbered, 1) + 1;
    pin(self, thread);
    atomic_fetch_add(&self->ready, 1);
    await(&self->started, 1);
    self->work(self->context, thread);
    atomic_fetch_add(&self->done, 1);
    return NULL;
}

crew *crew_assemble(uint32_t threads, void (*work)(void *context, uint32_t thread), void *context)
{
    crew *self = bench_allocate(1, sizeof *self + threads * sizeof(pthread_t));
    self->work = work;
    self->context = context;
    self->threads = threads;
    if (sched_getaffinity(0, sizeof self->cores, &self->cores) != 0)
        bench_fail("cannot list the cores");
    for (uint32_t i = 0; i + 1 < threads; i++)
        if (pthread_create(&self->others[i], NULL, serve, self) != 0)
            bench_fail("cannot start a thread");
    if (threads > 1)
        pin(self, 0);
    await(&self->ready, threads - 1);
    return self;
}

void crew_run(crew *self)
{
    atomic_store(&self->started, 1);
    self->work(self->context, 0);
    await(&self->done, self->threads - 1);
}

void crew_dismiss(crew *self)
{
    for (uint32_t i = 0; i + 1 < self->threads; i++)
        pthread_join(self->others[i], NULL);
    run_on(&self->cores);
    free(self);
}
