/*
 * A read-through cache of a store's catalog, kept right by a listener. Any thread may use it.
 *
 * Keys are paths such as "catalog/sales.eu/orders". A change to one evicts it and all below it.
 * Absence is never cached, so creating an entry needs no log row.
 */
#ifndef CLUSTER_CACHE_H
#define CLUSTER_CACHE_H

#include <lowmark/poller.h>
#include <pthread.h>
#include <stdatomic.h>

#define CATALOG_PREFIX "catalog/"

/* Stays valid, even if evicted, until it is given to cache_entry_release. */
struct cache_entry {
    struct cache_entry *next;
    atomic_uint references;
    int64_t expires_at;
    lmk_record record;
    char key[];
};

struct cache {
    const lmk_store *store;
    int64_t lifetime_ns;
    lmk_listener *listener;
    pthread_mutex_t lock;
    struct cache_entry *entries;

    /* For the demo and tests: how many evictions and resets to fail, and counts of resets. */
    atomic_uint failing_evictions, failing_resets, resets_after_failure, resets_after_pruning;
};

lmk_status cache_open(struct cache *cache, const lmk_store *store, lmk_poller *poller,
                      int64_t lifetime_ns);
void cache_close(struct cache *cache);

/* LMK_OK, LMK_NOT_FOUND or the store's error. */
lmk_status cache_get(struct cache *cache, const char *key, int64_t now, struct cache_entry **entry);
void cache_entry_release(struct cache_entry *entry);

#endif
