/*
 * One node: a cache, a heartbeat that owns its transactions, and a candidacy for leader. A single
 * event loop steps the poller and the session, and does the node's work in between.
 */
#include "board.h"
#include "catalog.h"
#include "database.h"

#include <lowmark/lease.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LEASE_TIMEOUT (1500 * MILLISECOND)
#define STORE_TIMEOUT (250 * MILLISECOND) /* short, since this thread also renews the leases */
#define POLL_INTERVAL (20 * MILLISECOND)
#define RETENTION (400 * MILLISECOND)
#define DUTY_INTERVAL (50 * MILLISECOND)
#define WORK_INTERVAL (4 * MILLISECOND)
#define CACHE_LIFETIME (3600000 * MILLISECOND) /* so that expiry hides no missed eviction */

enum {
    DROP_DELAY = 8
};

struct drop_event {
    unsigned name;
    uint32_t id;
};

struct node {
    struct board *board;
    struct node_report *report;
    int index;
    unsigned seed;
    struct connection connection;
    lmk_poller *poller;
    lmk_session *session;
    lmk_lease *heartbeat, *leadership;
    struct cache cache;
    struct drop_event late_drops[DROP_DELAY];
    unsigned drops_seen;
    uint32_t made_id;
    int64_t duties_at, audit_began_at;
};

static void must(lmk_status status, const char *what)
{
    if (status != LMK_OK) {
        fprintf(stderr, "cluster: cannot %s: %s\n", what, lmk_status_text(status));
        _Exit(1);
    }
}

static unsigned pick(struct node *node, unsigned bound)
{
    return (unsigned)rand_r(&node->seed) % bound;
}

static bool takes_fault(const struct node *node, enum fault fault)
{
    if (!atomic_compare_exchange_strong(&node->board->fault, &fault, FAULT_NONE))
        return false;
    node->board->victim = node->index;
    return true;
}

/* ---- Leases ---- */

static bool leads(void *context)
{
    lmk_op fence;
    return lmk_lease_fence(((struct node *)context)->leadership, lmk_now(), &fence) == LMK_OK;
}

static bool is_granted(const lmk_lease_notice *notice)
{
    return notice->state == LMK_LEASE_HELD || notice->state == LMK_LEASE_SUSPECT;
}

static void on_leadership(void *context, lmk_lease *lease, const lmk_lease_notice *notice)
{
    (void)lease;
    const struct node *node = context;
    uint64_t highest = node->board->highest_token;
    while (notice->token > highest &&
           !atomic_compare_exchange_weak(&node->board->highest_token, &highest, notice->token))
        continue;
    node->board->elections += notice->token > highest;
    node->report->leads = is_granted(notice);
}

static void on_heartbeat(void *context, lmk_lease *lease, const lmk_lease_notice *notice)
{
    const struct node *node = context;
    if (lease == node->heartbeat)
        node->report->beats = is_granted(notice);
}

static lmk_lease *open_lease(struct node *node, const char *key,
                             void (*on_change)(void *, lmk_lease *, const lmk_lease_notice *))
{
    const lmk_lease_options options = {
        .size = sizeof options, .context = node, .on_change = on_change};
    lmk_lease *lease;
    must(lmk_lease_open(node->session, (lmk_bytes){key, strlen(key)}, &options, &lease),
         "open a lease");
    return lease;
}

static void restart_heartbeat(struct node *node)
{
    char key[32];
    snprintf(key, sizeof key, "node/%d", node->index);
    lmk_lease_close(node->heartbeat);
    node->report->beats = false;
    node->heartbeat = open_lease(node, key, on_heartbeat);
}

/* ---- Every node's work ---- */

static uint32_t make_table(void *context)
{
    struct node *node = context;
    if (leads(node) && takes_fault(node, FAULT_KILL_LEADER))
        raise(SIGKILL);
    node->made_id = ++node->board->last_id;
    return node->made_id < TABLES_MAX ? node->made_id : 0;
}

