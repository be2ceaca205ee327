/*
 * Usage, in an empty directory: kills COUNT SEED
 *
 * Runs the log broker's own main in a child, kills it at a random moment, and restarts it on the
 * same files, COUNT times. About half of the kills are followed by a power failure. The seed fixes
 * those choices but not the kernel's schedule, so a failure may not repeat.
 */
#include "logbroker/entry.h"
#include "logbroker/support.h"
#include "power.h"
#include "support/random.h"
#include "witness.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CLOCK_SPEED = 10,   /* so that short runs reach checkpoints and evictions */
    STARTUP_SYNCS = 12, /* about how many it takes to recover and deliver the first entries */
    MOST_SYNCS = 120,
    INPUT_LINES = 700
};

int __real_main(int argc, char **argv);
double __real_now_seconds(void);
int __real_poll(struct pollfd *events, nfds_t count, int timeout_ms);

double __wrap_now_seconds(void)
{
    return CLOCK_SPEED * __real_now_seconds();
}

int __wrap_poll(struct pollfd *events, nfds_t count, int timeout_ms)
{
    return __real_poll(events, count, timeout_ms / CLOCK_SPEED);
}

static void write_input(void)
{
    FILE *input = fopen("input", "w");
    check(input != NULL, "input");
    for (int line = 0; line < INPUT_LINES; line++)
        fprintf(input, "%*d\n", (int)(WITNESS_ENTRY_BYTES - ENTRY_HEADER_BYTES - 1), line);
    check(fclose(input) == 0, "input");
}

static pid_t start_broker(char *seconds)
{
    const pid_t child = fork();
    check(child >= 0, "fork");
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    check(freopen("/dev/null", "w", stdout) != NULL, "/dev/null");
    exit(__real_main(4, (char *[]){"logbroker", "input", seconds, POWERED_DIRECTORY, NULL}));
}

/* The moment is counted in syncs, so that a busy machine gets as far as an idle one. */
static void run_and_kill(uint64_t *random)
{
    const uint32_t span = random_below(random, 4) == 0 ? STARTUP_SYNCS : MOST_SYNCS;
    const uint64_t moment = power_syncs_begun() + random_below(random, span);
    const pid_t child = start_broker("1000000");
    int status = 0;
    while (power_syncs_begun() < moment) {
        if (waitpid(child, &status, WNOHANG) != 0)
            fail("the broker ended by itself, with wait status %d", status);
        usleep(100);
    }
    usleep((useconds_t)random_below(random, 1000));
    check(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child, "kill");
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        fail("the broker ended by itself, with wait status %d", status);
}

static void run_to_end(void)
{
    int status;
    if (waitpid(start_broker("0"), &status, 0) < 0 || status != 0)
        fail("the last run failed");
}

int __wrap_main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage: kills COUNT SEED");
    const uint64_t kills = strtoull(argv[1], NULL, 10);
    uint64_t random = strtoull(argv[2], NULL, 10), failures = 0;
    power_losses losses = {0};
    write_input();
    power_setup();
    witness_setup();

    for (uint64_t round = 0; round < kills; round++) {
        run_and_kill(&random);
        if (random_below(&random, 2) == 0) {
            power_fail(&random, &losses);
            failures++;
        }
        witness_judge(POWERED_DIRECTORY, false);
    }
    run_to_end();
    power_fail(&random, &losses);
    const witness_totals totals = witness_judge(POWERED_DIRECTORY, true);

    printf("%" PRIu64 " kills, %" PRIu64 " power failures, %" PRIu64 " tails cut, %" PRIu64
           " names undone, %" PRIu64 " restarts with holes, %" PRIu64 " evictions, %" PRIu64
           " durable entries\n",
           kills, failures, losses.tails, losses.names, totals.restarts_with_holes,
           totals.evictions, totals.durable_entries);
    return 0;
}
