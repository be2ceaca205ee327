/*
 * Memory that the supervisor shares with the nodes, to give orders and to keep score. The nodes
 * coordinate through the store alone; this memory only serves to check them.
 */
#ifndef CLUSTER_BOARD_H
#define CLUSTER_BOARD_H

#include "cache.h"

#include <stdio.h>

enum {
    NODES = 3,
    NAMES = 24,
    TABLES_MAX = 1 << 20
};

enum mode {
    MODE_WORK,
    MODE_REST,  /* write nothing to the catalog */
    MODE_AUDIT, /* catch up, and compare the cache with the store */
    MODE_QUIT
};

/* An order from the supervisor. The first node that is able to carry it out does so. */
enum fault {
    FAULT_NONE,
    FAULT_KILL_LEADER,
    FAULT_PAUSE_LEADER,
    FAULT_BREAK_LISTENER
};

enum fate {
    FATE_UNKNOWN,
    FATE_LIVE,
    FATE_DROPPED
};

struct node_report {
    _Atomic enum mode mode; /* the last mode whose work the node has completed */
    atomic_bool beats, leads;
    atomic_uint creates, resets_after_failure, resets_after_pruning;
    _Atomic uint64_t position;
};

struct board {
    _Atomic enum mode mode;
    _Atomic enum fault fault;
    atomic_int victim;
    struct node_report nodes[NODES];

    _Atomic uint64_t highest_token, log_floor;
    atomic_uint elections, recoveries, renames, drops, stale_drops_skipped;
    atomic_uint fenced_writes, stale_writes_refused, cached_entries_checked;
    /* These must stay 0. */
    atomic_uint stale_cache_entries, stale_writes_accepted;

    /* The other system: the tables that it has made, by id. */
    atomic_uint last_id;
    _Atomic unsigned char fates[TABLES_MAX];
};

struct name {
    char text[32];
};

static inline struct name table_name(unsigned index)
{
    struct name name;
    snprintf(name.text, sizeof name.text, CATALOG_PREFIX "sales.eu/t%u", index);
    return name;
}

/* The main function of a node's process. Returns its exit status. */
int node_main(struct board *board, int index);

#endif
