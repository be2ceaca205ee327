/*
 * The supervisor: starts three nodes on one catalog, puts them through four faults, and audits them
 * after each. It waits for conditions rather than for fixed times, so it also passes on a slow
 * machine.
 *
 *     cluster [sqlite|postgres]      VERBOSE=1 shows the failures that the nodes are told of
 */
#include "board.h"
#include "catalog.h"
#include "database.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CREATES_BETWEEN_FAULTS = 30
};

static struct board *board;
static pid_t pids[NODES]; /* 0 once reaped */
static int paused = -1;
static int64_t began_at;
static volatile sig_atomic_t is_interrupted;

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%5.1f s  ", (double)(lmk_now() - began_at) / 1e9);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "cluster: FAILED: %s\n", what);
    for (int i = 0; i < NODES; i++)
        if (pids[i] > 0 && kill(pids[i], SIGKILL) == 0)
            waitpid(pids[i], NULL, 0);
    database_remove();
    exit(1);
}

/* ---- The nodes' processes ---- */

static void start_node(int index)
{
    const pid_t supervisor = getpid();
    board->nodes[index].leads = false;
    pids[index] = fork();
    require(pids[index] >= 0, "a node could not be started");
    if (pids[index] > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    exit(getppid() == supervisor ? node_main(board, index) : 1);
}

/* Notes which nodes have stopped or ended. Only an order may cause either. */
static void watch_nodes(void)
{
    for (int i = 0, status; i < NODES; i++) {
        if (!pids[i] || waitpid(pids[i], &status, WNOHANG | WUNTRACED) <= 0)
            continue;
        if (WIFSTOPPED(status)) {
            paused = i == board->victim ? i : paused;
            continue;
        }
        pids[i] = 0;
        require(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL && i == board->victim
                                    : WEXITSTATUS(status) == 0 && board->mode == MODE_QUIT,
                "a node ended by itself");
    }
}

static void keep_waiting(int64_t deadline, const char *condition)
{
    nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL);
    require(!is_interrupted, "interrupted");
    require(board->stale_writes_accepted == 0, "a write with a superseded token was accepted");
    require(lmk_now() < deadline, condition);
    watch_nodes();
}

