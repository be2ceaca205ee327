/*
 * Everything that lowmark does for the broker is in this file.
 *
 * A subscription has a cursor in each of two sets. `acked` says what it may still ask for, and so
 * decides what stays on disk. `read` says what it will ask for next, and so decides what stays in
 * the cache. The acked cursor is never ahead of the read one, and always moves back first.
 */
#include "broker.h"

#include "cache.h"
#include "segments.h"
#include "support.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    PUBLISH_EVERY = 256,            /* entries */
    PATIENCE_NS = 250 * 1000 * 1000 /* how long a subscriber may hold the writer back */
};

struct log_broker {
    lmk_set *acked, *read;
    const char *directory;
    entry_cache *cache;
    broker_stats stats;

    /* The writer's own. */
    segment_file output;
    lmk_pos end;
    uint64_t oldest_segment;

    pthread_mutex_t lock; /* for head and sealed */
    pthread_cond_t published;
    lmk_pos head;
    bool sealed;
};

struct subscription {
    log_broker *broker;
    lmk_cursor *acked, *read;
    lmk_pos next, known_head;
    segment_file input;
};

static bool before(lmk_pos a, lmk_pos b)
{
    return lmk_pos_compare(a, b) < 0;
}

/* ---- Retention ---- */

static void delete_segments_before(log_broker *self, uint64_t segment)
{
    for (; self->oldest_segment < segment; self->oldest_segment++) {
        self->stats.disk_bytes -= segment_delete(self->directory, self->oldest_segment);
        self->stats.segments_deleted++;
    }
}

/*
 * Only the floor authorises deleting. "Slowest" would not: a subscriber could join or rewind behind
 * it before the files were gone, whereas no cursor can get below the floor.
 */
static void trim(log_broker *self)
{
    lmk_pos floor = lmk_set_raise_floor(self->acked, broker_head(self));
    delete_segments_before(self, floor.segment);

    /* Whoever reads below the floor has been evicted, and must not pin the cache either. */
    lmk_set_evict_before(self->read, floor);
}

/* Makes room for a new segment. It loops because a rewind can come between a wait and a trim. */
static void make_room(log_broker *self)
{
    trim(self);
    while (self->end.segment - self->oldest_segment >= QUOTA_SEGMENTS) {
        lmk_pos needed = {self->oldest_segment + 1, 0};
        self->stats.writer_waits++;
        if (lmk_set_wait_reached(self->acked, needed, PATIENCE_NS) == LMK_TIMEOUT)
            self->stats.evictions += lmk_set_evict_before(self->acked, needed);
        trim(self);
    }
}

/* ---- Writing ---- */

log_broker *broker_create(const char *directory)
{
    log_broker *self = allocate(sizeof *self);
    must(lmk_set_create(NULL, &self->acked));
    must(lmk_set_create(NULL, &self->read));
    self->directory = self->output.directory = directory;
    self->cache = cache_create();
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->published, NULL);
    return self;
}

void broker_destroy(log_broker *self)
{
    segment_close(&self->output);
    delete_segments_before(self, self->end.segment + (self->end.offset > 0));
    lmk_set_destroy(self->acked);
    lmk_set_destroy(self->read);
    cache_destroy(self->cache);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->published);
    free(self);
}

static void publish(log_broker *self, bool sealed)
{
    segment_flush(&self->output);
    pthread_mutex_lock(&self->lock);
    self->head = self->end;
    self->sealed = sealed;
    pthread_cond_broadcast(&self->published);
    pthread_mutex_unlock(&self->lock);
}

void broker_append(log_broker *self, log_entry *entry)
{
    lmk_pos at = self->end;
    if (at.offset == 0)
        make_room(self);
    entry->checksum = entry_checksum(entry, at);
    segment_write(&self->output, at, entry);
    cache_put(self->cache, at, entry);
    self->end = entry_end(entry, at);

    self->stats.disk_bytes += entry_size(entry);
    uint64_t on_disk = self->stats.disk_bytes;
    if (on_disk > self->stats.peak_disk_bytes)
        self->stats.peak_disk_bytes = on_disk;
    if (++self->stats.entries % PUBLISH_EVERY == 0 || self->end.offset == 0)
        publish(self, false);
}

void broker_seal(log_broker *self)
{
    publish(self, true);
}

lmk_pos broker_head(log_broker *self)
{
    pthread_mutex_lock(&self->lock);
    lmk_pos head = self->head;
    pthread_mutex_unlock(&self->lock);
    return head;
}

