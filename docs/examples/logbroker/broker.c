/*
 * The broker's reader tracking. Each subscription is one named cursor, at the first entry that it
 * has not acknowledged. Two rules make a crash harmless:
 *
 * - Subscribers only see entries that are synced, so no cursor is past the log's durable end.
 * - Segments are only deleted below the floor of a durable image, which is what a restart loads.
 */
#include "broker.h"

#include "cache.h"
#include "files.h"
#include "image.h"
#include "log.h"
#include "support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How long a subscriber may hold the writer back before it is evicted. */
#define PATIENCE_SECONDS 0.25

struct log_broker {
    int directory_lock, room_eventfd;
    segment_log log;
    lmk_set *cursors;
    lmk_watch *room_watch;
    double full_since; /* 0 while there is room */
    entry_cache *cache;
    broker_stats stats;
};

struct subscription {
    log_broker *broker;
    lmk_cursor *cursor, *cache_reader;

    pthread_mutex_t lock; /* for reading; acknowledging needs none */
    uint64_t generation;
    lmk_range unread; /* from the next entry to deliver, to the durable end as last seen */
    log_reader reader;
};

/* ---- Opening and closing ---- */

/* The watch calls this inside a subscriber's ack, so it must not block. */
static void wake_writer(void *broker)
{
    log_broker *self = broker;
    self->stats.writer_wakes++;
    eventfd_write(self->room_eventfd, 1);
}

log_broker *broker_open(const char *directory)
{
    log_broker *self = allocate(sizeof *self);
    self->directory_lock = directory_lock(directory);

    /* Check everything before changing anything. A new log gets its image before any segment. */
    bool has_segments = log_open(&self->log, directory);
    self->cursors = image_load(directory, self->log.end);
    if (!self->cursors && has_segments)
        fail("%s/cursors is missing; nothing was deleted", directory);
    if (!self->cursors) {
        const lmk_set_options options = {.size = sizeof options, .random_generations = true};
        must(lmk_set_create(&options, &self->cursors));
    }
    const lmk_range needed = {lmk_set_floor(self->cursors), self->log.end};
    (void)log_bytes_in(&self->log, needed); /* fails if one of its segments is missing */

    image_save(self->cursors, directory);
    log_recover(&self->log);

    self->room_eventfd = eventfd(0, EFD_NONBLOCK);
    check(self->room_eventfd >= 0, "eventfd");
    must(lmk_watch_create(self->cursors, wake_writer, self, &self->room_watch));
    self->cache = cache_create();
    return self;
}

void broker_close(log_broker *self)
{
    lmk_watch_destroy(self->room_watch);
    lmk_set_destroy(self->cursors);
    cache_destroy(self->cache);
    log_close(&self->log);
    close(self->room_eventfd);
    close(self->directory_lock);
    free(self);
}

/* ---- Writing and deleting ---- */

void broker_checkpoint(log_broker *self)
{
    lmk_set_raise_floor(self->cursors, self->log.durable_end);
    const lmk_pos floor = image_save(self->cursors, self->log.directory);
    self->stats.segments_deleted += log_delete_before(&self->log, floor.segment);
    cache_ignore_before(self->cache, floor);
}

bool broker_has_room(log_broker *self)
{
    /* This loops because a subscriber can rewind or rejoin just before the checkpoint. */
    while (self->log.end.segment - self->log.first_segment >= QUOTA_SEGMENTS) {
        if (self->full_since == 0) {
            self->full_since = now_seconds();
            self->stats.writer_waits++;
        }
        /* With a timeout of 0, LMK_TIMEOUT arms the watch: it calls wake_writer when it is time. */
        const lmk_pos needed = {self->log.first_segment + 1, 0};
        if (lmk_watch_wait(self->room_watch, needed, 0, 0) == LMK_TIMEOUT) {
            if (now_seconds() - self->full_since < PATIENCE_SECONDS)
                return false;
            self->stats.evictions += lmk_set_evict_before(self->cursors, needed);
        }
        broker_checkpoint(self);
    }
    self->full_since = 0;
    return true;
}

int broker_room_eventfd(const log_broker *self)
{
    return self->room_eventfd;
}

void broker_append(log_broker *self, log_entry *entry)
{
    const lmk_pos at = log_append(&self->log, entry);
    cache_put(self->cache, at, entry);
    self->stats.entries++;
    if (at.segment - self->log.first_segment >= self->stats.peak_segments)
        self->stats.peak_segments = at.segment - self->log.first_segment + 1;
}

void broker_sync(log_broker *self)
{
    log_sync(&self->log);
}

void broker_seal(log_broker *self)
{
    log_seal(&self->log);
}

/* ---- Subscriptions ---- */

