/* A listener as its poller sees it: the data of an anonymous cursor, freed with that cursor. */
#ifndef LOWMARK_POLLER_LISTENER_H
#define LOWMARK_POLLER_LISTENER_H

#include "driver/driver.h"

#include <lowmark/listener.h>
#include <lowmark/set.h>

/* Runs no callback, so the poller's lock may be held. */
lmk_status lmki_listener_add(lmk_set *set, lmk_pos at, const struct driver *driver,
                             const lmk_listener_options *options, lmk_listener **added);

/* The set's release_data. */
void lmki_listener_free(void *context, void *listener);

/* The rest are for the stepping thread, while it has a handle on the cursor. */

void lmki_listener_apply(lmk_listener *listener, const lmk_batch *batch);

/* Makes it unhealthy, and due for a reset. */
void lmki_listener_spoil(lmk_listener *listener, lmk_status why);

/* Resets it if that is due, and has it rejoin at `at`. Gives the time of its next reset. */
int64_t lmki_listener_heal(lmk_listener *listener, lmk_pos at, int64_t now, int64_t max_backoff);

#endif