static void create(struct node *node, unsigned name)
{
    lmk_op fence;
    bool stranded;
    if (lmk_lease_fence(node->heartbeat, lmk_now(), &fence) != LMK_OK)
        return;
    if (catalog_create(node->connection.store, table_name(name).text, &fence, make_table, node,
                       &stranded) == LMK_OK) {
        /* Another node may have dropped it already. */
        unsigned char unknown = FATE_UNKNOWN;
        atomic_compare_exchange_strong(&node->board->fates[node->made_id], &unknown, FATE_LIVE);
        node->report->creates++;
    }
    /* End the lease that owns the unfinished transaction, so that the leader rolls it back. */
    if (stranded)
        restart_heartbeat(node);
}

/* Imitates late drop events: queues this one, and handles the one from DROP_DELAY drops ago. */
static void drop_late(struct node *node, struct drop_event newest)
{
    struct drop_event *slot = &node->late_drops[node->drops_seen++ % DROP_DELAY], event = *slot;
    *slot = newest;
    if (!event.id)
        return;
    const lmk_status status =
        catalog_drop(node->connection.store, table_name(event.name).text, event.id);
    if (status == LMK_OK || status == LMK_UNKNOWN)
        node->board->fates[event.id] = FATE_DROPPED;
    node->board->drops += status == LMK_OK;
    node->board->stale_drops_skipped += status == LMK_CHANGED;
}

static void work(struct node *node, int64_t now)
{
    const unsigned name = pick(node, NAMES), other = (name + 1 + pick(node, NAMES - 1)) % NAMES;
    struct cache_entry *entry;
    const lmk_status status = cache_get(&node->cache, table_name(name).text, now, &entry);
    const uint32_t id = status == LMK_OK ? catalog_id(&entry->record) : 0;
    if (status == LMK_NOT_FOUND)
        create(node, name);
    else if (id && pick(node, 2))
        drop_late(node, (struct drop_event){name, id});
    else if (id)
        node->board->renames += catalog_rename(node->connection.store, table_name(name).text,
                                               &entry->record, table_name(other).text) == LMK_OK;
    cache_entry_release(entry);
}

/* ---- The leader's duties; its poller also prunes the log ---- */

/* Returns false if the store neither accepted nor refused the write. */
static bool write_as_leader(struct node *node, lmk_op fence)
{
    const lmk_op ops[] = {fence,
                          {.kind = LMK_OP_PUT,
                           .key = {"checkpoint", strlen("checkpoint")},
                           .expected = LMK_ANY_VERSION,
                           .value = {&fence.expected, sizeof fence.expected}}};
    const bool is_superseded = node->board->highest_token > fence.expected;
    const lmk_status status = lmk_store_commit(node->connection.store, ops, 2, NULL, NULL);
    node->board->fenced_writes += status == LMK_OK;
    node->board->stale_writes_accepted += is_superseded && status == LMK_OK;
    node->board->stale_writes_refused += is_superseded && status == LMK_CHANGED;
    return status == LMK_OK || status == LMK_CHANGED;
}

static void lead(struct node *node, int64_t now)
{
    lmk_op fence;
    if (now < node->duties_at || lmk_lease_fence(node->leadership, now, &fence) != LMK_OK)
        return;
    node->duties_at = now + DUTY_INTERVAL;
    for (unsigned name = 0; name < NAMES; name++)
        node->board->recoveries +=
            catalog_recover(node->connection.store, table_name(name).text, &fence) == LMK_OK;
    lmk_batch bounds;
    if (lmk_log_read(node->connection.log, (lmk_pos){0, 0}, 0, &bounds, NULL) == LMK_OK)
        node->board->log_floor = bounds.floor.offset;

    /* Pause at the worst moment: after checking the lease, and before writing. */
    const bool pauses = takes_fault(node, FAULT_PAUSE_LEADER);
    if (pauses)
        raise(SIGSTOP);
    while (!write_as_leader(node, fence) && pauses)
        continue;
}

/* ---- Obeying the supervisor ---- */