bool broker_is_sealed(log_broker *self)
{
    pthread_mutex_lock(&self->lock);
    bool sealed = self->sealed;
    pthread_mutex_unlock(&self->lock);
    return sealed;
}

const broker_stats *broker_get_stats(const log_broker *self)
{
    return &self->stats;
}

/* ---- Joining, rewinding and leaving ---- */

/* The writer may evict a cursor at any moment, so that status is never an error. */
static bool evicted(lmk_status status)
{
    if (status != LMK_EVICTED)
        must(status);
    return status == LMK_EVICTED;
}

static void read_from(subscription *self, lmk_pos from)
{
    must(lmk_cursor_rejoin(self->read, from, &self->next));
}

/* Rejoin lands on the floor if `from` is below it, in one step that no trim can overtake. */
static void resume(subscription *self, lmk_pos from)
{
    lmk_pos landed;
    must(lmk_cursor_rejoin(self->acked, from, &landed));
    read_from(self, landed);
}

subscription *subscription_join(log_broker *broker, const char *name, lmk_pos from)
{
    subscription *self = allocate(sizeof *self);
    self->broker = broker;
    self->input.directory = broker->directory;
    must(lmk_set_add(broker->acked, name, NULL, NULL, &self->acked));
    must(lmk_set_add(broker->read, name, NULL, NULL, &self->read));
    resume(self, from);
    return self;
}

void subscription_leave(subscription *self)
{
    must(lmk_cursor_remove(self->read));
    must(lmk_cursor_remove(self->acked));
    lmk_cursor_release(self->read);
    lmk_cursor_release(self->acked);
    segment_close(&self->input);
    free(self);
}

/* A seek, because a rejoin would hide an eviction. It is refused if the floor rose meanwhile. */
void subscription_rewind(subscription *self)
{
    lmk_pos oldest;
    lmk_status status;
    do {
        oldest = lmk_set_floor(self->broker->acked);
        status = lmk_cursor_seek(self->acked, oldest);
    } while (status == LMK_BELOW_FLOOR);
    if (!evicted(status))
        read_from(self, oldest);
}

bool subscription_is_evicted(const subscription *self)
{
    lmk_pos unused;
    return evicted(lmk_cursor_position(self->acked, &unused, NULL));
}

void subscription_rejoin(subscription *self)
{
    lmk_pos stopped;
    (void)evicted(lmk_cursor_position(self->acked, &stopped, NULL));
    resume(self, stopped);
}

/* ---- Reading ---- */

static bool wait_for_entry(subscription *self)
{
    if (before(self->next, self->known_head))
        return true;
    log_broker *broker = self->broker;
    pthread_mutex_lock(&broker->lock);
    while (!before(self->next, broker->head) && !broker->sealed)
        pthread_cond_wait(&broker->published, &broker->lock);
    self->known_head = broker->head;
    pthread_mutex_unlock(&broker->lock);
    return before(self->next, self->known_head);
}

/* False if the entry's segment is gone. */
static bool fetch(subscription *self, log_entry *entry)
{
    log_broker *broker = self->broker;
    if (cache_get(broker->cache, self->next, entry)) {
        broker->stats.cache_hits++;
        return true;
    }
    broker->stats.cache_misses++;
    if (!segment_read(&self->input, self->next, entry))
        return false;

    /* The rank counts this cursor and all at or behind it: the reads to come of this entry. */
    if (lmk_cursor_rank(self->read) > 1)
        cache_put(broker->cache, self->next, entry);
    return true;
}

read_result subscription_read(subscription *self, log_entry *entry, lmk_pos *at)
{
    log_broker *broker = self->broker;
    if (!wait_for_entry(self))
        return READ_END;

    /* Eviction comes before deletion, so asking afterwards tells it from a file that was lost. */
    bool fetched = fetch(self, entry);
    if (subscription_is_evicted(self))
        return READ_EVICTED;
    if (!fetched)
        fail("%s: segment %" PRIu64 " is missing", broker->directory, self->next.segment);

    *at = self->next;
    self->next = entry_end(entry, *at);
    if (evicted(lmk_cursor_advance(self->read, self->next)))
        return READ_EVICTED;

    /* Of the readers that pass an entry at once, at least the last sees a count of 0. */
    if (lmk_set_count_at_or_before(broker->read, *at) == 0 && cache_drop(broker->cache, *at))
        broker->stats.cache_drops++;
    return READ_ENTRY;
}

void subscription_acknowledge(subscription *self)
{
    /* The next read reports an eviction. */
    (void)evicted(lmk_cursor_advance(self->acked, self->next));
}