subscription *subscription_open(log_broker *broker, const char *name)
{
    subscription *self = allocate(sizeof *self);
    self->broker = broker;
    if (lmk_set_find(broker->cursors, name, &self->cursor) == LMK_NOT_FOUND) {
        const lmk_pos oldest = lmk_set_floor(broker->cursors);
        must(lmk_set_add(broker->cursors, name, &oldest, NULL, &self->cursor));
        image_save(broker->cursors, broker->log.directory); /* or a crash would forget it */
    }
    lmk_cursor_position(self->cursor, &self->unread.from, &self->generation);
    self->cache_reader = cache_add_reader(broker->cache, self->unread.from);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void subscription_close(subscription *self)
{
    lmk_cursor_release(self->cursor); /* a named cursor stays in the set */
    lmk_cursor_release(self->cache_reader);
    log_reader_close(&self->reader);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

bool subscription_is_evicted(const subscription *self)
{
    lmk_pos unused;
    return lmk_cursor_position(self->cursor, &unused, NULL) == LMK_EVICTED;
}

/* False if the entry's segment was deleted because the subscription was evicted. */
static bool fetch(subscription *self, lmk_pos at, log_entry *entry)
{
    log_broker *broker = self->broker;
    if (cache_get(broker->cache, at, entry))
        broker->stats.cache_hits++;
    else if (log_read(&broker->log, &self->reader, at, entry))
        broker->stats.cache_misses++;
    else if (subscription_is_evicted(self)) /* ask afterwards: eviction comes before deletion */
        return false;
    else
        fail("%s: segment %" PRIu64 " is missing", broker->log.directory, at.segment);
    broker->stats.cache_drops += cache_note_read(broker->cache, self->cache_reader, at, entry);
    return true;
}

static read_result read_locked(subscription *self, delivery *next)
{
    lmk_range *unread = &self->unread;
    for (;;) {
        lmk_pos at;
        if (lmk_cursor_position(self->cursor, &at, &next->generation) == LMK_EVICTED) {
            /* The rejoin lands on the floor if the floor has passed the cursor. */
            next->range.from = at;
            must(lmk_cursor_rejoin(self->cursor, at, &next->range.to));
            return READ_LOSS;
        }
        /* A rewind or a rejoin starts a new generation, in which delivery starts at the cursor. */
        if (next->generation != self->generation) {
            self->generation = next->generation;
            unread->from = at;
        }
        if (!is_before(unread->from, unread->to))
            unread->to = log_wait_past(&self->broker->log, unread->from);
        if (!is_before(unread->from, unread->to))
            return READ_END;

        /* After a restart, this skips the entries that were acknowledged beyond a hole. */
        lmk_range gap;
        if (lmk_cursor_unacked(self->cursor, *unread, &gap, 1) == 0) {
            unread->from = unread->to;
        } else if (fetch(self, gap.from, &next->entry)) {
            next->range = (lmk_range){gap.from, entry_end(&next->entry, gap.from)};
            unread->from = next->range.to;
            return READ_ENTRY;
        }
    }
}

read_result subscription_read(subscription *self, delivery *next)
{
    pthread_mutex_lock(&self->lock);
    read_result result = read_locked(self, next);
    pthread_mutex_unlock(&self->lock);
    return result;
}

void subscription_ack(subscription *self, const delivery *done)
{
    /* An ack from before a rewind or an eviction is refused, and the next read deals with that. */
    lmk_status status = lmk_cursor_ack(self->cursor, done->generation, done->range);
    if (status != LMK_CHANGED && status != LMK_EVICTED)
        must(status);
}

void subscription_rewind(subscription *self)
{
    /* The seek is refused if a checkpoint has just raised the floor. */
    lmk_status status;
    do
        status = lmk_cursor_seek(self->cursor, lmk_set_floor(self->broker->cursors));
    while (status == LMK_BELOW_FLOOR);
    if (status != LMK_EVICTED)
        must(status);
}

/* ---- Monitoring ---- */

const broker_stats *broker_get_stats(const log_broker *self)
{
    return &self->stats;
}

/* The lag is the size of the gaps. Each gap that ends before the log does is a hole. */
static bool print_cursor_lag(void *broker, lmk_cursor *cursor)
{
    const segment_log *log = &((log_broker *)broker)->log;
    lmk_range rest = {.to = log->durable_end}, gap;
    lmk_status status = lmk_cursor_position(cursor, &rest.from, NULL);
    printf("%-10s at %" PRIu64 ":%-7" PRIu64, lmk_cursor_name(cursor), rest.from.segment,
           rest.from.offset);

    uint64_t bytes = 0, holes = 0;
    for (; lmk_cursor_unacked(cursor, rest, &gap, 1) == 1; rest.from = gap.to) {
        bytes += log_bytes_in(log, gap);
        holes += is_before(gap.to, rest.to);
    }
    if (status == LMK_EVICTED)
        puts("evicted");
    else
        printf("lag %7" PRIu64 " bytes, holes %" PRIu64 "\n", bytes, holes);
    return true;
}

void broker_print_lag(log_broker *self)
{
    lmk_set_each(self->cursors, print_cursor_lag, self);

    lmk_cursor_info slowest = {0};
    bool held = lmk_set_list(self->cursors, 0, &slowest, 1) == 1 &&
                is_before(slowest.pos, self->log.durable_end);
    const lmk_pos floor = lmk_set_floor(self->cursors), end = self->log.durable_end;
    printf("The log ends at %" PRIu64 ":%" PRIu64 ". The floor is at %" PRIu64 ":%" PRIu64
           ", held by %s.\n",
           end.segment, end.offset, floor.segment, floor.offset,
           held ? lmk_cursor_name(slowest.cursor) : "nobody");
    lmk_cursor_release(slowest.cursor);
}