#define AWAIT(condition)                                                                           \
    for (const int64_t deadline = lmk_now() + PATIENCE; !(condition);)                             \
    keep_waiting(deadline, "gave up waiting for " #condition)

static void set_mode(enum mode mode)
{
    board->mode = mode;
    for (int i = 0; i < NODES; i++)
        AWAIT(i == paused || board->nodes[i].mode == mode);
}

static void order(enum fault fault)
{
    board->victim = -1;
    board->fault = fault;
    AWAIT(board->victim >= 0);
}

/* Waits for a leader other than this node. */
static int await_leader(int but_not)
{
    int leader = 0;
    AWAIT((leader = (leader + 1) % NODES) != but_not && board->nodes[leader].leads);
    return leader;
}

static void work_a_while(void)
{
    unsigned goals[NODES];
    set_mode(MODE_WORK);
    for (int i = 0; i < NODES; i++)
        goals[i] = board->nodes[i].creates + CREATES_BETWEEN_FAULTS;
    for (int i = 0; i < NODES; i++)
        AWAIT(board->nodes[i].creates >= goals[i]);
}

/* ---- The audit ---- */

static bool has_every_live_table(void)
{
    struct connection connection;
    require(database_connect(&connection, PATIENCE), "the store could not be audited");
    uint32_t stored[NAMES];
    for (unsigned i = 0; i < NAMES; i++) {
        const struct name name = table_name(i);
        lmk_record record;
        const lmk_status status = lmk_store_get(
            connection.store, (lmk_bytes){name.text, strlen(name.text)}, &record, NULL);
        require(status == LMK_OK || status == LMK_NOT_FOUND, "the store could not be audited");
        stored[i] = catalog_id(&record);
        lmk_record_release(&record);
    }
    database_disconnect(&connection);

    for (uint32_t id = 1; id <= board->last_id && id < TABLES_MAX; id++) {
        unsigned copies = 0;
        for (unsigned i = 0; i < NAMES; i++)
            copies += stored[i] == id;
        if (board->fates[id] == FATE_LIVE && copies != 1)
            return false;
    }
    return true;
}

static void audit(void)
{
    set_mode(MODE_REST);
    set_mode(MODE_AUDIT);
    require(board->stale_cache_entries == 0, "a cache differs from the store");
    require(has_every_live_table(), "a live table was deleted or duplicated");
    require(board->stale_writes_accepted == 0, "a write with a superseded token was accepted");
    say("  audit: every cache equals the store, and every live table is there");
}

/* ---- The faults ---- */

static void kill_the_leader(void)
{
    const unsigned recoveries = board->recoveries;
    order(FAULT_KILL_LEADER);
    const int victim = board->victim;
    AWAIT(pids[victim] == 0);
    board->victim = -1;
    say("node %d, the leader, is killed in the middle of a transaction", victim);
    const int successor = await_leader(victim);
    AWAIT(board->recoveries > recoveries);
    say("  node %d takes over, and rolls that transaction back", successor);
    start_node(victim);
    say("  node %d starts again", victim);
    work_a_while();
}

static void pause_the_leader(void)
{
    const unsigned refused = board->stale_writes_refused;
    order(FAULT_PAUSE_LEADER);
    AWAIT(paused >= 0);
    const int victim = paused;
    const struct node_report *report = &board->nodes[victim];
    const unsigned resets = report->resets_after_pruning;
    say("node %d, the leader, is paused between checking its lease and writing", victim);
    const int successor = await_leader(victim);
    AWAIT(board->log_floor > report->position);
    say("  node %d takes over, and prunes rows that node %d has not read", successor, victim);

    /* Stop the writes, so that only a reset can remove the paused node's stale entries. */
    set_mode(MODE_REST);
    paused = -1;
    kill(pids[victim], SIGCONT);
    AWAIT(board->stale_writes_refused > refused && report->resets_after_pruning > resets);
    say("  node %d wakes: its write is refused, and its cache is reset", victim);
}

static void break_a_listener(void)
{
    order(FAULT_BREAK_LISTENER);
    const int victim = board->victim;
    say("node %d's listener fails an eviction, and then two resets", victim);
    AWAIT(board->nodes[victim].resets_after_failure > 0);
    say("  its cache is bypassed until the third reset succeeds");
}

static void restart_the_server(bool is_postgres)
{
    require(database_begin_outage(), "the outage could not begin");
    say(is_postgres ? "the server crashes" : "another program locks the database");
    for (int i = 0; i < NODES; i++)
        AWAIT(!board->nodes[i].beats && !board->nodes[i].leads);
    say("  every node stops believing in its leases");
    require(database_end_outage(), "the outage could not end");
    const int leader = await_leader(-1);
    say("  the %s, and node %d leads", is_postgres ? "server restarts" : "lock is released",
        leader);
    work_a_while();
}

static void summarise(void)
{
    unsigned creates = 0;
    for (int i = 0; i < NODES; i++)
        creates += board->nodes[i].creates;
    printf("\ntables          %u created, %u renamed, %u dropped, %u rolled back\n", creates,
           board->renames, board->drops, board->recoveries);
    printf("stale drops     %u skipped, and no live table deleted\n", board->stale_drops_skipped);
    printf(
        "leader's writes %u accepted in %u terms; of superseded ones, %u refused and %u accepted\n",
        board->fenced_writes, board->elections, board->stale_writes_refused,
        board->stale_writes_accepted);
    printf("cached entries  %u audited, %u stale\n", board->cached_entries_checked,
           board->stale_cache_entries);
}

static void note_interruption(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

int main(int argc, char **argv)
{
    const char *backend = argc > 1 ? argv[1] : "sqlite";
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGINT, note_interruption);
    signal(SIGTERM, note_interruption);
    began_at = lmk_now();
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(board != MAP_FAILED, "out of memory");
    board->victim = -1;
    require(database_create(backend), "there is no database");
    for (int i = 0; i < NODES; i++)
        start_node(i);
    const int leader = await_leader(-1);
    say("%d nodes share a catalog in %s, and node %d leads", NODES, backend, leader);

    work_a_while();
    kill_the_leader();
    audit();
    work_a_while();
    pause_the_leader();
    audit();
    work_a_while();
    break_a_listener();
    audit();
    work_a_while();
    restart_the_server(strcmp(backend, "postgres") == 0);
    audit();

    board->mode = MODE_QUIT;
    for (int i = 0; i < NODES; i++)
        AWAIT(pids[i] == 0);
    require(board->stale_drops_skipped > 0 && board->cached_entries_checked > 0,
            "the audits had nothing to check");
    database_remove();
    summarise();
    return 0;
}
