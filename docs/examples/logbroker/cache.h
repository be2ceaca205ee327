/* Copies of entries, by position. Thread-safe. It has no policy: the broker says what to keep. */
#ifndef LOGBROKER_CACHE_H
#define LOGBROKER_CACHE_H

#include "entry.h"

typedef struct entry_cache entry_cache;

entry_cache *cache_create(void);
void cache_destroy(entry_cache *self);

/* Memory is bounded: this may push another entry out, and ignores a large one. */
void cache_put(entry_cache *self, lmk_pos at, const log_entry *entry);

/* Both give false if the entry is not there. */
bool cache_get(entry_cache *self, lmk_pos at, log_entry *entry);
bool cache_drop(entry_cache *self, lmk_pos at);

#endif
