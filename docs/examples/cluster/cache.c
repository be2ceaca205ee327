#include "cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cache_entry_release(struct cache_entry *entry)
{
    if (entry && atomic_fetch_sub(&entry->references, 1) == 1) {
        lmk_record_release(&entry->record);
        free(entry);
    }
}

static bool is_at_or_below(const char *key, lmk_bytes path)
{
    return strncmp(key, path.data, path.length) == 0 &&
           (key[path.length] == '\0' || key[path.length] == '/');
}

static void evict(struct cache *cache, lmk_bytes path)
{
    pthread_mutex_lock(&cache->lock);
    for (struct cache_entry **link = &cache->entries, *entry; (entry = *link) != NULL;) {
        if (is_at_or_below(entry->key, path)) {
            *link = entry->next;
            cache_entry_release(entry);
        } else {
            link = &entry->next;
        }
    }
    pthread_mutex_unlock(&cache->lock);
}

static void evict_all(void *context)
{
    evict(context, (lmk_bytes){CATALOG_PREFIX, strlen(CATALOG_PREFIX) - 1});
}

static bool is_catalog_key(lmk_bytes key)
{
    return key.length > strlen(CATALOG_PREFIX) &&
           memcmp(key.data, CATALOG_PREFIX, strlen(CATALOG_PREFIX)) == 0 &&
           !memchr(key.data, '\0', key.length);
}

static bool fails_on_purpose(atomic_uint *failures, lmk_error *error)
{
    if (atomic_load(failures) == 0)
        return false;
    atomic_fetch_sub(failures, 1);
    snprintf(error->message, sizeof error->message, "failing on purpose");
    return true;
}

/* This node's own changes are evicted like any other: that is never wrong. */
static lmk_status apply(void *context, const lmk_row *rows, size_t count, lmk_error *error)
{
    struct cache *cache = context;
    for (size_t i = 0; i < count; i++) {
        if (!is_catalog_key(rows[i].key))
            continue;
        if (fails_on_purpose(&cache->failing_evictions, error))
            return LMK_FAILED;
        evict(cache, rows[i].key);
    }
    return LMK_OK;
}

static lmk_status reset(void *context, lmk_status why, lmk_error *error)
{
    struct cache *cache = context;
    if (fails_on_purpose(&cache->failing_resets, error))
        return LMK_FAILED;
    evict_all(cache);
    atomic_fetch_add(
        why == LMK_BELOW_FLOOR ? &cache->resets_after_pruning : &cache->resets_after_failure, 1);
    return LMK_OK;
}

lmk_status cache_open(struct cache *cache, const lmk_store *store, lmk_poller *poller,
                      int64_t lifetime_ns)
{
    *cache = (struct cache){
        .store = store, .lifetime_ns = lifetime_ns, .lock = PTHREAD_MUTEX_INITIALIZER};
    const lmk_listener_options options = {.size = sizeof options,
                                          .name = "cache",
                                          .context = cache,
                                          .apply = apply,
                                          .reset = reset,
                                          .release = evict_all};
    return lmk_poller_listen(poller, &options, &cache->listener);
}

void cache_close(struct cache *cache)
{
    lmk_listener_close(cache->listener);
    pthread_mutex_destroy(&cache->lock);
}

/* Call with the lock held. Returns the link to the key's entry, or the list's last link. */
static struct cache_entry **find(struct cache *cache, const char *key)
{
    struct cache_entry **link = &cache->entries;
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

/* Reading does not put off expiry, or an entry in constant use could stay stale for ever. */
static struct cache_entry *look_up(struct cache *cache, const char *key, int64_t now)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_entry *entry = *find(cache, key);
    if (entry && now < entry->expires_at)
        atomic_fetch_add(&entry->references, 1);
    else
        entry = NULL;
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

/* If the ticket has changed, the key may have been evicted during the load, so do not cache it. */
static void keep(struct cache *cache, struct cache_entry *entry, uint64_t ticket)
{
    pthread_mutex_lock(&cache->lock);
    if (lmk_listener_ticket(cache->listener) == ticket) {
        struct cache_entry **link = find(cache, entry->key), *old = *link;
        entry->next = old ? old->next : NULL;
        atomic_fetch_add(&entry->references, 1);
        *link = entry;
        cache_entry_release(old);
    }
    pthread_mutex_unlock(&cache->lock);
}

lmk_status cache_get(struct cache *cache, const char *key, int64_t now, struct cache_entry **entry)
{
    const lmk_bytes bytes = {key, strlen(key)};
    const uint64_t ticket = lmk_listener_ticket(cache->listener);
    *entry = ticket ? look_up(cache, key, now) : NULL;
    if (*entry)
        return LMK_OK;
    if (!is_catalog_key(bytes))
        return LMK_INVALID;

    struct cache_entry *loaded = malloc(sizeof *loaded + bytes.length + 1);
    if (!loaded)
        return LMK_NO_MEMORY;
    *loaded = (struct cache_entry){.references = 1, .expires_at = now + cache->lifetime_ns};
    memcpy(loaded->key, key, bytes.length + 1);
    const lmk_status status = lmk_store_get(cache->store, bytes, &loaded->record, NULL);
    if (status != LMK_OK) {
        free(loaded);
        return status;
    }
    if (ticket)
        keep(cache, loaded, ticket);
    *entry = loaded;
    return LMK_OK;
}
