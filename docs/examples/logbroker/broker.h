/* A log with one writer and any number of subscriptions, each used by one thread at a time. */
#ifndef LOGBROKER_BROKER_H
#define LOGBROKER_BROKER_H

#include "entry.h"

/* The most segments on disk. */
#define QUOTA_SEGMENTS 8

typedef struct log_broker log_broker;
typedef struct subscription subscription;

typedef struct broker_stats {
    _Atomic uint64_t entries, cache_hits, cache_misses, cache_drops;
    _Atomic uint64_t disk_bytes, peak_disk_bytes, segments_deleted, writer_waits, evictions;
} broker_stats;

typedef enum read_result {
    READ_ENTRY,
    READ_EVICTED, /* entries may have been lost; subscription_rejoin goes on */
    READ_END      /* the log is sealed, and all of it was read */
} read_result;

/* The directory must be empty, and its name must outlive the broker. */
log_broker *broker_create(const char *directory);

/* Deletes the remaining segments. Every subscription must have left. */
void broker_destroy(log_broker *self);

/* For the writer. append sets the checksum, and waits while the disk is at its quota. */
void broker_append(log_broker *self, log_entry *entry);
void broker_seal(log_broker *self);

/* For any thread. The head is the end of what can be read. */
lmk_pos broker_head(log_broker *self);
bool broker_is_sealed(log_broker *self);
const broker_stats *broker_get_stats(const log_broker *self);

/* Starts at an entry's position, or at the oldest entry kept if that one is gone. */
subscription *subscription_join(log_broker *broker, const char *name, lmk_pos from);
void subscription_leave(subscription *self);

/* Waits for the next entry, and gives it with its position. */
read_result subscription_read(subscription *self, log_entry *entry, lmk_pos *at);

/* Lets all that was read be deleted. */
void subscription_acknowledge(subscription *self);

/* Goes back to the oldest entry kept. Does nothing after an eviction. */
void subscription_rewind(subscription *self);

bool subscription_is_evicted(const subscription *self);

/* Accepts an eviction, and goes on from the oldest unacknowledged entry that is still kept. */
void subscription_rejoin(subscription *self);

#endif
