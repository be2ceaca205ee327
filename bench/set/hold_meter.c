/*
 * A hold is timed by the thread's CPU clock, which leaves out preemption. That still counts
 * interrupts and stalls of a virtual machine's host. Those seldom fall on the same hold twice, so
 * the nth hold counts as its least time over the repeats. This also hides the allocator's pauses,
 * which follow a timer, so the worst hold of any repeat is kept too.
 *
 * The CPU clock costs a system call, which is too much for millions of short holds. So it is read
 * only once in SHORT_NANOSECONDS, and a hold shorter than that is timed by the wall clock.
 */
#include "set/hold_meter.h"

#include "base/allocator.h"
#include "base/clock.h"
#include "base/probe.h"
#include "harness/support.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

#define SHORT_NANOSECONDS 20000

typedef struct thread_usage {
    int64_t cpu_nanoseconds, page_faults;
} thread_usage;

static struct {
    hold_log *log; /* NULL between repeats */
    size_t count;
    int64_t longest, began_at, allocator_nanoseconds, usage_read_at;
    thread_usage usage;
    bool refuses_memory;
} meter;

static thread_usage read_usage(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        bench_fail("cannot count page faults");
    return (thread_usage){clock_ns(CLOCK_THREAD_CPUTIME_ID), usage.ru_minflt};
}

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

void lmki_hold_begins(void)
{
    if (!meter.log)
        return;
    meter.allocator_nanoseconds = 0;
    meter.began_at = bench_now();
    if (meter.began_at - meter.usage_read_at > SHORT_NANOSECONDS) {
        meter.usage = read_usage();
        meter.began_at = meter.usage_read_at = bench_now();
    }
}

static void log_hold(hold_log *log, hold held)
{
    if (meter.count == log->capacity) {
        log->capacity = 2 * log->capacity + 1;
        if (!(log->least = realloc(log->least, log->capacity * sizeof *log->least)))
            bench_fail("out of memory");
    }
    float *least = &log->least[meter.count];
    if (meter.count++ >= log->count || (float)held.nanoseconds < *least)
        *least = (float)held.nanoseconds;
    if (held.nanoseconds > meter.longest)
        meter.longest = held.nanoseconds;
    if (held.nanoseconds > log->worst.nanoseconds)
        log->worst = held;
}

void lmki_hold_ends(void)
{
    if (!meter.log)
        return;
    hold held = {.nanoseconds = bench_now() - meter.began_at};
    if (held.nanoseconds > SHORT_NANOSECONDS) {
        thread_usage now = read_usage();
        held.nanoseconds =
            lesser(held.nanoseconds, now.cpu_nanoseconds - meter.usage.cpu_nanoseconds);
        held.page_faults = now.page_faults - meter.usage.page_faults;
    }
    held.allocator_nanoseconds = lesser(meter.allocator_nanoseconds, held.nanoseconds);
    log_hold(meter.log, held);
}

static void *allocate(void *context, size_t size, size_t alignment)
{
    (void)context;
    if (meter.refuses_memory)
        return NULL;
    int64_t start = bench_now();
    void *block = lmki_allocate(size, alignment);
    meter.allocator_nanoseconds += bench_now() - start;
    return block;
}

static void deallocate(void *context, void *block, size_t size, size_t alignment)
{
    (void)context;
    int64_t start = bench_now();
    lmki_deallocate(block, size, alignment);
    meter.allocator_nanoseconds += bench_now() - start;
}

lmk_set *meter_create_set(void)
{
    lmk_set_options options = {
        .size = sizeof options, .allocate = allocate, .deallocate = deallocate};
    lmk_set *set;
    if (lmk_set_create(&options, &set) != LMK_OK)
        bench_fail("cannot create the set");
    return set;
}

void meter_refuse_memory(bool refuses)
{
    meter.refuses_memory = refuses;
}

void meter_start(hold_log *log)
{
    meter.log = log;
    meter.count = 0;
    meter.longest = 0;
}

void meter_stop(void)
{
    hold_log *log = meter.log;
    if (meter.count == 0)
        bench_fail("the meter saw no hold");
    bool is_first = log->repeats++ == 0;
    log->repeats_differ |= !is_first && meter.count != log->count;
    log->least_longest = is_first ? meter.longest : lesser(log->least_longest, meter.longest);
    log->count = meter.count;
    meter.log = NULL;
}

double meter_finish(hold_log *log)
{
    double longest = 0;
    for (size_t i = 0; i < log->count; i++)
        longest = fmax(longest, log->least[i]);
    free(log->least);
    /* If the nth holds were not the same work, only whole repeats can be compared. */
    return log->repeats_differ ? (double)log->least_longest : longest;
}
