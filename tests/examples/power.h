/*
 * Simulates power failures in one directory. The program is linked with --wrap=fsync, so that this
 * file learns what was synced. That record is shared with forked children, and survives their
 * death.
 */
#ifndef TESTS_EXAMPLES_POWER_H
#define TESTS_EXAMPLES_POWER_H

#include <stdint.h>

/* How long a sync takes. */
#define POWER_SYNC_MICROSECONDS 200

/* The directory, relative to the current one. */
#define POWERED_DIRECTORY "data"

typedef struct power_losses {
    uint64_t tails, names;
} power_losses;

/* Creates the directory. Call it before forking. */
void power_setup(void);

/* Has the kernel send this process SIGKILL that long after it begins its nth sync, from 1. */
void power_kill_after(uint32_t nth_sync, uint32_t microseconds);

/* No sync of this process completes between these two calls. */
void power_hold_syncs(void);
void power_release_syncs(void);

/*
 * Each name that was created, replaced or deleted since the directory's last sync may go back to
 * what it was. Each file's unsynced tail is cut at a random byte, and may be filled with zeros.
 * Adds to `losses`. No other process may be using the directory.
 */
void power_fail(uint64_t *random, power_losses *losses);

#endif
