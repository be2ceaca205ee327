#include "cache.h"

#include "support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 32768,
    LARGEST_CACHED = 1024
};

typedef struct slot {
    pthread_mutex_t lock;
    lmk_pos at;
    void *copy; /* NULL: empty */
    size_t size;
} slot;

struct entry_cache {
    slot slots[SLOTS];
};

entry_cache *cache_create(void)
{
    entry_cache *self = allocate(sizeof *self);
    for (size_t i = 0; i < SLOTS; i++)
        pthread_mutex_init(&self->slots[i].lock, NULL);
    return self;
}

void cache_destroy(entry_cache *self)
{
    for (size_t i = 0; i < SLOTS; i++) {
        pthread_mutex_destroy(&self->slots[i].lock);
        free(self->slots[i].copy);
    }
    free(self);
}

static slot *lock_slot(entry_cache *self, lmk_pos at)
{
    slot *found = &self->slots[fnv1a(0, &at, sizeof at) % SLOTS];
    pthread_mutex_lock(&found->lock);
    return found;
}

static bool holds(const slot *found, lmk_pos at)
{
    return found->copy && lmk_pos_compare(found->at, at) == 0;
}

void cache_put(entry_cache *self, lmk_pos at, const log_entry *entry)
{
    size_t size = entry_size(entry);
    if (size > LARGEST_CACHED)
        return;
    slot *found = lock_slot(self, at);
    free(found->copy);
    found->copy = memcpy(allocate(size), entry, size);
    found->size = size;
    found->at = at;
    pthread_mutex_unlock(&found->lock);
}

bool cache_get(entry_cache *self, lmk_pos at, log_entry *entry)
{
    slot *found = lock_slot(self, at);
    bool held = holds(found, at);
    if (held)
        memcpy(entry, found->copy, found->size);
    pthread_mutex_unlock(&found->lock);
    return held;
}

bool cache_drop(entry_cache *self, lmk_pos at)
{
    slot *found = lock_slot(self, at);
    bool held = holds(found, at);
    if (held) {
        free(found->copy);
        found->copy = NULL;
    }
    pthread_mutex_unlock(&found->lock);
    return held;
}