/* Compares the cache with the store, and fills it for the next fault. False means try again. */
static bool audit(struct node *node, const lmk_poller_stats *stats, int64_t now)
{
    if (stats->caught_up_at <= node->audit_began_at || !lmk_listener_ticket(node->cache.listener))
        return false;
    for (unsigned index = 0; index < NAMES; index++) {
        const struct name name = table_name(index);
        struct cache_entry *entry;
        lmk_record stored;
        const lmk_status status = lmk_store_get(
            node->connection.store, (lmk_bytes){name.text, strlen(name.text)}, &stored, NULL);
        const uint64_t version = stored.version;
        lmk_record_release(&stored);
        const lmk_status cached = cache_get(&node->cache, name.text, now, &entry);
        const bool is_equal = version == (entry ? entry->record.version : LMK_ABSENT);
        node->board->cached_entries_checked += entry && entry->expires_at < now + CACHE_LIFETIME;
        cache_entry_release(entry);
        if ((status != LMK_OK && status != LMK_NOT_FOUND) ||
            (cached != LMK_OK && cached != LMK_NOT_FOUND))
            return false;
        node->board->stale_cache_entries += !is_equal;
    }
    return true;
}

static void obey(struct node *node, enum mode mode, int64_t now)
{
    lmk_poller_stats stats = {.size = sizeof stats};
    must(lmk_poller_get_stats(node->poller, &stats), "read the poller's position");
    node->report->position = stats.next.offset;
    node->report->resets_after_failure = node->cache.resets_after_failure;
    node->report->resets_after_pruning = node->cache.resets_after_pruning;

    if (mode == MODE_WORK) {
        if (takes_fault(node, FAULT_BREAK_LISTENER)) {
            node->cache.failing_evictions = 1;
            node->cache.failing_resets = 2;
        }
        work(node, now);
        lead(node, lmk_now());
    }
    if (mode == MODE_AUDIT && !node->audit_began_at)
        node->audit_began_at = lmk_now();
    if (mode == MODE_AUDIT && node->report->mode != mode && !audit(node, &stats, now))
        return;
    node->audit_began_at = 0;
    node->report->mode = mode;
}

static void report_failure(void *context, lmk_status status, const char *message)
{
    (void)status;
    if (getenv("VERBOSE"))
        fprintf(stderr, "    node %d: %s\n", ((struct node *)context)->index, message);
}

static void start(struct node *node)
{
    const lmk_poller_options polling = {.size = sizeof polling,
                                        .interval_ns = POLL_INTERVAL,
                                        .retention_ns = RETENTION,
                                        .prune_interval_ns = RETENTION / 4,
                                        .context = node,
                                        .may_prune = leads,
                                        .report = report_failure};
    /* With so short a timeout, a busy machine can look like an outage. */
    while (!database_connect(&node->connection, STORE_TIMEOUT) ||
           lmk_poller_create(node->connection.log, &polling, &node->poller, NULL) != LMK_OK) {
        database_disconnect(&node->connection);
        nanosleep(&(struct timespec){.tv_nsec = STORE_TIMEOUT}, NULL);
    }
    must(cache_open(&node->cache, node->connection.store, node->poller, CACHE_LIFETIME),
         "open the cache");
    const lmk_session_options session = {.size = sizeof session,
                                         .timeout_ns = LEASE_TIMEOUT,
                                         .context = node,
                                         .report = report_failure};
    must(lmk_session_create(node->connection.store, &session, &node->session), "start a session");
    restart_heartbeat(node);
    node->leadership = open_lease(node, "leader", on_leadership);
}

int node_main(struct board *board, int index)
{
    struct node node = {.board = board,
                        .report = &board->nodes[index],
                        .index = index,
                        .seed = (unsigned)index + 1};
    start(&node);

    /* This loop steps more often than `next` asks for, so it needs no timer or wake hook. */
    for (enum mode mode; (mode = board->mode) != MODE_QUIT;) {
        int64_t next;
        must(lmk_session_step(node.session, lmk_now(), &next), "step the session");
        must(lmk_poller_step(node.poller, lmk_now(), &next), "step the poller");
        obey(&node, mode, lmk_now());
        nanosleep(&(struct timespec){.tv_nsec = WORK_INTERVAL}, NULL);
    }

    lmk_session_destroy(node.session);
    cache_close(&node.cache);
    lmk_poller_destroy(node.poller);
    database_disconnect(&node.connection);
    return 0;
}
