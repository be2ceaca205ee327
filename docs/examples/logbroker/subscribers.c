#include "subscribers.h"

#include "support.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum {
    ACKNOWLEDGE_EVERY = 100 /* entries */
};

typedef struct subscriber {
    const char *name;
    /* Called the first time that it gets to the start of a segment. May be NULL. */
    void (*habit)(struct subscriber *self, uint64_t segment);
    log_broker *broker;
    subscription *subscription;
    pthread_t thread;
    uint64_t furthest_segment, verified, joins, rewinds, evictions;
} subscriber;

static void join(subscriber *self, lmk_pos from)
{
    self->subscription = subscription_join(self->broker, self->name, from);
    self->joins++;
}

static void dawdle(subscriber *self, uint64_t segment)
{
    (void)self, (void)segment;
    sleep_ms(5);
}

static void replay(subscriber *self, uint64_t segment)
{
    if (segment % 24 == 0) {
        subscription_rewind(self->subscription);
        self->rewinds++;
    }
}

static void come_and_go(subscriber *self, uint64_t segment)
{
    if (segment % 16 == 0) {
        subscription_leave(self->subscription);
        sleep_ms(100);
        join(self, broker_head(self->broker));
    }
}

static void hang_once(subscriber *self, uint64_t segment)
{
    while (segment == 2 && !subscription_is_evicted(self->subscription) &&
           !broker_is_sealed(self->broker))
        sleep_ms(10);
}

static subscriber cast[] = {{.name = "fast"},
                            {.name = "slow", .habit = dawdle},
                            {.name = "replayer", .habit = replay},
                            {.name = "visitor", .habit = come_and_go},
                            {.name = "stuck", .habit = hang_once}};

#define CAST_END (cast + sizeof cast / sizeof *cast)

static void consume(subscriber *self, const log_entry *entry, lmk_pos at)
{
    if (entry->checksum != entry_checksum(entry, at))
        fail("%s: checksum mismatch in segment %" PRIu64 " at offset %" PRIu64, self->name,
             at.segment, at.offset);

    /* A segment can only go once it is acknowledged, so its end never waits for a full batch. */
    lmk_pos end = entry_end(entry, at);
    if (++self->verified % ACKNOWLEDGE_EVERY == 0 || end.offset == 0)
        subscription_acknowledge(self->subscription);

    if (self->habit && end.offset == 0 && end.segment > self->furthest_segment) {
        self->furthest_segment = end.segment;
        self->habit(self, end.segment);
    }
}

static void *run(void *argument)
{
    subscriber *self = argument;
    log_entry entry;
    lmk_pos at;
    read_result result;
    while ((result = subscription_read(self->subscription, &entry, &at)) != READ_END) {
        if (result == READ_ENTRY) {
            consume(self, &entry, at);
        } else {
            self->evictions++;
            subscription_rejoin(self->subscription);
        }
    }
    subscription_leave(self->subscription);
    return NULL;
}

void subscribers_start(log_broker *broker)
{
    for (subscriber *each = cast; each < CAST_END; each++) {
        each->broker = broker;
        join(each, (lmk_pos){0, 0});
        if (pthread_create(&each->thread, NULL, run, each) != 0)
            fail("cannot start a thread");
    }
}

void subscribers_finish(void)
{
    for (subscriber *each = cast; each < CAST_END; each++)
        pthread_join(each->thread, NULL);
}

void subscribers_report(void)
{
    puts("subscriber  entries verified  joins  rewinds  evictions");
    for (const subscriber *each = cast; each < CAST_END; each++)
        printf("%-10s %17" PRIu64 " %6" PRIu64 " %8" PRIu64 " %10" PRIu64 "\n", each->name,
               each->verified, each->joins, each->rewinds, each->evictions);
}
