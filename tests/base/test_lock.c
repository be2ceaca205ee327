#include "base/lock.h"
#include "support/harness.h"
#include "support/probes.h"

static void take_and_release(void *lock)
{
    lock_acquire(lock);
    lock_release(lock);
}

/* As when the holder stalls between its test for sleepers and its release. */
TEST(lock, a_long_sleeper_finds_it_free_without_a_signal)
{
    write_lock lock = {0};
    lock_acquire(&lock);
    actor sleeper;
    REQUIRE(actor_start(&sleeper, take_and_release, &lock, PROBE_LOCK_BLOCKED, 0));
    actor_release(&sleeper);
    nanosleep(&(struct timespec){1, 300000000}, NULL);
    CHECK(!sleeper.finished);
    spin_unlock(&lock.held);
    actor_join(&sleeper);
    CHECK(sleeper.finished);
}
